package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"math"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/jsonrpc"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	maxMessage = 8 << 20
	maxBatch   = 64
	// maxAsides bounds the answers and cancellations that wait to be sent.
	maxAsides = 32
	// farewell is how long a server is given to take a last message, or to exit.
	farewell = 2 * time.Second
)

// A transport hands all that the server says to [session.receive].
type transport interface {
	// send may return before or after the answer has come.
	send(ctx context.Context, message jsonrpc.Message, header http.Header) error
	// output is the end of what the server has printed beside the protocol.
	output() string
	close()
}

type object = map[string]any

// A session is one run of a server, or one conversation with a remote one.
type session struct {
	transport transport
	secrets   *secrets
	client    object

	life   context.Context
	end    context.CancelCauseFunc
	closed chan struct{}

	version atomic.Value // the protocol's, as a string
	// What the handshake has learnt.
	hasTools, announces bool
	// stale is set, and announced signalled, when the server says that its tools have changed.
	stale     atomic.Bool
	announced chan struct{}
	// suspect is set when a request was given up, which a server that hangs also causes.
	suspect atomic.Bool
	// spent is set when the next call should have a new session.
	spent atomic.Bool

	mu      sync.Mutex
	lastID  int
	waiting map[string]*waiter
	asides  int
	closing bool
	workers sync.WaitGroup
}

type waiter struct {
	report func(tools.Progress)
	done   chan struct{}
	result json.RawMessage
	err    error
}

func newSession(dial func(*session) transport, hidden *secrets, version string) *session {
	s := &session{
		secrets: hidden, client: object{"name": "edgeclaw", "version": version},
		closed: make(chan struct{}), announced: make(chan struct{}, 1), waiting: map[string]*waiter{},
	}
	s.life, s.end = context.WithCancelCause(context.Background())
	s.version.Store("")
	s.mu.Lock() // a server may speak before dial has returned
	defer s.mu.Unlock()
	s.transport = dial(s)
	return s
}

func (s *session) protocol() string { return s.version.Load().(string) }
func (s *session) stateless() bool  { return s.protocol() == jsonrpc.StatelessVersion }
func (s *session) output() string   { return s.transport.output() }

// close follows the end of the session's life.
func (s *session) close() {
	s.mu.Lock()
	s.closing = true
	s.mu.Unlock()
	s.workers.Wait()
	s.transport.close()
	close(s.closed)
}

// request sends one request, once, and waits for its answer.
func (s *session) request(caller context.Context, method string, params object, header http.Header) (json.RawMessage, error) {
	if s.life.Err() != nil {
		return nil, unsent{context.Cause(s.life)}
	}
	ctx, cancel := context.WithCancel(caller)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()
	w := &waiter{done: make(chan struct{}), report: func(progress tools.Progress) { tools.Report(caller, progress) }}
	s.mu.Lock()
	s.lastID++
	id := json.RawMessage(strconv.Itoa(s.lastID))
	s.waiting[string(id)] = w
	s.mu.Unlock()

	err := s.transport.send(ctx, jsonrpc.Request(id, method, s.withMeta(id, method, params)), header)
	if err == nil {
		select {
		case <-w.done:
		case <-ctx.Done():
		}
	}
	switch answered := !s.settle(id, nil, nil); {
	case answered:
		return w.result, w.err
	case err != nil && ctx.Err() == nil, err == errSessionGone: //nolint:errorlint // a transport returns it bare
		return nil, err
	case caller.Err() == nil:
		return nil, context.Cause(s.life)
	}
	s.giveUp(id, method)
	return nil, caller.Err()
}

// unsent is the end of a session that was over before a request, which can so go to the next.
type unsent struct{ error }

func (u unsent) Unwrap() []error { return []error{u.error, errSessionGone} }

func (s *session) withMeta(id json.RawMessage, method string, params object) object {
	full, meta := object{}, object{}
	maps.Copy(full, params)
	if method == callMethod {
		meta["progressToken"] = id
	}
	if s.stateless() {
		meta[jsonrpc.MetaPrefix+"protocolVersion"] = jsonrpc.StatelessVersion
		meta[jsonrpc.MetaPrefix+"clientInfo"] = s.client
		meta[jsonrpc.MetaPrefix+"clientCapabilities"] = object{}
	}
	if len(meta) > 0 {
		full["_meta"] = meta
	}
	return full
}

