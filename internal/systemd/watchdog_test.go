package systemd

import (
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"
)

// bench is a manager with a watchdog of a minute, on a disk that a test makes busy.
type bench struct {
	*Manager
	diskBusy atomic.Bool
	sent     atomic.Int32
	last     atomic.Value
}

func newBench() *bench {
	b := &bench{}
	b.Manager = &Manager{
		watchdog: time.Minute, logger: slog.New(slog.DiscardHandler),
		newMeter: func() func() bool { return b.diskBusy.Load },
		deliver: func(datagram string) error {
			b.sent.Add(1)
			b.last.Store(datagram)
			return nil
		},
	}
	return b
}

func (b *bench) expect(t *testing.T, when string, within time.Duration, count int32, last string) {
	t.Helper()
	b.sent.Store(0)
	time.Sleep(within)
	synctest.Wait()
	if b.sent.Load() != count || count > 0 && b.last.Load() != last {
		t.Errorf("%s: %d datagrams, the last %q; want %d, %q", when, b.sent.Load(), b.last.Load(), count, last)
	}
}

func TestPingsNeedAnAnswerOrABusyDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const ping = "WATCHDOG=1"
		b, freed := newBench(), make(chan struct{})
		var wedged atomic.Bool
		stop := b.Watch(func() {
			if wedged.Load() {
				<-freed
			}
		})
		b.expect(t, "alive", time.Minute, 4, ping)
		wedged.Store(true)
		b.expect(t, "wedged", time.Minute, 0, "")
		b.diskBusy.Store(true)
		b.expect(t, "behind a slow disk", 30*time.Minute, 120, ping)
		time.Sleep(5 * time.Minute)
		b.expect(t, "wedged beside a busy disk", time.Hour, 0, "")
		close(freed)
		synctest.Wait()
		b.expect(t, "alive again", time.Minute, 4, ping)
		stop()
		b.expect(t, "stopped", time.Hour, 0, "")
	})
}

func TestWithNoWatchdogOrNoManagerNothingRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // which fails if a goroutine is left
		b := newBench()
		b.watchdog = 0
		for _, m := range []*Manager{b.Manager, nil} {
			m.Watch(func() { t.Error("probed") })
		}
		(*Manager)(nil).Extend(func() string { panic("asked") })
		b.expect(t, "idle", time.Hour, 0, "")
	})
}

func TestATimeoutIsExtendedOnlyForAReason(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const extend = "EXTEND_TIMEOUT_USEC=30000000\nSTATUS=waiting for "
		b := newBench()
		var obstacle atomic.Value
		obstacle.Store("")
		defer b.Extend(func() string { return obstacle.Load().(string) })()
		b.expect(t, "hung", time.Minute, 0, "")
		b.diskBusy.Store(true)
		b.expect(t, "recovering", time.Minute, 30, extend+"the disk")
		time.Sleep(diskPatience)
		b.expect(t, "hung beside a busy disk", time.Minute, 0, "")
		obstacle.Store("a flash")
		b.expect(t, "flashing", time.Minute, 30, extend+"a flash")
	})
}

func TestOnlyADiskCountsAsBusy(t *testing.T) {
	process := fstest.MapFS{"io": {Data: []byte("wchar: 1\nread_bytes: 0\nwrite_bytes: 0\n")}, "task/7/stat": {}}
	busy := diskMeter(process)
	for _, step := range []struct {
		io, stat string
		want     bool
	}{
		{"wchar: 2\nread_bytes: 0\nwrite_bytes: 0\n", "7 (a) D b) S 1 7 7 0 -1 4194304", false},
		{"wchar: 2\nread_bytes: 0\nwrite_bytes: 512\n", "7 (edgeclaw) S 1 7 7 0 -1 4194304", true},
		{"wchar: 2\nread_bytes: 512\nwrite_bytes: 512\n", "7 (edgeclaw) S 1 7 7 0 -1 4194304", true},
		{"wchar: 2\nread_bytes: 512\nwrite_bytes: 512\n", "7 (edgeclaw) D 1 7 7 0 -1 4194304", true},
		{"wchar: 2\nread_bytes: 512\nwrite_bytes: 512\n", "", false},
	} {
		process["io"].Data, process["task/7/stat"].Data = []byte(step.io), []byte(step.stat)
		if got := busy(); got != step.want {
			t.Errorf("%+v gave %v", step, got)
		}
	}
}
