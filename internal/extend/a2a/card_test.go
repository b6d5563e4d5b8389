package a2a

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
)

var cardCases = []struct{ asked, fields, want string }{
	{"", `"url":"/rpc"`, "0.1 https://h/rpc, 0.3 https://h/rpc"},
	{"", `"url":"/rpc","protocolVersion":"0.2.6"`, "0.3 https://h/rpc"},
	{"", `"url":"/rpc","protocolVersion":"1.0.0"`, "1.0 https://h/rpc, 0.3 https://h/rpc"},
	{"", `"url":"http://0.0.0.0:9999/rpc","protocolVersion":"0.3.0"`, "0.3 https://h/rpc"},
	{"", `"url":"http://LocalHost:9999","protocolVersion":"0.3.0"`, "0.3 https://h"},
	{"", `"url":"h:50051","preferredTransport":"GRPC","protocolVersion":"0.3.0","additionalInterfaces":[{"url":"/r","transport":"HTTP+JSON"}]`,
		"0.3 https://h/r/v1/message:send"},
	{"", `"supportedInterfaces":[{"url":"/r","protocolBinding":"HTTP+JSON","protocolVersion":"1.0"},{"url":"/old","protocolBinding":"JSONRPC","protocolVersion":"0.3"},
		{"url":"/new","protocolBinding":"jsonrpc","protocolVersion":"1.0"}]`, "1.0 https://h/new"},
	{"", `"supportedInterfaces":[{"url":"/r/","protocolBinding":"HTTP+JSON","protocolVersion":"1.1","tenant":"a/b"}]`, "1.0 https://h/r/a%2Fb/message:send"},
	{"", `"supportedInterfaces":[{"url":"/g","protocolBinding":"GRPC","protocolVersion":"1.0"},{"url":"/x","protocolBinding":"JSONRPC","protocolVersion":"2.0"}]`,
		"the agent's card has no endpoint that edgeclaw can use: GRPC 1.0, JSONRPC 2.0"},
	{"", `"url":"file:///rpc"`, "the agent's card has no endpoint that edgeclaw can use: JSONRPC"},
	{"/rpc/", `"url":"/rpc","protocolVersion":"0.3.0"`, "0.3 https://h/rpc"},
	{"/other", `"url":"/rpc","protocolVersion":"0.3.0"`, "1.0 https://h/other, 0.3 https://h/other, 0.1 https://h/other"},
}

var cardURL = &url.URL{Scheme: "https", Host: "h", Path: "/.well-known/agent-card.json"}

func TestACardDecidesTheRoute(t *testing.T) {
	for _, c := range cardCases {
		found := parseCard([]byte(`{"name":"A",` + c.fields + `}`))
		found.from, found.ofHost = cardURL, c.asked != ""
		routes, err := found.routes(&url.URL{Scheme: "https", Host: "h", Path: c.asked})
		var got []string
		for _, r := range routes {
			got = append(got, fmt.Sprint(r.version, " ", r.send(&outgoing{text: "hi"}, "", "", false).url))
		}
		if err != nil {
			got = []string{err.Error()}
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%s: got %q", c.fields, got)
		}
	}
}

func TestWhatIsNoCard(t *testing.T) {
	for page, text := range map[string]string{
		"<html>": "is not an agent card", `{"name":"package"}`: "is not an agent card", strings.Repeat("x", maxCard+1): "256 KiB",
	} {
		w := newWorld(t, map[string]string{cardPlace: page}, nil)
		want(t, call(t.Context(), w.Client, "a2a_discover", object{"url": "http://agent.test"}), text)
	}
}

func TestATaskIDStaysOneSegment(t *testing.T) {
	r := route{url: &url.URL{Scheme: "https", Host: "h", Path: "/r"}, version: v10, rest: true}
	if got := r.get("../a?b#c:cancel").url.String(); got != "https://h/r/tasks/%2E%2E%2Fa%3Fb%23c%3Acancel?historyLength=1" {
		t.Error(got)
	}
}

func TestItemsThatAreNoObjectsTakeNoRoom(t *testing.T) {
	var answer wireAnswer
	decodeObject([]byte(`{"artifacts":[0,null,"",[],{"parts":[0,{"text":"a"}]}],"history":7,"id":"t"}`), &answer)
	if len(answer.Artifacts) != 1 || len(answer.Artifacts[0].Parts) != 1 || answer.ID != "t" {
		t.Errorf("got %+v", answer)
	}
}

func seeds() (all []string) {
	for _, c := range cardCases {
		all = append(all, `{"name":"A",`+c.fields+`}`)
	}
	return append(all, seedAnswer, unknownMethod,
		`{"task":{"id":"t","status":{"state":"TASK_STATE_CANCELLED","message":{"content":[{"data":{"data":{}}},{"file":{"fileWithBytes":"ZUE9PQ=="}}]}}}}`,
		`{"result":{"message":{"messageId":"m","parts":[{"raw":"eA==","filename":"../a"},{"data":[1]},{"data":2}]}}}`)
}

// checkAnyText holds for whatever a server says, as a card and as an answer.
func checkAnyText(t *testing.T, text []byte) {
	if found := parseCard(text); found != nil {
		found.from = cardURL
		routes, err := found.routes(cardURL)
		if (err == nil) != (len(routes) > 0) || !json.Valid(found.text) {
			t.Fatalf("%q gives %v, %v", text, routes, err)
		}
		for _, r := range routes {
			if to := r.cancel(string(text)).url; to.Host != r.url.Host || to.Scheme != "http" && to.Scheme != "https" {
				t.Fatalf("%q leads to %v", text, to)
			}
		}
	}
	for _, r := range []route{{version: v10}, {version: v03, rest: true}} {
		answer, err := r.read(response{status: http.StatusOK, body: text, from: cardURL})
		if err != nil {
			if len(err.Error()) > 1500 {
				t.Fatalf("%q gives a long error", text)
			}
			continue
		}
		if _, err := jsontext.Encode(answer); err != nil || answer.State == "" {
			t.Fatalf("%q gives %+v, %v", text, answer, err)
		}
		for _, f := range answer.Files {
			if name := safeName(f.Name); strings.ContainsAny(name, `/\`) || name[0] == '.' || len(name) > 200 {
				t.Fatalf("%q is saved as %q", f.Name, name)
			}
		}
	}
}

func TestDamagedCardsAndAnswers(t *testing.T) {
	random, all := rand.New(rand.NewPCG(1, 2)), seeds()
	for i := range 3000 {
		text := []byte(all[i%len(all)])
		text[random.IntN(len(text))] = byte(random.UintN(256))
		checkAnyText(t, text)
	}
}

func FuzzCardsAndAnswers(f *testing.F) {
	for _, seed := range seeds() {
		f.Add([]byte(seed))
	}
	f.Fuzz(checkAnyText)
}
