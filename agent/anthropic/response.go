package anthropic

import (
	"cmp"
	"encoding/json"
	"errors"
	"iter"
	"strings"

	"github.com/edgeclaw/edgeclaw/agent"
	"github.com/edgeclaw/edgeclaw/internal/modelapi"
	"github.com/edgeclaw/edgeclaw/internal/sse"
)

type message struct {
	Content    []*answerBlock
	StopReason string `json:"stop_reason"`
	Usage      usage
}

// answerBlock counts only as text or a call, which leaves reasoning out.
type answerBlock struct {
	Type, Text, ID, Name string
	Input                modelapi.Text
	streamed             []byte // the text or the input, as its pieces come
}

// usage has the tokens that were read from the cache, or written to it, beside Input.
type usage struct {
	Input   int `json:"input_tokens"`
	Output  int `json:"output_tokens"`
	Read    int `json:"cache_read_input_tokens"`
	Written int `json:"cache_creation_input_tokens"`
}

func (m message) response() agent.Response {
	response := agent.Response{
		Usage: agent.Usage{Input: m.Usage.Input + m.Usage.Read + m.Usage.Written, Output: m.Usage.Output, Cached: m.Usage.Read},
	}
	switch m.StopReason {
	case "max_tokens", "model_context_window_exceeded":
		response.Truncated = true
	case "refusal":
		response.Withheld = true
	}
	var text strings.Builder
	for _, block := range m.Content {
		switch {
		case block == nil:
		case block.Type == "text":
			text.WriteString(block.Text + string(block.streamed))
		case block.Type == "tool_use":
			response.Calls = append(response.Calls, agent.Call{ID: block.ID, Tool: block.Name, Args: cmp.Or(string(block.streamed), string(block.Input))})
		}
	}
	response.Text = text.String()
	return response
}

func parseResponse(body []byte) (agent.Response, error) {
	var whole message
	if err := json.Unmarshal(body, &whole); err != nil {
		return agent.Response{}, err
	}
	if whole.Content == nil {
		return agent.Response{}, errors.New("it has no content")
	}
	return whole.response(), nil
}

type streamEvent struct {
	Type    string
	Index   int
	Message struct{ Usage *usage }
	Block   answerBlock `json:"content_block"`
	Delta   struct {
		Text       string
		JSON       string `json:"partial_json"`
		StopReason string `json:"stop_reason"`
	}
	Usage *usage
	Error modelapi.Text
}

// gatherResponse skips events that it does not know, as the API asks.
func gatherResponse(events iter.Seq2[sse.Event, error], write func(string)) (none agent.Response, _ error) {
	var whole message
	open := map[int]*answerBlock{}
	for raw, err := range events {
		if err != nil {
			break
		}
		// The counts are totals so far, and each event overwrites those that it has.
		event := streamEvent{Usage: &whole.Usage}
		event.Message.Usage = &whole.Usage
		err := json.Unmarshal(raw.Data, &event)
		if raw.Name == "error" || event.Error != "" {
			return none, modelapi.Complain(raw.Data)
		}
		if err != nil {
			return none, err
		}
		switch cmp.Or(event.Type, raw.Name) {
		case "content_block_start":
			whole.Content, open[event.Index] = append(whole.Content, &event.Block), &event.Block
			if event.Block.Type == "text" {
				write(event.Block.Text)
			}
		case "content_block_delta":
			block := open[event.Index]
			if block == nil {
				return none, errors.New("it continues a block that it did not start")
			}
			if block.Type == "text" {
				block.streamed = append(block.streamed, event.Delta.Text...)
				write(event.Delta.Text)
			} else {
				block.streamed = append(block.streamed, event.Delta.JSON...)
			}
		case "message_delta":
			whole.StopReason = cmp.Or(event.Delta.StopReason, whole.StopReason)
		case "message_stop":
			return whole.response(), nil
		}
	}
	return none, modelapi.ErrCutShort
}
