package sandbox

import (
	"context"
	"errors"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/clock"
)

// ErrMemory is how a command ends that held more than [Command.Memory].
var ErrMemory = errors.New("the command used more memory than it may, and was stopped")

// The pause between two measurements grows while a family is steady within its
// limit, and on a slow host, so that they take at most about a tenth of its time.
const shortestPause, longestPause = 20 * time.Millisecond, 200 * time.Millisecond

// outgrows reports true as soon as the family holds more than limit, and false when ctx ends.
//
// It measures, because no resource limit will do: one on the address space keeps Node
// from starting, each is for a single process, and a cgroup needs rights that we seldom have.
func (f family) outgrows(ctx context.Context, limit int64) bool {
	meter := meter{family: f}
	for before, pause := int64(0), shortestPause; ; {
		began := time.Now()
		now := meter.memory()
		if now > limit && meter.unsharedMemory() > limit {
			return true
		}
		pause, before = nextPause(pause, time.Since(began), now-before, limit-now), now
		if clock.Sleep(ctx, pause) != nil {
			return false
		}
	}
}

// nextPause follows a measurement that took so long, and found that growth and that much room.
func nextPause(last, took time.Duration, growth, room int64) time.Duration {
	pause := shortestPause
	if room > 0 && growth < room/64 {
		pause = last + last/8
	}
	return min(max(pause, 10*took), longestPause)
}
