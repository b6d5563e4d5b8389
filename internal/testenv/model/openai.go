package model

import (
	"bytes"
	"net/http"
)

func answerOpenAI(w http.ResponseWriter, request Request, message Message, finish string, spent usage) {
	envelope := func(kind string, choices ...object) object {
		return object{"id": "chatcmpl-1", "object": kind, "created": 1, "model": request.Model, "choices": append([]object{}, choices...)}
	}
	counts := object{
		"prompt_tokens": spent.input, "completion_tokens": spent.output, "total_tokens": spent.input + spent.output,
		"prompt_tokens_details": object{"cached_tokens": spent.cached},
	}
	if !request.Stream {
		answer := object{"role": message.Role, "content": message.Content, "refusal": nil}
		if message.ToolCalls != nil {
			answer["tool_calls"] = message.ToolCalls
		}
		whole := envelope("chat.completion", object{"index": 0, "message": answer, "finish_reason": finish, "logprobs": nil})
		whole["usage"] = counts
		sendJSON(w, whole)
		return
	}
	send := func(delta object, finish any) {
		sendEvent(w, "", encode(envelope("chat.completion.chunk", object{"index": 0, "delta": delta, "finish_reason": finish})))
	}
	send(object{"role": "assistant", "content": ""}, nil)
	for _, piece := range pieces(message.Content) {
		send(object{"content": piece}, nil)
	}
	for i, call := range message.ToolCalls {
		send(object{"tool_calls": []object{{"index": i, "id": call.ID, "type": "function", "function": Function{Name: call.Function.Name}}}}, nil)
		for _, piece := range pieces(call.Function.Arguments) {
			send(object{"tool_calls": []object{{"index": i, "function": object{"arguments": piece}}}}, nil)
		}
	}
	send(object{}, finish)
	if bytes.Contains(request.Body, []byte(`"include_usage"`)) {
		last := envelope("chat.completion.chunk")
		last["usage"] = counts
		sendEvent(w, "", encode(last))
	}
	sendEvent(w, "", "[DONE]")
}
