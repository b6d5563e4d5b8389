package openai

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/agent"
	"github.com/edgeclaw/edgeclaw/internal/modelapi"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/model"
	"github.com/edgeclaw/edgeclaw/tools"
)

func refusal(status int, message string) model.Step {
	return model.Raw(status, fmt.Sprintf(`{"error":{"message":%q}}`, message))
}

func TestWhatAServerDeclinesIsLeftOutFromThenOn(t *testing.T) {
	server := model.Start(t,
		refusal(400, "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."),
		refusal(400, "Unsupported value: 'temperature' does not support 0 with this model."),
		refusal(422, "Extra inputs are not permitted: stream_options"),
		refusal(400, "Your organization must be verified to stream this model."),
		refusal(500, "JSON schema conversion failed"),
		refusal(400, "This response_format type is unavailable now"),
		model.Say("{}"), model.Say("{}"))
	client, err := New(Options{BaseURL: server.URL, Model: "m", MaxTokens: 50, Temperature: new(0.0)})
	testenv.Must(t, err)
	request := hello()
	request.Schema, request.MaxTokens, request.OnText = json.RawMessage(`{"type":"object"}`), 99, func(string) {}
	for range 2 {
		_, err := client.Complete(t.Context(), request)
		testenv.Must(t, err)
	}
	for i, want := range map[int]string{
		0: `"stream":true,"stream_options":{"include_usage":true},` +
			`"response_format":{"type":"json_schema","json_schema":{"name":"reply","schema":{"type":"object"}}},"temperature":0,"max_tokens":50}`,
		5: `"response_format":{"type":"json_object"},"max_completion_tokens":50}`,
		7: `"max_completion_tokens":50}`,
	} {
		if _, got, _ := strings.Cut(string(server.Requests()[i].Body), "}],"); got != want {
			t.Errorf("request %d ends %s", i, got)
		}
	}
}

func TestAWrongGuessIsNotRemembered(t *testing.T) {
	blame := refusal(400, "Invalid schema for function 'soil'")
	server := model.Start(t, blame, blame, blame, model.Say("{}"))
	client, request := newClient(t, server.URL, ""), hello()
	request.Schema = json.RawMessage(`{}`)
	_, err := client.Complete(t.Context(), request)
	wantError(t, err, tools.Failed, "Invalid schema")
	if _, err := client.Complete(t.Context(), request); err != nil || !strings.Contains(string(server.Requests()[3].Body), "json_schema") {
		t.Errorf("got %v for %s", err, server.Requests()[3].Body)
	}
}

func TestOpenAIItselfGetsTheNewNameAtOnce(t *testing.T) {
	got := encodeRequest(&modelapi.Draft{Host: "api.openai.com", Request: agent.Request{MaxTokens: 5}}).(chatRequest)
	if got.MaxTokens != 0 || got.MaxCompletionTokens != 5 {
		t.Errorf("got %+v", got)
	}
}