func (s *session) giveUp(id json.RawMessage, method string) {
	if method != callMethod && method != listMethod {
		return
	}
	_, remote := s.transport.(*remote)
	s.suspect.Store(!remote)
	if !remote || !s.stateless() { // there, closing the response has said it
		s.aside(jsonrpc.Notification("notifications/cancelled", object{"requestId": id, "reason": "the caller has stopped waiting"}))
	}
}

// aside sends a message that nobody waits for.
func (s *session) aside(message jsonrpc.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closing || s.asides == maxAsides {
		return
	}
	s.asides++
	s.workers.Go(func() {
		ctx, cancel := context.WithTimeout(context.Background(), farewell)
		defer cancel()
		_ = s.transport.send(ctx, message, nil) // the next request finds out if the server is gone
		s.mu.Lock()
		defer s.mu.Unlock()
		s.asides--
	})
}

// keyOf also takes an id that a server has turned into a string.
func keyOf(id json.RawMessage) string { return string(bytes.Trim(id, `"`)) }

// settle ends the wait for a request, and reports whether there was one.
func (s *session) settle(id, result json.RawMessage, err error) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	w := s.waiting[keyOf(id)]
	if w != nil {
		delete(s.waiting, keyOf(id))
		w.result, w.err = result, err
		close(w.done)
	}
	return w != nil
}

func (s *session) awaits(id json.RawMessage) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.waiting[keyOf(id)] != nil
}

// receive acts on a message or a batch, and reports whether it was protocol.
func (s *session) receive(text []byte) bool {
	text = bytes.ToValidUTF8(bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff"))), []byte("\ufffd"))
	parts, isBatch := jsonrpc.Batch(text, maxBatch)
	if !isBatch {
		return s.receiveOne(text)
	}
	understood := false
	for _, part := range parts {
		understood = s.receiveOne(part) || understood
	}
	return understood
}

func (s *session) receiveOne(text []byte) bool {
	m, invalid := jsonrpc.Parse(text)
	switch {
	case invalid != nil:
		return false
	case m.Method == "" && m.Error != nil:
		return s.settle(m.ID, nil, m.Error) || jsonrpc.Key(m.ID) != ""
	case m.Method == "":
		s.settle(m.ID, m.Result, nil)
	case m.Method == "ping" && m.ID != nil:
		s.aside(jsonrpc.Response(m.ID, object{}))
	case m.ID != nil:
		s.aside(jsonrpc.Failure(m.ID, jsonrpc.Errorf(jsonrpc.MethodNotFound, "edgeclaw offers no sampling, elicitation or roots")))
	case m.Method == "notifications/progress":
		s.progress(m.Params)
	case m.Method == "notifications/tools/list_changed":
		s.stale.Store(true)
		select {
		case s.announced <- struct{}{}:
		default:
		}
	}
	return true
}

func (s *session) progress(params json.RawMessage) {
	var news struct {
		Token           json.RawMessage `json:"progressToken"`
		Progress, Total float64
		Message         string
	}
	if json.Unmarshal(params, &news) != nil {
		return
	}
	whole := func(n float64) bool { return n == math.Trunc(n) && n <= math.MaxInt32 }
	if news.Total > 0 && (!whole(news.Progress) || !whole(news.Total)) {
		news.Progress, news.Total = 100*(news.Progress/news.Total), 100
	}
	count := func(n float64) int { return int(min(max(n, 0), math.MaxInt32)) }
	note := plaintext.Fit(plaintext.OneLine(s.secrets.Text(news.Message)), 200)
	s.mu.Lock() // so that none is reported after its call has returned
	defer s.mu.Unlock()
	if w := s.waiting[keyOf(news.Token)]; w != nil {
		w.report(tools.Progress{Stage: "working", Done: count(news.Progress), Total: count(news.Total), Note: note})
	}
}
