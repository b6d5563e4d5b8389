package openai

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/agent"
	"github.com/edgeclaw/edgeclaw/internal/sse"
	"github.com/edgeclaw/edgeclaw/internal/testenv/model"
	"github.com/edgeclaw/edgeclaw/tools"
)

const finished = `{"choices":[{"finish_reason":"stop"}]}`

func delta(fields string) string { return `{"choices":[{"delta":{` + fields + `}}]}` }

func fragment(head, name, args string) string {
	quoted, _ := json.Marshal(args)
	return delta(`"tool_calls":[{` + head + `"function":{"name":"` + name + `","arguments":` + string(quoted) + `}}]`)
}

func streamOf(t *testing.T, data ...string) (agent.Response, error) {
	request := hello()
	request.OnText = func(string) {}
	return newClient(t, model.Start(t, model.Stream(data...)).URL, secret).Complete(t.Context(), request)
}

func TestStreamsAsServersWriteThem(t *testing.T) {
	dry := agent.Response{Text: "Dry."}
	two := func(first, second string) agent.Response {
		return agent.Response{Calls: []agent.Call{{ID: first, Tool: "f", Args: `{"x":1}`}, {ID: second, Tool: "f", Args: "{}"}}}
	}
	const zero, one, a, b = `"index":0,`, `"index":1,`, `"id":"a",`, `"id":"b",`
	for name, test := range map[string]struct {
		data []string
		want agent.Response
	}{
		"no [DONE]":        {[]string{`{"choices":[],"error":null}`, "", delta(`"content":"Dry."`), finished}, dry},
		"no finish reason": {[]string{delta(`"content":"Dry."`), "[DONE]"}, dry},
		"reasoning":        {[]string{delta(`"reasoning":"Hm","reasoning_content":"Hm","content":null`), delta(`"content":"Dry."`), finished}, dry},
		"out of tokens":    {[]string{`{"choices":[{"delta":{"content":"Dr"},"finish_reason":"length"}]}`}, agent.Response{Text: "Dr", Truncated: true}},
		"interleaved": {
			[]string{fragment(zero+a, "f", `{"x"`), fragment(one+b, "f", "{"), fragment(zero, "", ":1}"), fragment(one, "", "}"), finished}, two("a", "b"),
		},
		"one index for all": {[]string{fragment(zero+a, "f", `{"x":1}`), fragment(zero+b, "f", "{}"), finished}, two("a", "b")},
		"no index or id":    {[]string{fragment("", "f", `{"x":1}`), fragment("", "f", "{}"), finished}, two("", "")},
		"name repeated": {
			[]string{fragment(zero+a, "f", `{"x"`), fragment(zero+a, "f", ":1}"), fragment(zero+a, "f", ""), fragment(one+b, "f", "{}"), finished}, two("a", "b"),
		},
	} {
		if got, err := streamOf(t, test.data...); err != nil || !reflect.DeepEqual(got, test.want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestAStreamThatFailsIsNoAnswer(t *testing.T) {
	for last, want := range map[string]struct {
		code  tools.Code
		words string
	}{
		`{"error":{"message":"out of memory"}}`:                                      {tools.Unavailable, "out of memory"},
		`{"object":"error","message":"maximum context length","code":400}`:           {tools.TooLarge, "does not fit"},
		`{"choices":[{"finish_reason":"error","error":{"code":429,"message":"x"}}]}`: {tools.Busy, "limiting"},
		`{"choices":[{"finish_reason":"error"}]}`:                                    {tools.Unavailable, "failed"},
		`{"choices":`: {tools.Failed, "not a valid chat response"},
	} {
		_, err := streamOf(t, delta(`"content":"Dr"`), last, "[DONE]")
		wantError(t, err, want.code, want.words)
	}
	_, err := streamOf(t, "[DONE]")
	wantError(t, err, tools.Unavailable, "cut short")
}

func FuzzStream(f *testing.F) {
	f.Add([]byte("data: " + strings.Join([]string{delta(`"content":"a"`), fragment(`"index":-1,`, "f", "{}"), finished, "[DONE]\n\n"}, "\n\ndata: ")))
	f.Fuzz(func(t *testing.T, stream []byte) {
		written := ""
		got, err := gatherResponse(new(sse.Stream).Events(bytes.NewReader(stream)), func(piece string) { written += piece })
		if err == nil && got.Text != written {
			t.Fatalf("wrote %q of %+v", written, got)
		}
	})
}
