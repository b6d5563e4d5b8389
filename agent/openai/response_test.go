package openai

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/edgeclaw/edgeclaw/agent"
	"github.com/edgeclaw/edgeclaw/internal/testenv/model"
)

type dialect struct {
	body string
	want agent.Response
}

func dialects() map[string]dialect {
	message := func(fields string) string { return `{"choices":[{"finish_reason":"stop","message":{` + fields + `}}]}` }
	text := func(content, want string) dialect {
		return dialect{message(`"content":` + content), agent.Response{Text: want}}
	}
	call := func(fields, id, args string) dialect {
		return dialect{
			message(`"content":null,"tool_calls":[{` + fields + `}]`),
			agent.Response{Calls: []agent.Call{{ID: id, Tool: "soil", Args: args}}},
		}
	}
	return map[string]dialect{
		"plain":               text(`"Dry."`, "Dry."),
		"null content":        text(`null,"tool_calls":null,"refusal":null`, ""),
		"parts":               text(`[{"type":"thinking","text":"Hm"},{"type":"text","text":"Dr"},{"type":"text","text":"y."}]`, "Dry."),
		"refusal":             text(`null,"refusal":"No."`, "No."),
		"separate reasoning":  text(`"Dry.","reasoning_content":"Hm"`, "Dry."),
		"think block":         text(`"\n<think>\nHm\n</think>\n\nDry."`, "Dry."),
		"two think blocks":    text(`"<think></think> <think>Hm</think>Dry."`, "Dry."),
		"no opening tag":      text(`"Hm\r\n</think>\r\nDry."`, "Dry."),
		"no closing tag":      text(`"<think>Hm"`, ""),
		"tags in the answer":  text(`"Write <think>\n</think> first."`, "Write <think>\n</think> first."),
		"one tag in the text": text(`"It ends with </think>."`, "It ends with </think>."),
		"arguments as string": call(`"id":"a","function":{"name":"soil","arguments":"{\"bed\":1}"}`, "a", `{"bed":1}`),
		"arguments as object": call(`"id":"a","function":{"name":"soil","arguments":{"bed":1}}`, "a", `{"bed":1}`),
		"broken arguments":    call(`"id":"a","function":{"name":"soil","arguments":"{bed"}`, "a", `{bed`),
		"null arguments":      call(`"id":null,"function":{"name":"soil","arguments":null}`, "", ""),
		"only a name":         call(`"function":{"name":" soil\n"}`, "", ""),
		"numeric id":          call(`"id":7,"function":{"name":"soil"}`, "7", ""),
		"BOM and keep-alives": {"\ufeff\r\n\n" + message(`"content":"Dry."`), agent.Response{Text: "Dry."}},
		"usage": {
			`{"choices":[{"message":{}}],"usage":{"prompt_tokens":9,"completion_tokens":2,"prompt_tokens_details":{"cached_tokens":4}}}`,
			agent.Response{Usage: agent.Usage{Input: 9, Output: 2, Cached: 4}},
		},
		"cut off": {`{"choices":[{"finish_reason":"length","message":{"content":"Dr"}}]}`, agent.Response{Text: "Dr", Truncated: true}},
	}
}

func TestServersDialectsAreUnderstood(t *testing.T) {
	for name, test := range dialects() {
		t.Run(name, func(t *testing.T) {
			client := newClient(t, model.Start(t, model.Raw(200, test.body)).URL, "")
			if got, err := client.Complete(t.Context(), hello()); err != nil || !reflect.DeepEqual(got, test.want) {
				t.Errorf("got %+v, %v; want %+v", got, err, test.want)
			}
		})
	}
}

func TestAnIncompleteResponseIsNeverAccepted(t *testing.T) {
	bodies := []string{`null`, `{"choices":[{}]}`, `{"choices":[{"finish_reason":"error","message":{"content":"Dr"}}]}`}
	for _, test := range dialects() {
		for end := range len(test.body) {
			bodies = append(bodies, test.body[:end])
		}
	}
	for _, body := range bodies {
		if got, err := parseResponse([]byte(body)); err == nil {
			t.Errorf("%s gave %+v", body, got)
		}
	}
}

func FuzzResponse(f *testing.F) {
	for _, test := range dialects() {
		f.Add([]byte(test.body))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		response, err := parseResponse(body)
		if err != nil {
			return
		}
		// What was understood must survive being sent back.
		sent, err := json.Marshal(encodeMessages(agent.Request{Messages: []agent.Message{{Text: response.Text, Calls: response.Calls}}}))
		var echo []chatMessage
		if err != nil || json.Unmarshal(sent, &echo) != nil || echo[0].Content != response.Text {
			t.Fatalf("%+v went back as %s, %v", response, sent, err)
		}
		for i, call := range echo[0].ToolCalls {
			if call.Function.Arguments != response.Calls[i].Args {
				t.Fatalf("%+v went back as %+v", response.Calls[i], call)
			}
		}
	})
}
