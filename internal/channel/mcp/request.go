package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/edgeclaw/edgeclaw/internal/jsonrpc"
	"github.com/edgeclaw/edgeclaw/internal/names"
)

type object = map[string]any

// params has those of every method.
type params struct {
	Meta struct {
		Version       *string         `json:"io.modelcontextprotocol/protocolVersion"`
		Capabilities  *struct{}       `json:"io.modelcontextprotocol/clientCapabilities"`
		ProgressToken json.RawMessage `json:"progressToken"`
	} `json:"_meta"`
	ProtocolVersion string          `json:"protocolVersion"`
	Cursor          string          `json:"cursor"`
	Name            string          `json:"name"`
	Arguments       json.RawMessage `json:"arguments"`
	RequestID       json.RawMessage `json:"requestId"`
	Notifications   struct {
		ToolsListChanged bool `json:"toolsListChanged"`
	} `json:"notifications"`
}

type request struct {
	params
	id      json.RawMessage
	size    int
	version string
	// answer is called once, with nil if there is no response.
	answer func(*jsonrpc.Message)

	cancel context.CancelFunc
	// withdrawn is set when the client has cancelled it, and wants to hear no more of it.
	withdrawn atomic.Bool
}

type handler func(context.Context, *request) (object, *jsonrpc.Error)

// receive takes one message, and calls answer once, now or later.
func (s *session) receive(text []byte, batched bool, answer func(*jsonrpc.Message)) {
	m, fault := jsonrpc.Parse(text)
	r := &request{id: m.ID, size: len(m.Params), answer: answer}
	if fault != nil {
		s.respond(r, nil, fault)
		return
	}
	fault = r.decode(m.Params)
	if m.ID == nil || m.Method == "" { // a notification, or a response to nothing that was asked
		if m.Method == "notifications/cancelled" {
			s.withdraw(r.RequestID)
		}
		answer(nil)
		return
	}
	if fault == nil && m.Method != "initialize" {
		r.version, fault = s.versionOf(r)
	}
	switch {
	case fault != nil:
		s.respond(r, nil, fault)
	case m.Method == "initialize":
		s.respond(r, s.initialize(r), nil)
	case m.Method == "server/discover":
		r.version = jsonrpc.StatelessVersion
		s.respond(r, s.discover(), nil)
	case m.Method == "ping":
		s.respond(r, object{}, nil)
	case m.Method == "tools/list":
		s.start(r, &s.answering, s.list)
	case m.Method == "tools/call":
		s.start(r, &s.answering, s.call)
	case m.Method == "subscriptions/listen" && batched:
		s.respond(r, nil, jsonrpc.Errorf(jsonrpc.InvalidRequest, "a subscription does not end, so send it outside a batch"))
	case m.Method == "subscriptions/listen":
		s.start(r, &s.waiting, s.listen)
	default:
		s.respond(r, nil, jsonrpc.Errorf(jsonrpc.MethodNotFound, "there is no method %s; edgeclaw serves tools only", names.Quote(m.Method)))
	}
}

func (p *params) decode(text json.RawMessage) *jsonrpc.Error {
	if text == nil {
		return nil
	}
	if wrong, failed := errors.AsType[*json.UnmarshalTypeError](json.Unmarshal(text, p)); failed {
		return jsonrpc.Errorf(jsonrpc.InvalidParams, "%s cannot be a JSON %s", cmp.Or(wrong.Field, "params"), wrong.Value)
	}
	return nil
}

// start lets a request run beside the others, until it ends or is cancelled.
func (s *session) start(r *request, group *sync.WaitGroup, handle handler) {
	ctx, cancel := context.WithCancel(s.ctx)
	r.cancel = cancel
	if fault := s.admit(r); fault != nil {
		cancel()
		s.respond(r, nil, fault)
		return
	}
	group.Go(func() {
		defer cancel()
		result, fault := handle(ctx, r)
		s.mu.Lock()
		delete(s.open, jsonrpc.Key(r.id)) // before the answer, after which the id may come again
		s.openBytes -= r.size
		s.mu.Unlock()
		s.respond(r, result, fault)
	})
}

func (s *session) admit(r *request) *jsonrpc.Error {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := jsonrpc.Key(r.id)
	switch {
	case s.open[key] != nil:
		return jsonrpc.Errorf(jsonrpc.InvalidRequest, "a request with this id is still open; give each its own")
	case len(s.open) >= maxOpen || s.openBytes+r.size > maxOpenBytes:
		return jsonrpc.Errorf(jsonrpc.InternalError, "busy: at most %d requests of %d bytes in all may be open; wait for an answer, or cancel one", maxOpen, maxOpenBytes)
	}
	s.open[key] = r
	s.openBytes += r.size
	return nil
}

// withdraw ignores an id that is not open, as when the answer and the cancel have crossed.
func (s *session) withdraw(id json.RawMessage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r := s.open[jsonrpc.Key(id)]; r != nil {
		r.withdrawn.Store(true)
		r.cancel()
	}
}

func (s *session) respond(r *request, result object, fault *jsonrpc.Error) {
	switch {
	case r.withdrawn.Load():
		r.answer(nil)
	case fault != nil:
		r.answer(new(jsonrpc.Failure(r.id, fault)))
	default:
		r.answer(new(jsonrpc.Response(r.id, s.complete(r, result))))
	}
}
