package openai

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"strings"

	"github.com/edgeclaw/edgeclaw/agent"
	"github.com/edgeclaw/edgeclaw/internal/modelapi"
)

// chatResponse is a whole response, or one chunk of a stream.
type chatResponse struct {
	Choices []struct {
		FinishReason   string `json:"finish_reason"`
		Message, Delta *chatAnswer
		Error          modelapi.Text
	}
	Usage *chatUsage
	// Timings is llama.cpp's, whose older releases count cached tokens only here.
	Timings struct {
		Cached int `json:"cache_n"`
	}
	Error  modelapi.Text
	Object string
}

// chatAnswer has no field for reasoning, by any of its names, and so leaves it out.
type chatAnswer struct {
	Content   content
	Refusal   string
	ToolCalls []callPiece `json:"tool_calls"`
}

// callPiece is a whole call or, in a stream, a fragment of one.
type callPiece struct {
	Index    *int
	ID       modelapi.Text
	Function struct {
		Name      string
		Arguments modelapi.Text
	}
}

type chatUsage struct {
	Input   int `json:"prompt_tokens"`
	Output  int `json:"completion_tokens"`
	Details struct {
		Cached int `json:"cached_tokens"`
	} `json:"prompt_tokens_details"`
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

func (r chatResponse) usage() agent.Usage {
	if r.Usage == nil {
		return agent.Usage{}
	}
	return agent.Usage{Input: r.Usage.Input, Output: r.Usage.Output, Cached: cmp.Or(r.Usage.Details.Cached, r.Timings.Cached)}
}

// gaveUp finds the error of a server that had begun to answer.
func (r chatResponse) gaveUp(body []byte) error {
	switch {
	case len(r.Choices) == 0:
	case r.Choices[0].Error != "":
		return modelapi.Complain([]byte(r.Choices[0].Error))
	case r.Choices[0].FinishReason == "error":
		return modelapi.Complain(body)
	}
	return nil
}

func parseResponse(body []byte) (agent.Response, error) {
	var chat chatResponse
	if err := json.Unmarshal(body, &chat); err != nil {
		return agent.Response{}, err
	}
	if err := chat.gaveUp(body); err != nil {
		return agent.Response{}, err
	}
	if len(chat.Choices) == 0 || chat.Choices[0].Message == nil {
		return agent.Response{}, errors.New("it has no message")
	}
	message := chat.Choices[0].Message
	response := agent.Response{
		Text: cmp.Or(string(message.Content), message.Refusal), Usage: chat.usage(),
	}
	noteFinish(&response, chat.Choices[0].FinishReason)
	// Calls count whatever the finish reason: some servers say "stop" with them.
	for _, call := range message.ToolCalls {
		response.Calls = append(response.Calls, agent.Call{ID: string(call.ID), Tool: call.Function.Name, Args: string(call.Function.Arguments)})
	}
	return response, nil
}

func noteFinish(response *agent.Response, reason string) {
	response.Truncated, response.Withheld = reason == "length", reason == "content_filter"
}
