// Package turn lets one call at a time go on, where a small host has the memory, or a
// device or a program the room, for only one.
package turn

import "context"

// Turn is a lock for which a call stops waiting when its context ends.
type Turn chan struct{}

// New returns a turn that nobody has.
func New() Turn { return make(Turn, 1) }

// Take waits for the turn. Unless it fails, the caller must [Turn.Give] it back.
func (t Turn) Take(ctx context.Context) error {
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Give lets the next call go on.
func (t Turn) Give() { <-t }
