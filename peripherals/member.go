package peripherals

import (
	"context"
	"fmt"
	"regexp"
	"sync/atomic"
	"time"

	"github.com/edgeclaw/edgeclaw/peripherals/internal/console"
	"github.com/edgeclaw/edgeclaw/tools"
)

// member is a peripheral in a [Set].
type member struct {
	Peripheral
	settings Settings
	pins     pinState
	readings consoleState
	inspect  inspectState
	// generation counts the times that its program may have changed: each flash, and
	// each time it was out of our hands. It goes with the turn.
	generation int
	identify   *regexp.Regexp
	console    console.Buffer
	turn       chan struct{} // full while someone has the board
	// opened is what listen last returned. It goes with the turn.
	opened <-chan struct{}
	// stopped is whether its program may be standing still because of us. It goes
	// with the turn.
	stopped    bool
	unanswered int
	// used tells the watcher that a call may have left work in the journal.
	used chan struct{}
	// lease is nil while the board is ours. It changes with the turn.
	lease atomic.Pointer[lease]
}

// take waits for the board's turn. It does not wait for another's lease, but
// fails with [tools.Busy].
func (m *member) take(ctx context.Context) (release func(), err error) {
	if err := m.checkLease(ctx); err != nil {
		return nil, err
	}
	select {
	case m.turn <- struct{}{}:
		return m.admit(ctx)
	default:
	}
	tools.Report(ctx, tools.Progress{Stage: "wait", Note: "another call is using " + m.Name()})
	select {
	case m.turn <- struct{}{}:
		return m.admit(ctx)
	case <-ctx.Done():
		return nil, fmt.Errorf("waiting for %s: %w", m.Name(), ctx.Err())
	}
}

// admit follows getting the turn, since a lease may have begun during the wait.
func (m *member) admit(ctx context.Context) (release func(), err error) {
	if err := m.checkLease(ctx); err != nil {
		<-m.turn
		return nil, err
	}
	if m.lease.Load() == nil {
		return func() { <-m.turn }, nil
	}
	m.generation++
	return func() {
		_ = m.Close() // the lease's holder wants the port back, and learns if it is not free
		<-m.turn
	}, nil
}

// wakeWatcher follows a call that may have restarted the board, or left work.
func (m *member) wakeWatcher() {
	if m.route().Resets {
		m.readings.disturbed.Store(new(time.Now()))
		m.readings.table.Restarted()
	}
	select {
	case m.used <- struct{}{}:
	default:
	}
}

func (m *member) route() Route {
	if target, ok := m.Peripheral.(Programmable); ok {
		return target.Route()
	}
	if plugged, ok := m.Peripheral.(interface{ Present() bool }); ok {
		return Route{Present: plugged.Present()}
	}
	return Route{Present: true}
}

// listen opens the console, if it is not open. The caller has the board's turn.
func (m *member) listen(ctx context.Context) (closed <-chan struct{}, err error) {
	talker, ok := m.Peripheral.(Talker)
	if !ok {
		return nil, tools.Errorf(tools.Unavailable, "%s has no console", m.Name()).WithHint("leave out expect and identify")
	}
	if !m.listening() {
		opened := m.readings.table.Opening()
		defer func() {
			opened()
			m.readings.disturbed.Store(new(time.Now()))
		}()
	}
	m.opened, err = talker.Listen(ctx, &m.console)
	return m.opened, err
}

// listening reports whether the console is open. The caller has the board's turn.
func (m *member) listening() bool {
	select {
	case <-m.opened:
		return false
	default:
		return m.opened != nil
	}
}

// comesAndGoes is false for what is always there, such as the host's own pins.
func (m *member) comesAndGoes() bool {
	_, talks := m.Peripheral.(Talker)
	_, programmable := m.Peripheral.(Programmable)
	return talks || programmable
}
