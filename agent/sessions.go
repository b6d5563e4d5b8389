package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

// sessionVersion rises when an earlier release would misread a stored session.
const sessionVersion = 1

// sessionKey has an empty name for a session that lasts for one prompt.
type sessionKey struct {
	owner tools.Principal
	name  string
}

// session is a conversation that one prompt holds.
type session struct {
	sessionKey
	store   SessionStore
	stored  history
	inStore bool // when it was last loaded or saved
	release func()
}

// openSession waits until no other prompt runs in the task's session.
func (a *Agent) openSession(ctx context.Context, task Task) (_ *session, err error) {
	s := &session{sessionKey: sessionKey{task.Who, strings.TrimSpace(task.Session)}, store: a.options.Sessions, release: func() {}}
	if s.name == "" {
		return s, nil
	}
	if s.owner.Origin.Local() {
		s.owner.Key = "" // there it names leases, which come and go
	}
	for l := loopOf(ctx); l != nil; l = l.outer {
		if l.session.folded() == s.folded() && a.locks.taken(s.folded()) {
			return nil, tools.Errorf(tools.Busy, "the session %s is waiting for this very call", names.Quote(s.name)).
				WithHint("give your answer instead")
		}
	}
	if s.release, err = a.locks.acquire(ctx, s.folded()); err != nil {
		return nil, fmt.Errorf("waiting for an earlier prompt in session %s: %w", names.Quote(s.name), err)
	}
	if err := s.load(); err != nil {
		s.release()
		return nil, err
	}
	return s, nil
}

func (k sessionKey) folded() sessionKey { return sessionKey{k.owner, strings.ToLower(k.name)} }

func (s *session) load() error {
	stored, err := s.store.Load(s.owner, s.name)
	if err != nil {
		return fmt.Errorf("the session %s cannot be loaded: %w", names.Quote(s.name), err)
	}
	if s.inStore = stored != nil; !s.inStore {
		return nil
	}
	err = json.Unmarshal(stored, &s.stored)
	const hint = "go on in a session of another name, or drop this one with session_forget"
	switch {
	case s.stored.Version > sessionVersion:
		return tools.Errorf(tools.Unavailable, "the session %s was stored by a later release of edgeclaw", names.Quote(s.name)).WithHint(hint)
	case err != nil || s.stored.Version < 1 || slices.ContainsFunc(s.stored.Turns, func(t turn) bool { return len(t) == 0 }):
		return tools.Errorf(tools.Failed, "the stored session %s is damaged", names.Quote(s.name)).WithHint(hint)
	}
	return nil
}

func (s *session) save(kept history) error {
	if now, err := s.store.Load(s.owner, s.name); s.inStore && err == nil && now == nil {
		return nil // it was forgotten during this prompt, and stays so
	}
	kept.Version = sessionVersion
	if err := s.store.Save(s.owner, s.name, jsontext.Of(kept)); err != nil {
		return fmt.Errorf("the session %s could not be saved: %w", names.Quote(s.name), err)
	}
	s.inStore = true
	return nil
}

// sessionLocks lets one prompt at a time into a session. The zero value works.
type sessionLocks struct {
	mu   sync.Mutex
	held map[sessionKey]*sessionLock
}

type sessionLock struct {
	users int           // prompts that hold it or wait for it
	turn  chan struct{} // full while a prompt runs
}

func (s *sessionLocks) taken(key sessionKey) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.held[key] != nil
}

func (s *sessionLocks) acquire(ctx context.Context, key sessionKey) (release func(), _ error) {
	s.mu.Lock()
	if s.held == nil {
		s.held = map[sessionKey]*sessionLock{}
	}
	if s.held[key] == nil {
		s.held[key] = &sessionLock{turn: make(chan struct{}, 1)}
	}
	lock := s.held[key]
	lock.users++
	s.mu.Unlock()

	leave := func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if lock.users--; lock.users == 0 {
			delete(s.held, key)
		}
	}
	select {
	case lock.turn <- struct{}{}:
		return func() { <-lock.turn; leave() }, nil
	case <-ctx.Done():
		leave()
		return nil, ctx.Err()
	}
}
