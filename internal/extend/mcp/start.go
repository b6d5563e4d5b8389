package mcp

import (
	"context"
	"errors"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/jsonrpc"
)

func (s *server) takeTurn(ctx context.Context) (release func(), err error) {
	select {
	case s.turn <- struct{}{}:
		return func() { <-s.turn }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// ready returns the session, and starts the server if there is none that works.
func (s *server) ready(caller context.Context, fresh bool) (*session, error) {
	ctx, cancel := context.WithTimeout(caller, s.StartTimeout)
	defer cancel()
	release, err := s.takeTurn(ctx)
	if err != nil {
		return nil, s.startFailure(caller, nil, err)
	}
	defer release()
	s.mu.Lock()
	live, alone := s.session, s.calls == 1
	s.mu.Unlock()
	if live != nil && alone && (live.spent.Load() || live.suspect.Swap(false) && !live.answers(ctx)) {
		live.end(errStopped)
	}
	if live != nil && live.life.Err() == nil {
		if fresh {
			err = s.list(ctx, live)
		}
		if err == nil {
			return live, nil
		}
		if !errors.Is(err, errSessionGone) {
			return nil, s.startFailure(caller, live, err)
		}
	}
	if live, err = s.start(ctx); err != nil {
		return nil, s.startFailure(caller, live, err)
	}
	return live, nil
}

// start needs the turn. With an error, the session is there to be asked for its output.
func (s *server) start(ctx context.Context) (live *session, err error) {
	known := s.known.Load()
	probe := known == nil || known.protocol == jsonrpc.StatelessVersion
	for {
		if live, err = s.connect(); err != nil {
			return nil, err
		}
		// Servers of an early SDK die of a method that they do not know, so those get a second start.
		if err = live.handshake(ctx, probe); err == nil || !probe || live.life.Err() == nil || ctx.Err() != nil {
			break
		}
		probe = false
	}
	if err == nil {
		live.listen()
		err = s.list(ctx, live)
	}
	if err != nil {
		live.end(errStopped)
		return live, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.session = live
	return live, nil
}

// prepare finds all that can be wrong before anything is started.
func (s *server) prepare() (dial func(*session) transport, hidden *secrets, err error) {
	hidden = new(secrets)
	if s.URL != "" {
		dial, err = s.prepareHTTP(hidden)
	} else {
		dial, err = s.prepareProgram(hidden)
	}
	return dial, hidden, err
}

// connect waits for the last session's end, since two of a server may fight over its files.
func (s *server) connect() (*session, error) {
	s.mu.Lock()
	s.drop()
	gone := s.gone
	s.mu.Unlock()
	if gone != nil {
		<-gone
	}
	dial, hidden, err := s.prepare()
	if err != nil {
		return nil, err
	}
	live := newSession(dial, hidden, s.options.Version())
	s.mu.Lock()
	defer s.mu.Unlock()
	s.gone = live.closed
	s.workers.Go(func() {
		s.watch(live)
		live.close()
	})
	return live, nil
}

// watch follows the server's changes to its tools until the session ends.
func (s *server) watch(live *session) {
	for {
		select {
		case <-live.life.Done():
			return
		case <-live.announced:
			s.relist(live.life, live)
			_ = clock.Sleep(live.life, relistPause)
		}
	}
}

// relist keeps the old list if the new one cannot be had.
func (s *server) relist(ctx context.Context, live *session) {
	ctx, cancel := context.WithTimeout(ctx, s.StartTimeout)
	defer cancel()
	release, err := s.takeTurn(ctx)
	if err != nil {
		return
	}
	defer release()
	if !live.stale.Load() || live.life.Err() != nil {
		return
	}
	if err := s.list(ctx, live); err != nil && live.life.Err() == nil {
		s.options.Logger.Warn("an MCP server's changed tools could not be listed", "server", s.Name, "cause", live.secrets.Text(err.Error()))
	}
}
