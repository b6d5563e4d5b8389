package openai

import (
	"bytes"
	"encoding/json"

	"github.com/edgeclaw/edgeclaw/agent"
)

type chatRequest struct {
	Model     string        `json:"model"`
	Messages  []chatMessage `json:"messages"`
	Tools     []chatTool    `json:"tools,omitempty"` // servers refuse an empty list
	Stream    bool          `json:"stream"`          // some stream unless told not to
	Format    any           `json:"response_format,omitempty"`
	MaxTokens int           `json:"max_tokens,omitempty"`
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

func encodeRequest(model string, request agent.Request) ([]byte, error) {
	chat := chatRequest{Model: model, MaxTokens: request.MaxTokens}
	if request.Schema != nil {
		chat.Format = map[string]any{"type": "json_schema", "json_schema": map[string]any{"name": "r", "schema": request.Schema}}
	}
	if request.System != "" {
		chat.Messages = []chatMessage{{Role: "system", Content: request.System}}
	}
	for _, message := range request.Messages {
		sent := chatMessage{Role: string(message.Role), Content: message.Text, ToolCallID: message.CallID}
		for _, call := range message.Calls {
			made := chatCall{ID: call.ID, Type: "function"}
			made.Function.Name, made.Function.Arguments = call.Tool, call.Args
			sent.ToolCalls = append(sent.ToolCalls, made)
		}
		chat.Messages = append(chat.Messages, sent)
	}
	for _, info := range request.Tools {
		tool := chatTool{Type: "function"}
		tool.Function.Name, tool.Function.Description, tool.Function.Parameters = info.Name, info.Description, info.Parameters
		chat.Tools = append(chat.Tools, tool)
	}
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(chat)
	return body.Bytes(), err
}
