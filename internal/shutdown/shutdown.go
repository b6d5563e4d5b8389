// Package shutdown tells work that was cancelled from work whose process is
// stopping. The first is over; the second is taken up at the next start.
package shutdown

import (
	"context"
	"errors"
)

type stopping struct{}

func (stopping) Error() string { return "edgeclaw is stopping" }
func (stopping) Unwrap() error { return context.Canceled }

// Context returns a context that ends with parent or with stop, either of which
// counts as the process stopping.
func Context(parent context.Context) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(parent))
	release := context.AfterFunc(parent, func() { cancel(stopping{}) })
	return ctx, func() {
		release()
		cancel(stopping{})
	}
}

// Underway reports whether ctx has ended because the process is stopping.
func Underway(ctx context.Context) bool { return errors.Is(context.Cause(ctx), stopping{}) }
