package agent

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

// maxSessions is counted for each principal, so that none can push out another's.
const maxSessions = 16

// sessions keeps named conversations in memory. The zero value is empty.
type sessions struct {
	mu      sync.Mutex
	byOwner map[tools.Principal][]*session // the least recently used first
}

type session struct {
	name    string
	users   int           // prompts that hold it or wait for it; guarded by sessions.mu
	held    chan struct{} // full while a prompt runs; it guards history
	history history
}

// acquire waits until no other prompt runs in the owner's session of this name.
// With no name, the session lasts for one prompt.
func (s *sessions) acquire(ctx context.Context, owner tools.Principal, name string) (_ *session, release func(), _ error) {
	if name == "" {
		return &session{}, func() {}, nil
	}
	found, err := s.join(owner, name)
	if err != nil {
		return nil, nil, err
	}
	select {
	case found.held <- struct{}{}:
		return found, func() { <-found.held; s.leave(found) }, nil
	case <-ctx.Done():
		s.leave(found)
		return nil, nil, fmt.Errorf("waiting for an earlier prompt in session %s: %w", names.Quote(name), ctx.Err())
	}
}

func (s *sessions) join(owner tools.Principal, name string) (*session, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	owned := s.byOwner[owner]
	joined := &session{name: name, held: make(chan struct{}, 1)}
	if i := slices.IndexFunc(owned, func(other *session) bool { return other.name == name }); i >= 0 {
		joined = owned[i]
		owned = slices.Delete(owned, i, i+1)
	} else if len(owned) == maxSessions {
		idle := slices.IndexFunc(owned, func(other *session) bool { return other.users == 0 })
		if idle < 0 {
			return nil, tools.Errorf(tools.Busy, "%d sessions are already answering prompts", maxSessions).
				WithHint("try again when one has finished")
		}
		owned = slices.Delete(owned, idle, idle+1)
	}
	if s.byOwner == nil {
		s.byOwner = map[tools.Principal][]*session{}
	}
	joined.users++
	s.byOwner[owner] = append(owned, joined)
	return joined, nil
}

func (s *sessions) leave(left *session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	left.users--
}
