package model

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

type block struct {
	Type, Text, ID, Name, Content string
	Input                         json.RawMessage
	CallID                        string `json:"tool_use_id"`
}

// readAnthropic holds a request to the rules that Anthropic adds to OpenAI's.
func (r *Request) readAnthropic() error {
	var sent struct {
		Model     string
		MaxTokens int `json:"max_tokens"`
		Stream    bool
		System    []block
		Tools     []struct{ Name string }
		Messages  []struct {
			Role    string
			Content []block
		}
	}
	if err := json.Unmarshal(r.Body, &sent); err != nil {
		return err
	}
	if sent.MaxTokens < 1 || r.Header.Get("Anthropic-Version") == "" || len(sent.Messages)%2 == 0 {
		return errors.New("max_tokens, anthropic-version and a last message from the user are required")
	}
	r.Model, r.Stream = sent.Model, sent.Stream
	for _, tool := range sent.Tools {
		r.Tools = append(r.Tools, shownTool{Function: tool})
	}
	for _, part := range sent.System {
		r.Messages = append(r.Messages, Message{Role: "system", Content: part.Text})
	}
	for i, turn := range sent.Messages {
		if turn.Role != []string{"user", "assistant"}[i%2] || len(turn.Content) == 0 {
			return fmt.Errorf("message %d is empty, or its role does not alternate", i)
		}
		message := Message{Role: turn.Role}
		for _, part := range turn.Content {
			switch {
			case part.Type == "text" && strings.TrimSpace(part.Text) != "":
				message.Content += part.Text
			case part.Type == "tool_use" && turn.Role == "assistant" && r.Tools != nil && isPlain(part.ID) && bytes.HasPrefix(part.Input, []byte("{")):
				message.ToolCalls = append(message.ToolCalls, ToolCall{part.ID, "function", Function{part.Name, string(part.Input)}})
			case part.Type == "tool_result" && turn.Role == "user" && message.Content == "":
				r.Messages = append(r.Messages, Message{Role: "tool", Content: part.Content, ToolCallID: part.CallID})
			default:
				return fmt.Errorf("message %d cannot have the block %+v there", i, part)
			}
		}
		if message.Content != "" || message.ToolCalls != nil {
			r.Messages = append(r.Messages, message)
		}
	}
	return nil
}

func answerAnthropic(w http.ResponseWriter, request Request, message Message, spent usage) {
	counts := object{"input_tokens": spent.input - spent.cached, "cache_read_input_tokens": spent.cached, "output_tokens": spent.output}
	whole := object{"id": "msg_1", "type": "message", "role": "assistant", "model": request.Model, "content": []object{}, "usage": counts}
	stop := "end_turn"
	if message.ToolCalls != nil {
		stop = "tool_use"
	}
	send := func(name string, event object) {
		if event["type"] = name; request.Stream {
			sendEvent(w, name, encode(event))
		}
	}
	blocks := []object{}
	sendBlock := func(block object, kind, field, text string) {
		send("content_block_start", object{"index": len(blocks), "content_block": block})
		for _, piece := range pieces(text) {
			send("content_block_delta", object{"index": len(blocks), "delta": object{"type": kind, field: piece}})
		}
		send("content_block_stop", object{"index": len(blocks)})
		blocks = append(blocks, block)
	}
	send("message_start", object{"message": whole})
	send("ping", object{})
	if message.Content != "" {
		block := object{"type": "text", "text": ""}
		sendBlock(block, "text_delta", "text", message.Content)
		block["text"] = message.Content
	}
	for _, call := range message.ToolCalls {
		block := object{"type": "tool_use", "id": call.ID, "name": call.Function.Name, "input": object{}}
		sendBlock(block, "input_json_delta", "partial_json", call.Function.Arguments)
		if block["input"] = call.Function.Arguments; json.Valid([]byte(call.Function.Arguments)) {
			block["input"] = json.RawMessage(call.Function.Arguments)
		}
	}
	send("message_delta", object{"delta": object{"stop_reason": stop, "stop_sequence": nil}, "usage": object{"output_tokens": spent.output}})
	send("message_stop", object{})
	if !request.Stream {
		whole["content"], whole["stop_reason"] = blocks, stop
		sendJSON(w, whole)
	}
}
