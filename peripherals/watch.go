package peripherals

import (
	"cmp"
	"context"
	"strings"
	"sync"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// lookPeriod is well inside the 8 s for which a Leonardo's bootloader shows.
	lookPeriod = 2 * time.Second
	maxBackOff = time.Minute
)

// Watch looks after the peripherals until ctx ends. It holds their consoles open,
// announces unplugging and plugging in, and finishes or undoes an interrupted
// flash as soon as its board is in reach. Add the peripherals first.
func (s *Set) Watch(ctx context.Context) {
	s.watched.Store(true)
	defer s.watched.Store(false)
	for _, name := range s.history.Unfinished() {
		if m, err := s.find(name); err != nil || !strings.EqualFold(m.Name(), name) {
			s.options.Logger.Warn("a board that is no longer in the config has an unfinished flash; give it this name again to recover it", "board", name)
			s.options.OnEvent("flash_orphaned", presenceEvent{Board: name})
		}
	}
	var watchers sync.WaitGroup
	for _, m := range s.snapshot() {
		watchers.Go(func() { s.watch(ctx, m) })
		watchers.Go(func() { s.watchReadings(ctx, m) })
	}
	watchers.Wait()
}

type presenceEvent struct {
	Board string `json:"board"`
	Port  string `json:"port,omitempty"`
}

func (s *Set) watch(ctx context.Context, m *member) {
	was := m.route()
	var complaint string
	var retry time.Time
	for backOff := lookPeriod; ; {
		// Only with the board's turn, since a flash can take its port away for a while.
		release, err := m.take(ctx)
		if err != nil {
			if m.awaitLease(ctx) != nil {
				return
			}
			retry, backOff = time.Time{}, lookPeriod
			continue
		}
		route := m.route()
		if route.Present != was.Present {
			name := map[bool]string{true: "board_plugged", false: "board_unplugged"}[route.Present]
			s.options.OnEvent(name, presenceEvent{m.Name(), cmp.Or(route.Port, was.Port)})
			retry, backOff, complaint = time.Time{}, lookPeriod, ""
			if m.generation++; route.Present {
				s.reconsider(ctx, m)
			}
		}
		was = route
		var closed <-chan struct{}
		if route.Present && !time.Now().Before(retry) {
			if closed, err = s.attend(ctx, m); err == nil {
				backOff, complaint = lookPeriod, ""
			} else if retry, backOff = time.Now().Add(backOff), min(2*backOff, maxBackOff); err.Error() != complaint && ctx.Err() == nil {
				complaint = err.Error()
				s.options.Logger.Warn(complaint, "board", m.Name(), "hint", tools.AsError(err).Hint)
			}
		}
		release()
		// An open console tells when its board goes, so an idle host need not wake.
		var look <-chan time.Time
		if closed == nil && (complaint != "" || m.comesAndGoes()) {
			look = time.After(lookPeriod)
		}
		select {
		case <-ctx.Done():
			return
		case <-look:
		case <-m.used:
		case <-closed:
			_ = clock.Sleep(ctx, 100*time.Millisecond) // for the port's name to go too
		}
	}
}

// attend returns a channel that is closed with the board's console, or nil if it
// has none.
func (s *Set) attend(ctx context.Context, m *member) (closed <-chan struct{}, err error) {
	if err := s.recover(ctx, m); err != nil {
		return nil, err
	}
	if err := s.restart(ctx, m); err != nil {
		return nil, err
	}
	if closed, err = m.listen(ctx); hasCode(err, tools.Unavailable) {
		err = nil
	}
	if err := cmp.Or(s.releasePins(ctx, m), err); err != nil {
		return nil, err
	}
	return closed, nil
}
