package trim

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestTrimsOnceAfterTheStartAndAfterEachBurst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var allocated, trims atomic.Uint64
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		go watch(ctx, allocated.Load, func() { trims.Add(1) })
		for _, step := range []struct {
			name      string
			seconds   int
			perSecond uint64
			want      uint64
		}{
			{"the start", 6, 0, 1},
			{"an idle hour", 3600, 0, 1},
			{"a little work", 10, 50 << 10, 1},
			{"busy minutes", 300, 1 << 20, 1},
			{"the quiet after them", 11, 0, 2},
			{"a short burst", 1, 2 << 20, 2},
			{"the quiet after it", 36, 0, 3},
		} {
			for range step.seconds {
				allocated.Add(step.perSecond)
				time.Sleep(time.Second)
			}
			if synctest.Wait(); trims.Load() != step.want {
				t.Fatalf("after %s: %d trims, want %d", step.name, trims.Load(), step.want)
			}
		}
	})
}
