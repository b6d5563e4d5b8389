package clock

import (
	"context"
	"time"
)

// Sleep waits for span, unless ctx ends first: then it returns why.
func Sleep(ctx context.Context, span time.Duration) error {
	if span <= 0 { // under synctest, many timers that are due at birth crash the race detector: go.dev/issue/78156
		return context.Cause(ctx)
	}
	select {
	case <-time.After(span):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Earliest takes the zero time for never.
func Earliest(times ...time.Time) (first time.Time) {
	for _, t := range times {
		if !t.IsZero() && (first.IsZero() || t.Before(first)) {
			first = t
		}
	}
	return first
}
