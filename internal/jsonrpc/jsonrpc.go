// Package jsonrpc is JSON-RPC 2.0 as MCP uses it over a pipe: one message a line.
package jsonrpc

import (
	"bytes"
	"encoding/json"
	"fmt"
	"unicode/utf8"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
)

// The codes that JSON-RPC itself defines.
const (
	ParseError     = -32700
	InvalidRequest = -32600
	MethodNotFound = -32601
	InvalidParams  = -32602
	InternalError  = -32603
)

const version = "2.0"

// Message is a request (Method and ID), a notification (Method alone) or a
// response (ID, and Result or Error).
type Message struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id,omitempty"`
	Method  string          `json:"method,omitempty"`
	Params  json.RawMessage `json:"params,omitempty"`
	Result  json.RawMessage `json:"result,omitempty"`
	Error   *Error          `json:"error,omitempty"`
}

// Error is a request's failure.
type Error struct {
	Code    int             `json:"code"`
	Message string          `json:"message"`
	Data    json.RawMessage `json:"data,omitempty"`
}

func (e *Error) Error() string { return e.Message }

// Errorf makes an Error.
func Errorf(code int, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Request makes a request. params may be nil, and must be a value that JSON can hold.
func Request(id json.RawMessage, method string, params any) Message {
	m := Message{Version: version, ID: id, Method: method}
	if params != nil {
		m.Params = jsontext.Of(params)
	}
	return m
}

// Notification makes a request that gets no response.
func Notification(method string, params any) Message { return Request(nil, method, params) }

// Response answers the request with this id.
func Response(id json.RawMessage, result any) Message {
	text, err := jsontext.Encode(result)
	if err != nil {
		return Failure(id, Errorf(InternalError, "the result is not JSON: %v", err))
	}
	return Message{Version: version, ID: id, Result: text}
}

// Failure answers the request with this id, which is nil if it could not be read.
func Failure(id json.RawMessage, err *Error) Message {
	if id == nil {
		id = json.RawMessage("null")
	}
	return Message{Version: version, ID: id, Error: err}
}

// Parse reads one message. With an error, the message has the id to answer to,
// if there was one. A batch is an invalid request: see [Batch].
func Parse(text []byte) (Message, *Error) {
	if !utf8.Valid(text) || !json.Valid(text) {
		return Message{}, Errorf(ParseError, "the line is not JSON in UTF-8; send each message on one line")
	}
	var m Message
	err := json.Unmarshal(text, &m) // which reads the other fields past one of a wrong type
	isResponse := m.Method == "" && (m.Result != nil || m.Error != nil)
	if m.ID != nil && Key(m.ID) == "" && (!isResponse || string(m.ID) != "null") {
		return Message{}, Errorf(InvalidRequest, "an id must be a string or a number")
	}
	if err != nil || m.Version != version || m.Method == "" && !isResponse {
		return Message{ID: m.ID}, Errorf(InvalidRequest, `a message must be an object with "jsonrpc": "2.0" and a method, a result or an error`)
	}
	return m, nil
}

// Batch splits a JSON array into its messages, and reports whether text is one.
// It stops after limit+1 of them.
func Batch(text []byte, limit int) (parts []json.RawMessage, ok bool) {
	if !bytes.HasPrefix(text, []byte("[")) || !json.Valid(text) {
		return nil, false
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	_, _ = decoder.Token()
	for decoder.More() && len(parts) <= limit {
		var part json.RawMessage
		_ = decoder.Decode(&part) // it is valid
		parts = append(parts, part)
	}
	return parts, true
}

// Key is the same for two spellings of one id, and "" for what is no id.
func Key(id json.RawMessage) string {
	var text string
	switch {
	case len(id) == 0:
	case id[0] == '"' && json.Unmarshal(id, &text) == nil:
		return `"` + text
	case id[0] == '-' || '0' <= id[0] && id[0] <= '9':
		return string(id)
	}
	return ""
}
