package openai

import (
	"encoding/json"

	"github.com/edgeclaw/edgeclaw/agent"
	"github.com/edgeclaw/edgeclaw/internal/modelapi"
)

type chatRequest struct {
	Model               string          `json:"model"`
	Messages            []chatMessage   `json:"messages"`
	Tools               []chatTool      `json:"tools,omitempty"` // servers refuse an empty list
	Stream              bool            `json:"stream,omitempty"`
	StreamOptions       json.RawMessage `json:"stream_options,omitempty"`
	Format              *chatFormat     `json:"response_format,omitempty"`
	Temperature         *float64        `json:"temperature,omitempty"`
	MaxTokens           int             `json:"max_tokens,omitempty"`
	MaxCompletionTokens int             `json:"max_completion_tokens,omitempty"`
}

// chatFormat is never "strict", which forbids objects with free keys.
type chatFormat struct {
	Type   string `json:"type"`
	Schema struct {
		Name   string          `json:"name"`
		Schema json.RawMessage `json:"schema"`
	} `json:"json_schema,omitzero"`
}

type chatMessage struct {
	Role       string     `json:"role"`
	Content    string     `json:"content"` // never null, which some chat templates cannot take
	ToolCalls  []chatCall `json:"tool_calls,omitempty"`
	ToolCallID string     `json:"tool_call_id,omitempty"`
}

type chatCall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

type chatTool struct {
	Type     string `json:"type"`
	Function struct {
		Name        string          `json:"name"`
		Description string          `json:"description"`
		Parameters  json.RawMessage `json:"parameters,omitempty"`
	} `json:"function"`
}

func encodeRequest(draft *modelapi.Draft) any {
	chat := chatRequest{Model: draft.Model, Messages: encodeMessages(draft.Request), Format: encodeFormat(draft)}
	for _, info := range draft.Tools {
		tool := chatTool{Type: "function"}
		tool.Function.Name, tool.Function.Description, tool.Function.Parameters = info.Name, info.Description, info.Parameters
		chat.Tools = append(chat.Tools, tool)
	}
	// The first to be tried is the first to be blamed.
	if draft.OnText != nil {
		withUsage := draft.Try("stream_options", "include_usage")
		chat.Stream = draft.Try("streaming", "to stream", "with stream", "'stream'")
		if chat.Stream && withUsage {
			chat.StreamOptions = json.RawMessage(`{"include_usage":true}`)
		}
	}
	if draft.Temperature != nil && draft.Try("temperature") {
		chat.Temperature = draft.Temperature
	}
	// OpenAI's newer models refuse the old name, and other servers may silently ignore the new one.
	if draft.MaxTokens > 0 && draft.Host != "api.openai.com" && draft.Try("max_completion_tokens") {
		chat.MaxTokens = draft.MaxTokens
	} else {
		chat.MaxCompletionTokens = max(draft.MaxTokens, 0)
	}
	return chat
}

func encodeMessages(request agent.Request) (messages []chatMessage) {
	if request.System != "" {
		messages = []chatMessage{{Role: "system", Content: request.System}}
	}
	for _, message := range request.Messages {
		sent := chatMessage{Role: string(message.Role), Content: message.Text}
		if message.Role == agent.RoleTool {
			sent.ToolCallID = callID(message.CallID)
		}
		for _, call := range message.Calls {
			made := chatCall{ID: callID(call.ID), Type: "function"}
			made.Function.Name, made.Function.Arguments = modelapi.ToolName(call.Tool), call.Args
			sent.ToolCalls = append(sent.ToolCalls, made)
		}
		messages = append(messages, sent)
	}
	return messages
}

// callID keeps an id's odd characters, which some models expect to see again.
func callID(id string) string {
	if len(id) > modelapi.MaxCallID {
		return modelapi.CallID(id)
	}
	return id
}

// encodeFormat steps down from the schema to any JSON object, and from that to free text.
func encodeFormat(draft *modelapi.Draft) *chatFormat {
	signs := []string{"response_format", "response format", "schema", "grammar", "structured output", "json mode"}
	switch {
	case draft.Schema == nil:
	case draft.Try("json_schema", signs...):
		format := &chatFormat{Type: "json_schema"}
		format.Schema.Name, format.Schema.Schema = "reply", draft.Schema
		return format
	case draft.Try("json_object", signs...):
		return &chatFormat{Type: "json_object"}
	}
	return nil
}
