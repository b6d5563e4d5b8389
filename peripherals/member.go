package peripherals

import (
	"context"
	"fmt"
	"regexp"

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
	stopped bool
	// used tells the watcher that a call may have left work in the journal.
	used chan struct{}
}

// take waits for the board's turn.
func (m *member) take(ctx context.Context) (release func(), err error) {
	release = func() { <-m.turn }
	select {
	case m.turn <- struct{}{}:
		return release, nil
	default:
	}
	tools.Report(ctx, tools.Progress{Stage: "wait", Note: "another call is using " + m.Name()})
	select {
	case m.turn <- struct{}{}:
		return release, nil
	case <-ctx.Done():
		return nil, fmt.Errorf("waiting for %s: %w", m.Name(), ctx.Err())
	}
}

func (m *member) wakeWatcher() {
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
	if talker, ok := m.Peripheral.(Talker); ok {
		m.opened, err = talker.Listen(ctx, &m.console)
		return m.opened, err
	}
	return nil, tools.Errorf(tools.Unavailable, "%s has no console", m.Name()).WithHint("leave out expect and identify")
}
