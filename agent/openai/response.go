package openai

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"strings"

	"github.com/edgeclaw/edgeclaw/agent"
)

type chatResponse struct {
	Choices []struct {
		FinishReason string `json:"finish_reason"`
		Message      *struct {
			Content   content `json:"content"`
			Refusal   string  `json:"refusal"`
			ToolCalls []struct {
				ID       looseText `json:"id"`
				Function struct {
					Name      string    `json:"name"`
					Arguments looseText `json:"arguments"`
				} `json:"function"`
			} `json:"tool_calls"`
		} `json:"message"`
	} `json:"choices"`
	Usage struct {
		Input   int `json:"prompt_tokens"`
		Output  int `json:"completion_tokens"`
		Details struct {
			Cached int `json:"cached_tokens"`
		} `json:"prompt_tokens_details"`
	} `json:"usage"`
}

// looseText is a string, or the JSON of whatever a server sent in its place.
type looseText string

func (t *looseText) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(t)) != nil {
		*t = looseText(strings.ToValidUTF8(string(data), "\ufffd"))
	}
	return nil
}

// content is a string, null, or a list of parts of which only the text counts.
type content string

func (c *content) UnmarshalJSON(data []byte) error {
	if !bytes.HasPrefix(data, []byte("[")) {
		return json.Unmarshal(data, (*string)(c))
	}
	var parts []struct{ Type, Text string }
	err := json.Unmarshal(data, &parts)
	var text strings.Builder
	for _, part := range parts {
		if part.Type == "text" {
			text.WriteString(part.Text)
		}
	}
	*c = content(text.String())
	return err
}

func parseResponse(body []byte) (agent.Response, error) {
	var chat chatResponse
	if err := json.Unmarshal(bytes.TrimPrefix(body, []byte("\ufeff")), &chat); err != nil {
		return agent.Response{}, err
	}
	if len(chat.Choices) == 0 || chat.Choices[0].Message == nil {
		return agent.Response{}, errors.New("it has no message")
	}
	finish, message := chat.Choices[0].FinishReason, chat.Choices[0].Message
	if finish == "error" {
		return agent.Response{}, errors.New("the server gave up part of the way through")
	}
	response := agent.Response{
		Text:      cmp.Or(withoutThinking(string(message.Content)), strings.TrimSpace(message.Refusal)),
		Truncated: finish == "length",
		Usage:     agent.Usage{Input: chat.Usage.Input, Output: chat.Usage.Output, Cached: chat.Usage.Details.Cached},
	}
	// Calls count whatever the finish reason: some servers say "stop" with them.
	for _, call := range message.ToolCalls {
		response.Calls = append(response.Calls, agent.Call{
			ID: string(call.ID), Tool: strings.TrimSpace(call.Function.Name), Args: string(call.Function.Arguments),
		})
	}
	return response, nil
}

// withoutThinking drops the reasoning that leads an answer. The same tags
// further on are part of the answer.
func withoutThinking(text string) string {
	const start, end = "<think>", "</think>"
	// Some chat templates write the opening tag themselves.
	if thought, answer, found := strings.Cut(text, "\n"+end); found && !strings.Contains(thought, start) {
		text = answer
	}
	for text = strings.TrimSpace(text); strings.HasPrefix(text, start); text = strings.TrimSpace(text) {
		_, text, _ = strings.Cut(text, end)
	}
	return text
}
