// Package metrics serves /healthz and Prometheus's /metrics. It works only while
// it answers a request. docs/status.md describes it from the outside.
package metrics

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/clock"
)

const (
	maxConnections = 32
	maxHeader      = 8 << 10
	slowClient     = 10 * time.Second
)

// Options configure a [Server]. Address, Health and Collect are required.
type Options struct {
	Address string
	// Health returns a fault that a restart may mend. Anyone can read its text.
	Health func(context.Context) error
	// Collect fills the page of /metrics.
	Collect func(context.Context, *Page)
	// Patience is how long either may take: 8 s by default, within Prometheus's own 10.
	Patience time.Duration
	// Retry is the wait for an address that cannot be had: 30 s by default.
	Retry  time.Duration
	Logger *slog.Logger
}

// Server is the listener.
type Server struct {
	options Options
	fault   atomic.Pointer[error]

	health, metrics sharedWork

	mu          sync.Mutex
	connections []net.Conn // oldest first
}

// New starts nothing.
func New(options Options) *Server {
	options.Patience = cmp.Or(options.Patience, 8*time.Second)
	options.Retry = cmp.Or(options.Retry, 30*time.Second)
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	return &Server{options: options}
}

// Fault is why Run is not listening, or nil.
func (s *Server) Fault() error {
	if fault := s.fault.Load(); fault != nil {
		return *fault
	}
	return nil
}

// Run serves until ctx ends. It waits for an address that is taken, or whose
// network is down, because the daemon's other work matters more.
func (s *Server) Run(ctx context.Context) {
	for {
		err := s.serve(ctx)
		if ctx.Err() != nil {
			return
		}
		if s.fault.Swap(&err) == nil {
			s.options.Logger.Warn("cannot serve /healthz and /metrics; will keep trying", "cause", err,
				"fix", "set listen under [metrics] to an address of this host, with a free port above 1023")
		}
		if clock.Sleep(ctx, s.options.Retry) != nil {
			return
		}
	}
}

func (s *Server) serve(ctx context.Context) error {
	listener, err := net.Listen("tcp", s.options.Address)
	if err != nil {
		return err
	}
	s.fault.Store(nil)
	s.options.Logger.Info("serving /healthz and /metrics", "address", listener.Addr().String())
	server := &http.Server{
		Handler:     http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.answer(ctx, w, r) }),
		ReadTimeout: slowClient, WriteTimeout: s.options.Patience + slowClient, MaxHeaderBytes: maxHeader,
		ConnState: s.track, ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError), // a stranger must not fill the log
	}
	server.SetKeepAlivesEnabled(false) // an open connection would need timers
	defer server.Close()
	defer context.AfterFunc(ctx, func() { server.Close() })()
	return server.Serve(listener)
}

// track has the oldest connection give way, so that silent ones cannot lock a supervisor out.
func (s *Server) track(conn net.Conn, state http.ConnState) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if state == http.StateClosed {
		s.connections = slices.DeleteFunc(s.connections, func(other net.Conn) bool { return other == conn })
	}
	if state != http.StateNew {
		return
	}
	if s.connections = append(s.connections, conn); len(s.connections) > maxConnections {
		s.connections[0].Close()
		s.connections = slices.Delete(s.connections, 0, 1)
	}
}

func (s *Server) answer(ctx context.Context, w http.ResponseWriter, r *http.Request) {
	var work *attempt
	kind := "text/plain; charset=utf-8"
	w.Header().Set("Cache-Control", "no-store")
	switch {
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "use GET", http.StatusMethodNotAllowed)
		return
	case r.URL.Path == "/healthz":
		work = s.health.join(func() (string, error) { return "ok\n", s.options.Health(ctx) })
	case r.URL.Path == "/metrics":
		kind = "text/plain; version=0.0.4; charset=utf-8"
		work = s.metrics.join(func() (string, error) {
			var page Page
			s.options.Collect(ctx, &page)
			return page.String(), nil
		})
	default:
		http.Error(w, "edgeclaw serves /healthz and /metrics", http.StatusNotFound)
		return
	}
	text, err := work.await(ctx, s.options.Patience) // not the request's ctx, which ends when nc has sent its last byte
	if err != nil {
		http.Error(w, "unhealthy: "+err.Error(), http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Content-Type", kind)
	_, _ = io.WriteString(w, text) // the client has gone
}

// sharedWork gives requests that overlap one answer, so that work which is stuck does not pile up.
type sharedWork struct{ current atomic.Pointer[attempt] }

type attempt struct {
	done chan struct{}
	text string
	err  error
}

func (s *sharedWork) join(work func() (string, error)) *attempt {
	fresh := &attempt{done: make(chan struct{})}
	for !s.current.CompareAndSwap(nil, fresh) {
		if running := s.current.Load(); running != nil {
			return running
		}
	}
	go func() {
		fresh.text, fresh.err = work()
		s.current.Store(nil)
		close(fresh.done)
	}()
	return fresh
}

func (a *attempt) await(ctx context.Context, patience time.Duration) (string, error) {
	select {
	case <-a.done:
		return a.text, a.err
	case <-time.After(patience):
		return "", fmt.Errorf("the daemon gave no answer in %v", patience)
	case <-ctx.Done():
		return "", errors.New("the daemon is stopping")
	}
}
