package clock

import (
	"context"
	"time"
)

// Sleep waits for span, or until ctx ends, and returns ctx.Err().
func Sleep(ctx context.Context, span time.Duration) error {
	if span > 0 { // under synctest, many timers that are due at birth crash the race detector: go.dev/issue/78156
		select {
		case <-time.After(span):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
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
