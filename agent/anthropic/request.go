package anthropic

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/edgeclaw/edgeclaw/agent"
	"github.com/edgeclaw/edgeclaw/internal/modelapi"
)

const defaultMaxTokens = 4096

// messagesRequest has tools, system and messages in the order in which the server caches them.
type messagesRequest struct {
	Model       string          `json:"model"`
	Tools       []tool          `json:"tools,omitempty"`
	System      []block         `json:"system,omitempty"`
	Messages    []turn          `json:"messages"`
	MaxTokens   int             `json:"max_tokens"`
	Cache       json.RawMessage `json:"cache_control,omitempty"`
	Stream      bool            `json:"stream,omitempty"`
	Temperature *float64        `json:"temperature,omitempty"`
	Output      struct {
		Format struct {
			Type   string          `json:"type"`
			Schema json.RawMessage `json:"schema"`
		} `json:"format"`
	} `json:"output_config,omitzero"`
}

type tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Schema      json.RawMessage `json:"input_schema"`
	Cache       json.RawMessage `json:"cache_control,omitempty"`
}

type turn struct {
	Role    agent.Role `json:"role"`
	Content []block    `json:"content"`
}

type block struct {
	Type    string          `json:"type"`
	Text    string          `json:"text,omitempty"`
	ID      string          `json:"id,omitempty"`
	Name    string          `json:"name,omitempty"`
	Input   json.RawMessage `json:"input,omitempty"`
	CallID  string          `json:"tool_use_id,omitempty"`
	Content string          `json:"content,omitempty"`
	Cache   json.RawMessage `json:"cache_control,omitempty"`
}

func encodeRequest(draft *modelapi.Draft) any {
	request := messagesRequest{
		Model: draft.Model, System: textBlocks(draft.System), Messages: encodeTurns(draft.Messages, len(draft.Tools) > 0),
		MaxTokens: cmp.Or(max(draft.MaxTokens, 0), defaultMaxTokens), Stream: draft.OnText != nil,
	}
	for _, info := range draft.Tools {
		if len(info.Parameters) == 0 {
			info.Parameters = json.RawMessage(`{"type":"object"}`)
		}
		request.Tools = append(request.Tools, tool{Name: info.Name, Description: info.Description, Schema: info.Parameters})
	}
	// One mark ends the prefix that all sessions share. The request's own follows
	// the conversation, and leaves the bytes of earlier messages as they were.
	mark := json.RawMessage(`{"type":"ephemeral"}`)
	if draft.Try("cache_control") {
		request.Cache = mark
	}
	switch {
	case !draft.Try("cache_control on a block", "cache_control"):
	case len(request.System) > 0:
		request.System[0].Cache = mark
	case len(request.Tools) > 0:
		request.Tools[len(request.Tools)-1].Cache = mark
	}
	if draft.Temperature != nil && draft.Try("temperature") {
		request.Temperature = draft.Temperature
	}
	if draft.Schema != nil && draft.Try("output_config", "output_format", "output format", "schema", "grammar", "structured output") {
		request.Output.Format.Type, request.Output.Format.Schema = "json_schema", draft.Schema
	}
	return request
}

// encodeTurns keeps the API's rules: the roles alternate, the user has the first
// and the last word, results are the user's, and no text is blank.
func encodeTurns(messages []agent.Message, hasTools bool) (turns []turn) {
	add := func(role agent.Role, blocks []block) {
		switch last := len(turns) - 1; {
		case len(blocks) == 0:
		case last >= 0 && turns[last].Role == role:
			turns[last].Content = append(turns[last].Content, blocks...)
		case last < 0 && role != agent.RoleUser:
			turns = []turn{{agent.RoleUser, textBlocks("…")}, {role, blocks}}
		default:
			turns = append(turns, turn{role, blocks})
		}
	}
	for _, message := range messages {
		// Calls in a request that defines no tools are told in words, as gateways refuse their blocks.
		switch {
		case message.Role != agent.RoleTool:
			add(message.Role, textBlocks(message.Text))
		case hasTools:
			add(agent.RoleUser, []block{{Type: "tool_result", CallID: modelapi.CallID(message.CallID), Content: message.Text}})
		default:
			add(agent.RoleUser, textBlocks("Result: "+message.Text))
		}
		for _, call := range message.Calls {
			if hasTools {
				add(message.Role, []block{{Type: "tool_use", ID: modelapi.CallID(call.ID), Name: modelapi.ToolName(call.Tool), Input: json.RawMessage(cmp.Or(call.Args, "{}"))}})
			} else {
				add(message.Role, textBlocks(fmt.Sprint("Called ", call.Tool, " ", call.Args)))
			}
		}
	}
	if len(turns) == 0 || turns[len(turns)-1].Role != agent.RoleUser {
		add(agent.RoleUser, textBlocks("…"))
	}
	return turns
}

func textBlocks(text string) []block {
	if strings.TrimSpace(text) == "" {
		return nil
	}
	return []block{{Type: "text", Text: text}}
}
