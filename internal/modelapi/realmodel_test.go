package modelapi_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/agent"
	"github.com/edgeclaw/edgeclaw/agent/openai"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/llama"
	"github.com/edgeclaw/edgeclaw/internal/testenv/model"
	"github.com/edgeclaw/edgeclaw/tools"
)

const verdict = `{"type":"object","properties":{"soil":{"enum":["wet","dry"]}},"required":["soil"],"additionalProperties":false}`

func (w way) wantRefusal(client agent.Model, request agent.Request, code tools.Code, words string) {
	w.Helper()
	if _, err := w.complete(client, request); err == nil || tools.AsError(err).Code != code || !strings.Contains(err.Error(), words) {
		w.Errorf("got %v, want %s with %q", err, code, words)
	}
}

func TestRealModelAnswersBothClients(t *testing.T) {
	address := llama.Start(t, llama.Chat, "--ctx-size", "512", "--parallel", "1", "--api-key", key, "--no-jinja") + "/v1"
	everyWay(t, func(w way) {
		client := w.client(openai.Options{BaseURL: address, APIKey: key, MaxTokens: 30, Temperature: new(0.0)})
		request := asking("Write a long story about a garden.")
		request.System, request.MaxTokens = "You are a writer.", 4
		got, err := w.complete(client, request)
		if err != nil || got.Text == "" || !got.Truncated || got.Usage.Input == 0 || got.Usage.Output != 4 {
			w.Errorf("got %+v, %v", got, err)
		}
		if w.provider == "openai" { // llama.cpp has no schemas in the other protocol
			request.Schema, request.MaxTokens = json.RawMessage(verdict), 0
			got, err = w.complete(client, request)
			var said struct{ Soil string }
			if err != nil || json.Unmarshal([]byte(got.Text), &said) != nil || len(said.Soil) != 3 || got.Usage.Cached == 0 {
				w.Errorf("with a schema, got %+v, %v", got, err)
			}
		}
		w.wantRefusal(client, asking(strings.Repeat("7;", 600)), tools.TooLarge, "does not fit")
		w.wantRefusal(client, midway(), agent.NoToolCalls, "--jinja")
		w.wantRefusal(w.client(openai.Options{BaseURL: address, APIKey: "wrong"}), request, tools.Unavailable, "refused the API key")
		w.wantRefusal(w.client(openai.Options{BaseURL: address + "/typo", APIKey: key}), request, tools.Unavailable, "no chat API")
	})
}

func TestRealModelCallsToolsThroughBothClients(t *testing.T) {
	address := llama.Start(t, llama.Chat, "--ctx-size", "1024", "--parallel", "1", "--jinja", "--chat-template-file", "testdata/calls.jinja") + "/v1"
	everyWay(t, func(w way) {
		// The model has only to repeat itself, and the server's grammar holds it to the tool's schema.
		request, again := midway(), midway().Messages
		for _, id := range []string{"b", "c", "d"} {
			call := agent.Call{ID: id, Tool: "soil", Args: `{"bed":1}`}
			request.Messages = append(request.Messages, again[0],
				agent.Message{Role: agent.RoleAssistant, Calls: []agent.Call{call}}, agent.Message{Role: agent.RoleTool, CallID: id, Text: "{}"})
		}
		request.Messages = append(request.Messages, again[0])
		got, err := w.complete(w.client(openai.Options{BaseURL: address, MaxTokens: 40, Temperature: new(0.0)}), request)
		if err != nil || len(got.Calls) == 0 || got.Calls[0].Tool != "soil" || got.Calls[0].ID == "" || strings.ReplaceAll(got.Calls[0].Args, " ", "") != `{"bed":1}` {
			w.Errorf("got %+v, %v", got, err)
		}
	})
}

// The vendors' own libraries read the scripted server, and judge our requests by their types.
func TestRealModelVendorsLibrariesAgree(t *testing.T) {
	folder := os.Getenv("EDGECLAW_TEST_MODELS")
	if folder == "" {
		t.Skip("this is for `make realmodel`")
	}
	python := filepath.Join(folder, "bin", "python")
	if exec.Command(python, "-c", "import openai, anthropic").Run() != nil {
		testenv.Unsupported(t, python+" lacks the packages openai and anthropic")
	}
	server := model.Start(t)
	var bodies []string
	everyWay(t, func(w way) {
		request := midway()
		request.Schema, request.MaxTokens = json.RawMessage(verdict), 100
		server.Add(model.Say("ok"))
		_, err := w.complete(w.client(openai.Options{BaseURL: server.URL}), request)
		testenv.Must(w, err)
		bodies = append(bodies, string(server.Requests()[len(bodies)].Body))
	})
	for range bodies {
		server.Add(model.Spend(90, 7, 60, model.Say("It is dry.")), model.Call("soil", `{"bed":2}`))
	}
	got := testenv.Run(t, ".", python, append([]string{"testdata/vendors.py", server.URL}, bodies...)...)
	if want := strings.Repeat("It is dry. 90 7 60\nsoil {'bed': 2}\n", len(bodies)); strings.TrimSpace(got) != strings.TrimSpace(want) {
		t.Errorf("the libraries read:\n%s", got)
	}
}
