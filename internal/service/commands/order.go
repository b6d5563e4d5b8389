package commands

import (
	"context"
	"slices"
	"sync"

	"github.com/edgeclaw/edgeclaw/internal/clock"
)

// order gives changes their turns.
type order struct {
	mu      sync.Mutex
	tickets []*ticket // in the order of arrival
}

type ticket struct {
	claims
	granted chan struct{} // closed when holding
	holding bool
	aside   bool // it waits for a person, and nothing waits for it
}

func (o *order) join(wanted claims) *ticket {
	t := &ticket{claims: wanted, granted: make(chan struct{})}
	o.change(func() { o.tickets = append(o.tickets, t) })
	return t
}

func (t *ticket) isGranted() bool {
	select {
	case <-t.granted:
		return true
	default:
		return false
	}
}

func (o *order) await(ctx context.Context, t *ticket) error {
	select {
	case <-t.granted:
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}

func (o *order) leave(t *ticket) {
	o.change(func() { o.tickets = slices.DeleteFunc(o.tickets, func(other *ticket) bool { return other == t }) })
}

// loosen ends a slow command's head start.
func (o *order) loosen(t *ticket) { o.change(func() { t.holds = t.holds[1:] }) }

func (o *order) stepAside(t *ticket) { o.change(func() { t.holding, t.aside = false, true }) }

// stepBack waits for a new turn, in the ticket's old place, if it had stepped aside.
func (o *order) stepBack(ctx context.Context, t *ticket) error {
	if !t.aside {
		return nil
	}
	// Commands that are approved together must not race.
	if o.followsOneAside(t) && clock.Sleep(ctx, headStart) != nil {
		return context.Cause(ctx)
	}
	o.change(func() { t.aside, t.granted = false, make(chan struct{}) })
	return o.await(ctx, t)
}

func (o *order) followsOneAside(t *ticket) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.ContainsFunc(o.tickets[:slices.Index(o.tickets, t)], func(earlier *ticket) bool {
		return earlier.aside && slices.ContainsFunc(earlier.holds, func(name string) bool { return slices.Contains(t.waitsFor, name) })
	})
}

// change makes an edit, and grants each turn that has come.
func (o *order) change(edit func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	edit()
	taken := map[string]bool{}
	take := func(t *ticket) {
		for _, name := range t.holds {
			taken[name] = true
		}
	}
	for _, t := range o.tickets {
		if t.holding { // perhaps a later one, which passed one that stood aside
			take(t)
		}
	}
	for _, t := range o.tickets {
		if t.holding || t.aside {
			continue
		}
		if t.holding = !slices.ContainsFunc(t.waitsFor, func(name string) bool { return taken[name] }); t.holding {
			close(t.granted)
		}
		take(t)
	}
}

// slots bounds how many calls of each kind run at once.
type slots struct {
	mu    sync.Mutex
	kinds map[string]chan struct{}
}

func (s *slots) take(ctx context.Context, kind string, limit int) (release func(), err error) {
	s.mu.Lock()
	if s.kinds == nil {
		s.kinds = map[string]chan struct{}{}
	}
	if s.kinds[kind] == nil {
		s.kinds[kind] = make(chan struct{}, limit)
	}
	taken := s.kinds[kind]
	s.mu.Unlock()
	select {
	case taken <- struct{}{}:
		return func() { <-taken }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
