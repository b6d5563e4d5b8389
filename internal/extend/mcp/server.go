package mcp

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/sandbox"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	maxCalls = 16 // under way at one server
	// lifeSign is how long a server that left a call unanswered has to show that it lives.
	lifeSign = 3 * time.Second
	// relistPause keeps a server that always announces changes from keeping us busy.
	relistPause = time.Second
)

// A server is started by its first call, and stopped when it has had none for a while.
type server struct {
	Settings
	options *Options
	changed func() // its tools have
	known   atomic.Pointer[catalogue]
	host    *sandbox.Sandbox // only to ask whether it confines

	life context.Context
	end  context.CancelFunc
	// turn is held to start the server or to list its tools.
	turn    chan struct{}
	workers sync.WaitGroup

	mu      sync.Mutex
	session *session
	gone    chan struct{} // closed when nothing is left of the latest session
	calls   int
	uses    int // ever, which tells a late timer that it is late
	idle    *time.Timer
	retired bool
}

func newServer(settings Settings, options *Options, changed func()) *server {
	s := &server{Settings: settings, options: options, changed: changed, turn: make(chan struct{}, 1)}
	s.life, s.end = context.WithCancel(context.Background())
	s.host = sandbox.New(sandbox.Options{Workspace: options.Workspace, Hide: options.Hide, Backend: options.Sandbox})
	s.known.Store(s.loadCatalogue())
	return s
}

// use runs work on a live session whose tools are known. fresh has them listed again.
func (s *server) use(ctx context.Context, fresh bool, work func(context.Context, *session) error) error {
	if err := s.enter(); err != nil {
		return s.blame(err)
	}
	defer s.leave()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()
	for first := true; ; first = false {
		live, err := s.ready(ctx, fresh)
		if err != nil {
			return err
		}
		// Only a request that the server is known not to have taken is sent again.
		if err = work(ctx, live); errors.Is(err, errSessionGone) {
			if first {
				continue
			}
			return s.blame(err)
		}
		if err == nil && live.stale.Load() {
			s.relist(ctx, live) // so that the caller finds the tools that its call brought
		}
		return err
	}
}

func (s *server) enter() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.life.Err() != nil:
		return tools.Errorf(tools.Unavailable, "edgeclaw is stopping")
	case s.retired:
		return tools.Errorf(tools.Unavailable, "its settings have just changed").WithHint("call it again")
	case s.calls == maxCalls:
		return tools.Errorf(tools.Busy, "it has %d calls under way, which is the limit", maxCalls).WithHint("try again when one has ended")
	}
	s.calls++
	s.uses++
	s.workers.Add(1)
	if s.idle != nil {
		s.idle.Stop()
	}
	return nil
}

func (s *server) leave() {
	defer s.workers.Done()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.calls--; s.calls > 0 || s.session == nil {
		return
	}
	if s.retired || s.life.Err() != nil {
		s.drop()
		return
	}
	uses := s.uses
	s.idle = time.AfterFunc(s.IdleTimeout, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.uses == uses {
			s.drop()
		}
	})
}

// drop ends the session, whose watcher then stops the server. It needs mu.
func (s *server) drop() {
	if s.session != nil {
		s.session.end(errStopped)
		s.session = nil
	}
	if s.idle != nil {
		s.idle.Stop()
	}
}

func (s *server) retire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.retired = true; s.calls == 0 {
		s.drop()
	}
}

func (s *server) finished() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	select {
	case <-s.gone:
		return s.calls == 0
	default:
		return s.calls == 0 && s.gone == nil
	}
}

func (s *server) close() {
	s.mu.Lock()
	if s.end(); s.calls == 0 {
		s.drop()
	}
	s.mu.Unlock()
	s.workers.Wait()
}

func (s *server) blame(err error) *tools.Error {
	return tools.AsError(fmt.Errorf("the MCP server %s: %w", s.Name, err))
}
