package modelapi_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/agent"
	"github.com/edgeclaw/edgeclaw/agent/anthropic"
	"github.com/edgeclaw/edgeclaw/agent/openai"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/model"
	"github.com/edgeclaw/edgeclaw/tools"
)

const key = "sk-secret-0123456789"

// way is one client, streamed or not.
type way struct {
	*testing.T
	provider string
	streamed bool
}

func everyWay(t *testing.T, test func(way)) {
	for _, provider := range []string{"openai", "anthropic"} {
		for _, streamed := range []bool{false, true} {
			t.Run(fmt.Sprint(provider, " streamed=", streamed), func(t *testing.T) { test(way{t, provider, streamed}) })
		}
	}
}

func (w way) client(options openai.Options) (client agent.Model) {
	var err error
	if options.Model = "small"; w.provider == "openai" {
		client, err = openai.New(options)
	} else {
		client, err = anthropic.New(anthropic.Options(options))
	}
	testenv.Must(w, err)
	return client
}

// complete checks that what was shown is the answer.
func (w way) complete(client agent.Model, request agent.Request) (agent.Response, error) {
	var shown string
	if w.streamed {
		request.OnText = func(piece string) { shown += piece }
	}
	response, err := client.Complete(w.Context(), request)
	if err == nil && w.streamed && shown != response.Text {
		w.Errorf("showed %q of %q", shown, response.Text)
	}
	return response, err
}

func asking(text string) agent.Request {
	return agent.Request{Messages: []agent.Message{{Role: agent.RoleUser, Text: text}}}
}

func midway() agent.Request {
	return agent.Request{
		System: "Be brief.",
		Messages: []agent.Message{
			{Role: agent.RoleUser, Text: "Read bed 1."},
			{Role: agent.RoleAssistant, Calls: []agent.Call{{ID: "functions.soil:0", Tool: "soil", Args: `{"bed":1}`}}},
			{Role: agent.RoleTool, CallID: "functions.soil:0", Text: `{"wet":417}`},
		},
		Tools: []tools.Info{{
			Name: "soil", Description: "Read a bed.",
			Parameters: json.RawMessage(`{"type":"object","properties":{"bed":{"enum":[1,2]}},"required":["bed"]}`),
		}},
	}
}

func TestAnswersCallsAndUsageArrive(t *testing.T) {
	everyWay(t, func(w way) {
		server := model.Start(w,
			model.Spend(90, 7, 60, model.Say("<think>Hm.</think>\nIt is dry — 41 %.\n")),
			model.Calls(model.Function{Name: "soil", Arguments: `{"bed":"é1"}`}, model.Function{Name: "pump", Arguments: `{}`}))
		client := w.client(openai.Options{BaseURL: server.URL})
		for _, want := range []agent.Response{
			{Text: "It is dry — 41 %.", Usage: agent.Usage{Input: 90, Output: 7, Cached: 60}},
			{Calls: []agent.Call{{ID: "call_0", Tool: "soil", Args: `{"bed":"é1"}`}, {ID: "call_1", Tool: "pump", Args: `{}`}}},
		} {
			if got, err := w.complete(client, midway()); err != nil || !reflect.DeepEqual(got, want) {
				w.Errorf("got %+v, %v; want %+v", got, err, want)
			}
		}
		if sent := server.Requests(); sent[0].Stream != w.streamed || !bytes.Equal(sent[0].Body, sent[1].Body) {
			w.Errorf("sent %s and then %s", sent[0].Body, sent[1].Body)
		}
	})
}

// record returns the bytes with which the scripted server answers.
func (w way) record(step model.Step) string {
	recorder := httptest.NewRecorder()
	server := model.Start(w, func(out http.ResponseWriter, r *http.Request) {
		step(recorder, r)
		step(out, r)
	})
	_, err := w.complete(w.client(openai.Options{BaseURL: server.URL}), midway())
	testenv.Must(w, err)
	return recorder.Body.String()
}

func TestAnAnswerCutAnywhereIsWholeOrAnError(t *testing.T) {
	everyWay(t, func(w way) {
		whole := w.record(model.Call("soil", `{"bed":12}`))
		server := model.Start(w)
		client := w.client(openai.Options{BaseURL: server.URL})
		for end := len(whole); end >= 0; end -= 7 {
			server.Add(model.Raw(200, whole[:end]))
			got, err := w.complete(client, midway())
			if err == nil && (len(got.Calls) != 1 || got.Calls[0].Args != `{"bed":12}`) || err != nil && end == len(whole) {
				w.Fatalf("%q gave %+v, %v", whole[:end], got, err)
			}
		}
	})
}

func TestAServerMayIgnoreStream(t *testing.T) {
	everyWay(t, func(w way) {
		other := way{w.T, w.provider, !w.streamed}.record(model.Say("It is dry."))
		server := model.Start(w, model.Raw(200, "\ufeff\r\n"+strings.ReplaceAll(other, "\n", "\r\n")))
		if got, err := w.complete(w.client(openai.Options{BaseURL: server.URL}), asking("hi")); err != nil || got.Text != "It is dry." {
			w.Errorf("got %+v, %v", got, err)
		}
	})
}

// The scripted server fails the test for a request that breaks its protocol's rules.
func TestAnyConversationSuitsEitherProvider(t *testing.T) {
	everyWay(t, func(w way) {
		random := rand.New(rand.NewPCG(1, 2))
		pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
		server := model.Start(w)
		client := w.client(openai.Options{BaseURL: server.URL})
		for range 60 {
			request := asking(pick("hi", " "))
			request.Tools = midway().Tools[:random.IntN(2)]
			for turn := range random.IntN(6) {
				message := agent.Message{Role: agent.Role(pick("user", "assistant")), Text: pick("", "\n", "words")}
				for i := 0; message.Role == agent.RoleAssistant && i < random.IntN(4); i++ {
					id := fmt.Sprint(pick("toolu_", "functions.soil:", strings.Repeat("x", 70)), turn, i)
					message.Calls = append(message.Calls, agent.Call{ID: id, Tool: pick("soil", "", "rune@é x", strings.Repeat("y", 300)), Args: "{}"})
				}
				request.Messages = append(request.Messages, message)
				for _, call := range message.Calls {
					request.Messages = append(request.Messages, agent.Message{Role: agent.RoleTool, CallID: call.ID, Text: "{}"})
				}
			}
			server.Add(model.Say("ok"))
			_, err := w.complete(client, request)
			testenv.Must(w, err)
		}
	})
}

func TestTheKeyStaysInItsHeader(t *testing.T) {
	everyWay(t, func(w way) {
		elsewhere := model.Start(w) // any request to it fails the test
		server := model.Start(w, model.Say("It is "+key+"."), model.Call("soil", `{"a":"`+key+`"}`), model.Raw(400, key),
			model.Stream(`{"error":{"message":"`+key+`"}}`),
			http.RedirectHandler(elsewhere.URL+"/messages", http.StatusTemporaryRedirect).ServeHTTP)
		client := w.client(openai.Options{BaseURL: server.URL, APIKey: key})
		for range 5 {
			got, err := w.complete(client, asking("A file says "+key))
			if text := fmt.Sprintf("%+v %v %+v", got, err, client); strings.Contains(text, key) {
				w.Errorf("got %s", text)
			}
		}
		if sent := server.Requests()[0]; bytes.Contains(sent.Body, []byte(key)) || !strings.Contains(fmt.Sprint(sent.Header), key) {
			w.Errorf("sent %v %s", sent.Header, sent.Body)
		}
	})
}
