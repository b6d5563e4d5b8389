package systemd

import (
	"fmt"
	"sync"
	"time"
)

const (
	pingsPerPeriod = 4
	// diskPatience is how long a busy disk excuses a daemon that does not answer. It
	// outlasts the longest copy of the state, and still ends a wedge that other I/O masks.
	diskPatience = 35 * time.Minute

	extendEvery, extendBy = 2 * time.Second, 30 * time.Second
)

// Watch pings the manager's watchdog, if it has one, for as long as probe keeps
// returning. While probe hangs, only work on the disk counts as life: a restart
// would not make a slow card faster.
func (m *Manager) Watch(probe func()) (stop func()) {
	if m == nil || m.watchdog == 0 {
		return func() {}
	}
	diskBusy, probing := m.newMeter(), make(chan struct{}, 1)
	var asked time.Time
	silent := false
	return every(max(m.watchdog/pingsPerPeriod, time.Millisecond), func() {
		select {
		case probing <- struct{}{}:
			asked, silent = time.Now(), false
			go func() {
				probe()
				m.send("WATCHDOG=1")
				<-probing
			}()
		default:
			if waited := time.Since(asked); waited < diskPatience && diskBusy() {
				m.send("WATCHDOG=1")
			} else if !silent {
				silent = true
				m.logger.Error("the daemon does not answer, so its watchdog gets no ping", "for", waited.Round(time.Second))
			}
		}
	})
}

// Extend keeps a start, reload or stop from timing out while the disk works for
// this process, or obstacle names something else that is worth waiting for.
func (m *Manager) Extend(obstacle func() string) (stop func()) {
	if m == nil {
		return func() {}
	}
	diskBusy, began := m.newMeter(), time.Now()
	return every(extendEvery, func() {
		what := obstacle()
		if what == "" && time.Since(began) < diskPatience && diskBusy() {
			what = "the disk"
		}
		if what != "" {
			m.send(fmt.Sprint("EXTEND_TIMEOUT_USEC=", extendBy.Microseconds()), statusLine("waiting for "+what))
		}
	})
}

// every calls do until stop, which waits for a call under way and may be repeated.
func every(period time.Duration, do func()) (stop func()) {
	stopped := make(chan struct{})
	var worker sync.WaitGroup
	worker.Go(func() {
		ticks := time.NewTicker(period)
		defer ticks.Stop()
		for {
			select {
			case <-ticks.C:
				do()
			case <-stopped:
				return
			}
		}
	})
	return sync.OnceFunc(func() {
		close(stopped)
		worker.Wait()
	})
}
