package agent

import (
	"slices"
	"strings"
	"sync"

	"github.com/edgeclaw/edgeclaw/tools"
)

// A SessionStore makes sessions outlive the process. It keeps each as bytes that
// only an [Agent] reads, and may forget the least recently used. Names that differ only
// in letter case are one session. It must be safe for concurrent use.
type SessionStore interface {
	// Load returns nil for a session that is not there.
	Load(owner tools.Principal, name string) ([]byte, error)
	// Save returns once the session would survive a power cut. nil forgets it.
	Save(owner tools.Principal, name string, session []byte) error
}

// maxSessions bounds those in memory. It is counted for each principal, so that none can
// push out another's.
const maxSessions = 16

// memoryStore is the [SessionStore] of an agent that was given none.
type memoryStore struct {
	mu      sync.Mutex
	byOwner map[tools.Principal][]namedSession // the least recently saved first
}

type namedSession struct {
	name   string
	stored []byte
}

func (m *memoryStore) Load(owner tools.Principal, name string) ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, s := range m.byOwner[owner] {
		if strings.EqualFold(s.name, name) {
			return s.stored, nil
		}
	}
	return nil, nil
}

func (m *memoryStore) Save(owner tools.Principal, name string, stored []byte) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.byOwner == nil {
		m.byOwner = map[tools.Principal][]namedSession{}
	}
	owned := slices.DeleteFunc(m.byOwner[owner], func(s namedSession) bool { return strings.EqualFold(s.name, name) })
	owned = append(owned, namedSession{name, stored})
	m.byOwner[owner] = slices.Delete(owned, 0, max(0, len(owned)-maxSessions))
	return nil
}
