package agent

import (
	"context"
	"encoding/json"

	"github.com/edgeclaw/edgeclaw/tools"
)

// A Model continues a conversation. It must be safe for concurrent use.
type Model interface {
	// Complete returns the model's next move, and leaves request unchanged. An
	// error with the code [tools.TooLarge] says that the request does not fit the
	// model's context, and the agent comes back with a shorter one. [NoToolCalls] says
	// that the server cannot take Tools. Any other error ends the prompt.
	Complete(ctx context.Context, request Request) (Response, error)
}

// NoToolCalls is the code with which a [Model] refuses a request for having tools.
const NoToolCalls tools.Code = "no_tool_calls"

// Request is all that a model is shown.
type Request struct {
	System string
	// Messages start with the user's, and each call in them has its result.
	Messages []Message
	Tools    []tools.Info
	// Schema, unless nil, is a JSON schema for the response's text. A server that
	// cannot hold the model to one is asked without it.
	Schema json.RawMessage
	// MaxTokens bounds the response. 0 leaves that to the server.
	MaxTokens int
	// OnText, unless nil, gets the response's text in pieces as it is written.
	OnText func(piece string)
}

// Response is a model's move: calls to make or, with none, its answer.
type Response struct {
	Text  string
	Calls []Call
	// Truncated is true when the model ran out of tokens before it had finished.
	Truncated bool
	// Withheld is true when the server's filter stopped the response.
	Withheld bool
	Usage    Usage
	// Fallback names the model that answered, if that was not the first choice.
	Fallback string
}

// Usage counts tokens. It is zero where a server does not say.
type Usage struct {
	// Input includes Cached.
	Input  int `json:"input_tokens"`
	Output int `json:"output_tokens"`
	Cached int `json:"cached_tokens,omitempty"`
}

// Role says who a [Message] is from.
type Role string

// The roles in a conversation.
const (
	RoleUser      Role = "user"
	RoleAssistant Role = "assistant"
	RoleTool      Role = "tool"
)

// Message is one step of a conversation. Stored sessions hold its JSON.
type Message struct {
	Role Role `json:"role"`
	// Text is a JSON object when the message is a tool's.
	Text string `json:"text,omitempty"`
	// Calls are what the assistant asked for.
	Calls []Call `json:"calls,omitempty"`
	// CallID names the call that a tool's message answers.
	CallID string `json:"call_id,omitempty"`
}

// Call is a tool call that a model asks for.
type Call struct {
	// ID may be empty or repeated in a [Response]. In a [Request] it is unique.
	ID   string `json:"id"`
	Tool string `json:"tool"`
	// Args is whatever the model wrote in a [Response], and always a JSON object
	// in a [Request].
	Args string `json:"args"`
	// Purpose and Todo are a planner's notes, which a [Model] can ignore.
	Purpose string `json:"purpose,omitempty"`
	Todo    string `json:"todo,omitempty"`
}
