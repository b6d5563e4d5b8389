// Package model is an OpenAI-compatible server that answers from a script.
//
// It refuses what real servers refuse, such as a tool call left without a
// result, so a client that passes here keeps to the protocol.
package model

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
)

// A Step answers one request.
type Step = http.HandlerFunc

// Say is a step in which the model gives its answer.
func Say(text string) Step {
	return completion(Message{Role: "assistant", Content: text}, "stop")
}

// Call is a step in which the model calls a tool, with arguments in JSON.
func Call(tool, arguments string) Step { return Calls(Function{tool, arguments}) }

// Calls is a step in which the model calls several tools at once.
func Calls(functions ...Function) Step {
	message := Message{Role: "assistant"}
	for i, function := range functions {
		message.ToolCalls = append(message.ToolCalls, ToolCall{fmt.Sprint("call_", i), "function", function})
	}
	return completion(message, "tool_calls")
}

// Raw is a step that sends exactly this status and body.
func Raw(status int, body string) Step {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		io.WriteString(w, body) //nolint:errcheck // the client may have gone
	}
}

// Hang is a step that waits until the client gives up.
func Hang() Step { return func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() } }

func completion(message Message, finish string) Step {
	choice := map[string]any{"index": 0, "message": message, "finish_reason": finish}
	return asJSON(http.StatusOK, map[string]any{"object": "chat.completion", "choices": []any{choice}})
}

func asJSON(status int, value any) Step {
	body, _ := json.Marshal(value) // only strings and numbers
	return Raw(status, string(body))
}

// Request is a chat completion request as the server received it.
type Request struct {
	Header   http.Header `json:"-"`
	Body     []byte      `json:"-"`
	Model    string      `json:"model"`
	Messages []Message   `json:"messages"`
	Tools    []struct {
		Function struct{ Name string }
	} `json:"tools"`
}

// ToolNames lists the tools that the model was shown.
func (r Request) ToolNames() []string {
	var names []string
	for _, tool := range r.Tools {
		names = append(names, tool.Function.Name)
	}
	return names
}

// Message is one message of a conversation.
type Message struct {
	Role       string     `json:"role"`
	Content    string     `json:"content"`
	ToolCalls  []ToolCall `json:"tool_calls,omitempty"`
	ToolCallID string     `json:"tool_call_id,omitempty"`
}

// ToolCall is a call that the model asked for.
type ToolCall struct {
	ID       string   `json:"id"`
	Type     string   `json:"type"`
	Function Function `json:"function"`
}

// Function is a tool's name and its arguments.
type Function struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

// Server plays a script, one step for each request.
type Server struct {
	// URL is the base URL, which ends in /v1.
	URL string

	t        testing.TB
	mu       sync.Mutex
	script   []Step
	requests []Request
}

// Start serves the script on loopback until the test ends. A malformed request,
// or one past the end of the script, fails the test.
func Start(t testing.TB, script ...Step) *Server {
	server := &Server{t: t, script: script}
	routes := http.NewServeMux()
	routes.HandleFunc("POST /v1/chat/completions", server.serve)
	listener := httptest.NewServer(routes)
	t.Cleanup(func() {
		listener.CloseClientConnections()
		listener.Close()
	})
	server.URL = listener.URL + "/v1"
	return server
}

// Add puts more steps at the end of the script.
func (s *Server) Add(steps ...Step) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.script = append(s.script, steps...)
}

// Requests returns every request so far, oldest first.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // the client has gone
	}
	step, err := s.take(Request{Header: r.Header, Body: body})
	if err != nil {
		s.t.Errorf("model server: %v, in the request %s", err, body)
		step = asJSON(http.StatusBadRequest, map[string]any{"error": map[string]string{"message": err.Error()}})
	}
	step(w, r)
}

func (s *Server) take(request Request) (Step, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := json.Unmarshal(request.Body, &request)
	s.requests = append(s.requests, request)
	if err := errors.Join(err, request.check()); err != nil {
		return nil, err
	}
	if len(s.script) == 0 {
		return nil, errors.New("the script has ended")
	}
	step := s.script[0]
	s.script = s.script[1:]
	return step, nil
}

func (r Request) check() error {
	if r.Model == "" || len(r.Messages) == 0 {
		return errors.New("model and messages are required")
	}
	if r.Tools != nil && len(r.Tools) == 0 {
		return errors.New("tools must not be an empty list")
	}
	unanswered := map[string]bool{}
	for _, message := range r.Messages {
		if message.Role == "tool" && !unanswered[message.ToolCallID] {
			return fmt.Errorf("the result for %q answers no call", message.ToolCallID)
		}
		if message.Role != "tool" && len(unanswered) > 0 {
			break
		}
		delete(unanswered, message.ToolCallID)
		for _, call := range message.ToolCalls {
			if call.ID == "" || unanswered[call.ID] || call.Type != "function" || !json.Valid([]byte(call.Function.Arguments)) {
				return fmt.Errorf("the call %+v needs an id of its own, a type and arguments in JSON", call)
			}
			unanswered[call.ID] = true
		}
	}
	if len(unanswered) > 0 {
		return fmt.Errorf("calls have no result: %v", unanswered)
	}
	return nil
}
