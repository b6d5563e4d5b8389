package tools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
)

// PromptTool is the tool that answers a [Request] with a prompt.
const PromptTool = "prompt"

// Request asks for one tool call, or puts a prompt to the model.
type Request struct {
	ID      string          `json:"id,omitempty"`
	Tool    string          `json:"tool,omitempty"`
	Args    json.RawMessage `json:"args,omitempty"`
	Prompt  string          `json:"prompt,omitempty"`
	Session string          `json:"session,omitempty"`
}

// Reply answers a [Request]. It has a Result when OK, and an Error otherwise.
type Reply struct {
	ID     string          `json:"id,omitempty"`
	OK     bool            `json:"ok"`
	Result json.RawMessage `json:"result,omitempty"`
	Error  *Error          `json:"error,omitempty"`
}

// Failure is the reply that reports err for the request with this id.
func Failure(id string, err error) Reply { return Reply{ID: id, Error: AsError(err)} }

// Code tells a program what kind of failure it got. A tool may add its own.
type Code string

// The codes that any call can end with.
const (
	BadRequest  Code = "bad_request"
	UnknownTool Code = "unknown_tool"
	InvalidArgs Code = "invalid_args"
	Denied      Code = "denied"
	Unavailable Code = "unavailable"
	NotFound    Code = "not_found"
	TooLarge    Code = "too_large"
	Busy        Code = "busy"
	Timeout     Code = "timeout"
	Cancelled   Code = "cancelled"
	// Interrupted is a call that was cut off, and may have taken effect.
	Interrupted Code = "interrupted"
	// Expired is a call that waited too long, and did not run.
	Expired  Code = "expired"
	Failed   Code = "failed"
	Internal Code = "internal"
)

// Error is a failure as a caller sees it: its cause, and what to do about it.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	Hint    string `json:"hint,omitempty"`
	// Details is what the tool had found when it failed, such as a command's output.
	Details json.RawMessage `json:"details,omitempty"`
}

// Errorf makes an [Error] whose message names the cause.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Error returns the message.
func (e *Error) Error() string { return e.Message }

// WithHint returns a copy of e that says what to do about it.
func (e *Error) WithHint(format string, args ...any) *Error {
	hinted := *e
	hinted.Hint = fmt.Sprintf(format, args...)
	return &hinted
}

// WithDetails returns a copy of e that carries details, which must be a value
// that JSON can hold.
func (e *Error) WithDetails(details any) *Error {
	detailed := *e
	detailed.Details, _ = jsontext.Encode(details) // the failure matters more than its details
	return &detailed
}

// AsError gives any error the shape of an [Error]. One that wraps an Error
// keeps its code, hint and details under the longer message.
func AsError(err error) *Error {
	if inner, ok := errors.AsType[*Error](err); ok {
		outer := *inner
		outer.Message = err.Error()
		return &outer
	}
	code := Failed
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		code = Timeout
	case errors.Is(err, context.Canceled):
		code = Cancelled
	}
	return &Error{Code: code, Message: err.Error()}
}

// asCall turns a prompt into a call, so that it passes the gate like any other.
func (r Request) asCall() (name string, args json.RawMessage, err error) {
	switch {
	case r.Tool != "" && r.Prompt != "":
		return "", nil, Errorf(BadRequest, `the request has both "tool" and "prompt"`).
			WithHint("send one of them")
	case r.Tool != "":
		return r.Tool, r.Args, nil
	case r.Prompt == "":
		return "", nil, Errorf(BadRequest, `the request has neither "tool" nor "prompt"`).
			WithHint(`send {"id": "a1", "tool": "NAME", "args": {…}} or {"id": "a1", "prompt": "TEXT"}`)
	}
	if given, err := decodeArguments(r.Args); err != nil || len(given) > 0 {
		return "", nil, Errorf(BadRequest, `the request has "args", which a prompt does not take`).
			WithHint("put them in the prompt's text")
	}
	fields := map[string]string{"prompt": r.Prompt}
	if r.Session != "" {
		fields["session"] = r.Session
	}
	args, err = jsontext.Encode(fields)
	return PromptTool, args, err
}
