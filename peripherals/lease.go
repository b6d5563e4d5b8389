package peripherals

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// maxUnattendedHold is for callers whose death we would not notice, and who have
	// nobody to press Ctrl-C.
	maxUnattendedHold = 10 * time.Minute
	maxHold           = 365 * 24 * time.Hour
)

// lease is a time for which a board's port belongs to another program.
type lease struct {
	// id, as a word of a CLI call's key, marks a call of the holder's own.
	id, holder string
	since      time.Time
	ended      chan struct{}
}

type leaseArgs struct {
	boardArgument
	Holder  string  `json:"holder,omitempty" max:"200" jsonschema:"who others are told has the board"`
	Seconds float64 `json:"seconds,omitempty" min:"0.1" max:"31536000" jsonschema:"how long; from the CLI, by default until the call is cancelled"`
}

// leaseGrant is the note of the progress "leased", and the call's result.
type leaseGrant struct {
	Board string `json:"board"`
	ID    string `json:"lease"`
	Port  string `json:"port,omitempty"`
}

func (s *Set) leaseTool() *tools.Tool {
	return tools.New(tools.Spec[leaseArgs]{
		Name: "hardware_lease", Description: "Free a board's port for another program, and keep other calls off the board while this one lasts.",
		Risk: []tools.Class{tools.Actuate}, Timeout: queuedTimeout + maxHold, HideFromModel: true, Available: availableIf[Talker](s, "a port"),
	}, s.leaseOut)
}

// checkHold refuses a time of 0, which is for ever, from all but a person.
func checkHold(ctx context.Context, argument string, span time.Duration) error {
	if who := tools.Caller(ctx); who.Origin == tools.CLI && !who.Model || span > 0 && span <= maxUnattendedHold {
		return nil
	}
	return tools.Errorf(tools.InvalidArgs, "only the command line may hold a board for longer than %v", maxUnattendedHold).
		WithHint("set %s to %v or less", argument, maxUnattendedHold.Seconds())
}

func (s *Set) leaseOut(ctx context.Context, args leaseArgs) (*leaseGrant, error) {
	m, _, err := findAble[Talker](s, args.Board, "port")
	if err := cmp.Or(err, checkHold(ctx, "seconds", seconds(args.Seconds))); err != nil {
		return nil, err
	}
	holder := fmt.Sprintf("%s, by %s", cmp.Or(args.Holder, "a caller"), tools.Caller(ctx).Origin)
	fresh := &lease{id: "lease-" + rand.Text()[:10], holder: holder, ended: make(chan struct{})}
	held, err := s.beginLease(ctx, m, fresh)
	if err != nil {
		return nil, err
	}
	if held == fresh {
		defer m.endLease(held)
	}
	grant := &leaseGrant{Board: m.Name(), ID: held.id, Port: m.consolePort()}
	note, _ := json.Marshal(grant) // it has only text
	tools.Report(ctx, tools.Progress{Stage: "leased", Note: string(note)})
	select {
	case <-ctx.Done(): // the usual way to give a board back
	case <-held.ended:
	case <-time.After(cmp.Or(seconds(args.Seconds), maxHold)):
	}
	return grant, nil
}

// beginLease returns the lease that the caller has already, if there is one.
func (s *Set) beginLease(ctx context.Context, m *member, fresh *lease) (*lease, error) {
	release, err := m.take(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	if held := m.lease.Load(); held != nil {
		return held, nil
	}
	if len(s.history.Driven(m.Name())) > 0 {
		_, _ = m.listen(ctx) // a sketch is told over its console
	}
	if err := cmp.Or(m.mayHoldLong(), s.releasePins(ctx, m)); err != nil {
		return nil, err
	}
	// Another tool may be just what a board needs that we cannot recover.
	_, _ = s.recover(ctx, m), s.restart(ctx, m)
	if err := m.Close(); err != nil {
		return nil, fmt.Errorf("freeing %s's port: %w", m.Name(), err)
	}
	fresh.since = time.Now()
	m.lease.Store(fresh)
	return fresh, nil
}

func (m *member) endLease(held *lease) {
	m.turn <- struct{}{}
	m.generation++
	m.lease.Store(nil)
	<-m.turn
	close(held.ended)
	m.wakeWatcher() // it may not have noticed the lease at all
}

// consolePort is the route's port, unless the peripheral has another for its console.
func (m *member) consolePort() string {
	if wired, ok := m.Peripheral.(interface{ ConsolePort() string }); ok {
		return wired.ConsolePort()
	}
	return m.route().Port
}

func (m *member) checkLease(ctx context.Context) error {
	held, who := m.lease.Load(), tools.Caller(ctx)
	if held == nil || who.Origin == tools.CLI && slices.Contains(strings.Fields(who.Key), held.id) {
		return nil
	}
	return tools.Errorf(tools.Busy, "%s is leased to %s, and has been for %v", m.Name(), held.holder, time.Since(held.since).Round(time.Second)).
		WithHint("try again when that has ended")
}

// awaitLease waits until the board is ours again.
func (m *member) awaitLease(ctx context.Context) error {
	if held := m.lease.Load(); held != nil {
		select {
		case <-held.ended:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}
