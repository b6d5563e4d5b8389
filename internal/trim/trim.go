// Package trim gives memory back to the host once the daemon has gone quiet. Left
// to itself, Go's runtime holds the garbage of a burst of work for minutes.
package trim

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/clock"
)

const (
	// worthwhile is how much must have been allocated since the last trim.
	worthwhile = 1 << 20
	// The process is quiet when it allocates under quietBytes in quietTime.
	quietBytes = 256 << 10
	quietTime  = 5 * time.Second
	// lookEvery is rare, since each look wakes the processor.
	lookEvery = 30 * time.Second
)

// WhenQuiet trims after the start and after each burst of work, until ctx ends.
func WhenQuiet(ctx context.Context) {
	watch(ctx, allocated, func() {
		debug.FreeOSMemory()
		unmapProgram()
	})
}

func watch(ctx context.Context, allocated func() uint64, trim func()) {
	last, atTrim, due := allocated(), uint64(0), true
	for {
		wait := lookEvery
		if due {
			wait = quietTime
		}
		if clock.Sleep(ctx, wait) != nil {
			return
		}
		now := allocated()
		if due && now-last < quietBytes {
			trim()
			atTrim = now
		}
		last, due = now, now-atTrim >= worthwhile
	}
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
