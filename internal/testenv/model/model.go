// Package model is a server that answers from a script, in OpenAI's protocol or
// Anthropic's, whole or as a stream, as each request asks.
//
// It refuses what real servers refuse, such as a tool call left without a
// result, so a client that passes here keeps to the protocol.
package model

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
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

// Spend makes a step report its tokens. input includes cached.
func Spend(input, output, cached int, step Step) Step {
	return func(w http.ResponseWriter, r *http.Request) {
		step(w, r.WithContext(context.WithValue(r.Context(), usageKey{}, usage{input, output, cached})))
	}
}

// Stream is a step that sends each of these as an event's data, and then hangs up.
func Stream(data ...string) Step {
	return func(w http.ResponseWriter, _ *http.Request) {
		for _, text := range data {
			sendEvent(w, "", text)
		}
	}
}

type (
	usage      struct{ input, output, cached int }
	usageKey   struct{}
	requestKey struct{}
	object     = map[string]any
)

func completion(message Message, finish string) Step {
	return func(w http.ResponseWriter, r *http.Request) {
		request, _ := r.Context().Value(requestKey{}).(Request)
		spent, _ := r.Context().Value(usageKey{}).(usage)
		if request.Anthropic {
			answerAnthropic(w, request, message, spent)
		} else {
			answerOpenAI(w, request, message, finish, spent)
		}
	}
}

func sendEvent(w http.ResponseWriter, name, data string) {
	w.Header().Set("Content-Type", "text/event-stream")
	if name != "" {
		fmt.Fprintf(w, "event: %s\n", name)
	}
	fmt.Fprintf(w, "data: %s\n\n", data)
	http.NewResponseController(w).Flush()
}

func sendJSON(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprint(w, encode(value))
}

func encode(value any) string {
	body, _ := json.Marshal(value) // only strings and numbers
	return string(body)
}

// pieces cuts text about as small as tokens are.
func pieces(text string) (all []string) {
	for piece := range slices.Chunk([]rune(text), max(4, len(text)/1000)) {
		all = append(all, string(piece))
	}
	return all
}

// Request is a request as the server received it. One in Anthropic's protocol
// has its messages and tools put into OpenAI's terms.
type Request struct {
	Header    http.Header `json:"-"`
	Body      []byte      `json:"-"`
	Model     string      `json:"model"`
	Messages  []Message   `json:"messages"`
	Tools     []shownTool `json:"tools"`
	Stream    bool        `json:"stream"`
	Anthropic bool        `json:"-"`
}

type shownTool = struct{ Function struct{ Name string } }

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
	routes.HandleFunc("POST /v1/messages", server.serve)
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
	request := Request{Header: r.Header, Body: body, Anthropic: r.URL.Path == "/v1/messages"}
	step, err := s.take(&request)
	if err != nil {
		s.t.Errorf("model server: %v, in the request %s", err, body)
		step = Raw(http.StatusBadRequest, encode(object{"error": object{"message": err.Error()}}))
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	step(w, r.WithContext(context.WithValue(r.Context(), requestKey{}, request)))
}

func (s *Server) take(request *Request) (Step, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var err error
	if request.Anthropic {
		err = request.readAnthropic()
	} else {
		err = json.Unmarshal(request.Body, request)
	}
	s.requests = append(s.requests, *request)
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
			if len(call.ID) > 40 || !isPlain(call.Function.Name) {
				return fmt.Errorf("the call %+v has too long an id, or odd characters in its name", call)
			}
			unanswered[call.ID] = true
		}
	}
	if len(unanswered) > 0 {
		return fmt.Errorf("calls have no result: %v", unanswered)
	}
	return nil
}

func isPlain(name string) bool { return regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`).MatchString(name) }
