package anthropic

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/agent"
	"github.com/edgeclaw/edgeclaw/internal/sse"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/model"
	"github.com/edgeclaw/edgeclaw/tools"
)

func hello() agent.Request {
	return agent.Request{Messages: []agent.Message{{Role: agent.RoleUser, Text: "hi"}}}
}

func complete(t *testing.T, options Options, request agent.Request, script ...model.Step) (agent.Response, []model.Request, error) {
	server := model.Start(t, script...)
	options.BaseURL, options.Model = strings.TrimSuffix(server.URL, "/v1"), "small"
	client, err := New(options)
	testenv.Must(t, err)
	response, err := client.Complete(t.Context(), request)
	return response, server.Requests(), err
}

func refusal(status int, kind, message string) model.Step {
	return model.Raw(status, `{"type":"error","error":{"type":"`+kind+`","message":"`+message+`"}}`)
}

func TestTheRequestOnTheWire(t *testing.T) {
	_, sent, err := complete(t, Options{APIKey: "k1"}, agent.Request{
		System: "Be brief.",
		Messages: []agent.Message{
			{Role: agent.RoleUser, Text: "a<b"},
			{Role: agent.RoleAssistant, Text: " ", Calls: []agent.Call{{ID: "c1", Tool: "soil", Args: `{"bed": 1}`}}},
			{Role: agent.RoleTool, CallID: "c1", Text: `{}`},
			{Role: agent.RoleAssistant},
			{Role: agent.RoleUser, Text: "And?"},
		},
		Tools: []tools.Info{{Name: "soil", Description: "Read it."}},
	}, model.Say("ok"))
	testenv.Must(t, err)
	const want = `{"model":"small","tools":[{"name":"soil","description":"Read it.","input_schema":{"type":"object"}}],` +
		`"system":[{"type":"text","text":"Be brief.","cache_control":{"type":"ephemeral"}}],` +
		`"messages":[{"role":"user","content":[{"type":"text","text":"a<b"}]},` +
		`{"role":"assistant","content":[{"type":"tool_use","id":"c1","name":"soil","input":{"bed":1}}]},` +
		`{"role":"user","content":[{"type":"tool_result","tool_use_id":"c1","content":"{}"},{"type":"text","text":"And?"}]}],` +
		`"max_tokens":4096,"cache_control":{"type":"ephemeral"}}`
	if got := sent[0]; string(got.Body) != want || got.Header.Get("X-Api-Key") != "k1" || got.Header["Authorization"] != nil {
		t.Errorf("sent %v %s", got.Header, got.Body)
	}
}

func TestWhatAServerDeclinesIsLeftOut(t *testing.T) {
	request := hello()
	request.System, request.Schema = "s", json.RawMessage(`{"type":"object"}`)
	const invalid = "invalid_request_error"
	_, sent, err := complete(t, Options{Temperature: new(0.5)}, request,
		refusal(400, invalid, "output_config.format.schema: 'additionalProperties' must be false"),
		refusal(400, invalid, "temperature is deprecated for this model"),
		refusal(400, invalid, "cache_control: Extra inputs are not permitted"),
		model.Say("{}"))
	testenv.Must(t, err)
	first, last := string(sent[0].Body), string(sent[3].Body)
	if !strings.HasSuffix(first, `"temperature":0.5,"output_config":{"format":{"type":"json_schema","schema":{"type":"object"}}}}`) ||
		!strings.HasSuffix(last, `"max_tokens":4096}`) || !strings.Contains(last, "cache_control") {
		t.Errorf("sent %s and lastly %s", first, last)
	}
}

func TestFailuresNameTheirCause(t *testing.T) {
	const start = `{"type":"message_start","message":{}}`
	for _, test := range []struct {
		step model.Step
		code tools.Code
		want string
	}{
		{refusal(400, "invalid_request_error", "prompt is too long: 210000 tokens > 200000 maximum"), tools.TooLarge, "does not fit"},
		{refusal(400, "invalid_request_error", "Your credit balance is too low"), tools.Unavailable, "quota"},
		{refusal(404, "not_found_error", "model: small"), tools.Unavailable, "no model named"},
		{refusal(529, "overloaded_error", "Overloaded"), tools.Busy, "overloaded"},
		{model.Stream(start, `{"type":"error","error":{"type":"overloaded_error"}}`), tools.Busy, "overloaded"},
		{model.Stream(start, `{"type":"content_block_delta","index":3}`), tools.Failed, "did not start"},
		{model.Raw(200, `{"choices":[]}`), tools.Failed, "no content"},
	} {
		if _, _, err := complete(t, Options{}, hello(), test.step); err == nil || tools.AsError(err).Code != test.code || !strings.Contains(err.Error(), test.want) {
			t.Errorf("got %v, want %s with %q", err, test.code, test.want)
		}
	}
}

func richStream() []string {
	return []string{
		`{"type":"message_start","message":{"usage":{"input_tokens":5,"cache_read_input_tokens":60,"cache_creation_input_tokens":25,"output_tokens":1}}}`,
		`{"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":""}}`,
		`{"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":"Hm"}}`,
		`{"type":"something_new"}`,
		`{"type":"content_block_start","index":1,"content_block":{"type":"text","text":"Dr"}}`,
		`{"type":"content_block_delta","index":1,"delta":{"type":"text_delta","text":"y."}}`,
		`{"type":"content_block_start","index":2,"content_block":{"type":"tool_use","id":"t","name":"soil","input":{}}}`,
		`{"type":"content_block_delta","index":2,"delta":{"type":"input_json_delta","partial_json":""}}`,
		`{"type":"message_delta","delta":{"stop_reason":"max_tokens"},"usage":{"input_tokens":null,"output_tokens":7}}`,
		`{"type":"message_stop"}`,
	}
}

func TestThinkingIsLeftOutAndTokensAddUp(t *testing.T) {
	want := agent.Response{
		Text: "Dry.", Calls: []agent.Call{{ID: "t", Tool: "soil", Args: "{}"}}, Truncated: true, Usage: agent.Usage{Input: 90, Output: 7, Cached: 60},
	}
	if got, _, err := complete(t, Options{}, hello(), model.Stream(richStream()...)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func FuzzResponse(f *testing.F) {
	f.Add([]byte("data: " + strings.Join(richStream(), "\n\ndata: ") + "\n\n"))
	f.Add([]byte(`{"content":[null,{"type":"tool_use","input":{}}]}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		if _, err := parseResponse(body); err == nil && !json.Valid(body) {
			t.Fatal("broken JSON was taken for an answer")
		}
		written := ""
		got, err := gatherResponse(new(sse.Stream).Events(bytes.NewReader(body)), func(piece string) { written += piece })
		if err == nil && len(got.Text) != len(written) {
			t.Fatalf("wrote %q of %+v", written, got)
		}
	})
}
