package peripherals

import (
	"cmp"
	"context"
	"encoding/hex"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/console"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	haveConsole                        = "console"
	defaultConsoleWait, maxConsoleWait = 10 * time.Second, 10 * time.Minute
	// glancePeriod bounds how often a wait looks at the output, however fast that comes.
	glancePeriod = 20 * time.Millisecond
)

type serialReadArgs struct {
	boardArgument
	Cursor      int64   `json:"cursor,omitempty" min:"0" jsonschema:"from the last result, for only what came since"`
	Until       string  `json:"until,omitempty" max:"512" jsonschema:"a regular expression to wait for, from the cursor or else from now"`
	WaitSeconds float64 `json:"wait_seconds,omitempty" min:"0" max:"600" jsonschema:"for until (default 10), or else for any output"`
	Hex         bool    `json:"hex,omitempty" jsonschema:"give bytes, not lines"`
}

// printed is a stretch of a console's output.
type printed struct {
	Lines  []console.Line `json:"lines,omitzero"`
	Hex    *string        `json:"hex,omitempty"`
	Cursor int64          `json:"cursor"`
	// Overflow counts the bytes after the given cursor that are no longer kept.
	Overflow int64 `json:"overflow,omitempty"`
}

type serialOutput struct {
	Board string `json:"board"`
	printed
	// OldCursor says that the cursor is from before edgeclaw restarted, so that the
	// output is all that is kept, and some before it may be missing.
	OldCursor bool   `json:"old_cursor,omitempty"`
	Reset     bool   `json:"reset,omitempty"`
	LeasedTo  string `json:"leased_to,omitempty"`
}

func (s *Set) serialReadTool() *tools.Tool {
	return tools.New(tools.Spec[serialReadArgs]{
		Name: "serial_read", Description: "Show what a board printed lately, or wait until it prints something.",
		Risk: []tools.Class{tools.Read}, Timeout: queuedTimeout + maxConsoleWait, Available: availableIf[Talker](s, "a "+haveConsole),
		Needs: func(args serialReadArgs) (tools.Needs, error) {
			_, err := compilePattern("until", args.Until)
			return tools.Needs{}, err
		},
	}, s.serialRead)
}

func (s *Set) serialRead(ctx context.Context, args serialReadArgs) (*serialOutput, error) {
	m, _, err := findAble[Talker](s, args.Board, haveConsole)
	if err != nil {
		return nil, err
	}
	output, patience := &serialOutput{Board: m.Name()}, seconds(args.WaitSeconds)
	end, _ := m.console.End()
	from := args.Cursor - m.readings.origin
	if from < 0 || from > end {
		from, output.OldCursor = 0, args.Cursor != 0
	}
	var until *console.Watch
	switch lease := m.lease.Load(); {
	case args.Until != "":
		if args.Cursor == 0 {
			from = end
		}
		pattern, _ := compilePattern("until", args.Until) // Needs has checked it
		until, patience = m.console.WatchFrom(from, pattern), cmp.Or(patience, defaultConsoleWait)
		defer until.Stop()
		output.Reset, err = s.overhear(ctx, m, patience, until.Matched)
	case lease != nil && m.checkLease(ctx) == nil:
		err = tools.Errorf(tools.Busy, "%s's port is kept free for the command that has leased it", m.Name()).WithHint("give until, or read $EDGECLAW_PORT")
	case lease != nil:
		// Someone who follows the output sits out a lease.
		output.LeasedTo, err = lease.holder, m.awaitOutput(ctx, patience, func() bool { return m.lease.Load() != lease })
	case patience > 0:
		output.Reset, err = s.overhear(ctx, m, patience, func() bool { end, _ := m.console.End(); return end > from })
	case !s.watched.Load():
		err = tools.Errorf(tools.Unavailable, "only the daemon keeps a board's output").
			WithHint("start it with `edgeclaw run`, or give until, or use `edgeclaw peripheral monitor`")
	}
	if err != nil {
		return nil, err
	}
	matched := until == nil || until.Matched()
	if output.printed = m.printedSince(from, args.Hex); !matched {
		return nil, m.notPrinted(args.Until, patience, until).WithDetails(output)
	}
	return output, nil
}

func (m *member) notPrinted(pattern string, patience time.Duration, heard *console.Watch) *tools.Error {
	return tools.Errorf(tools.Timeout, "%s did not print %s within %v", m.Name(), names.Quote(pattern), patience).
		WithHint("%s", describeOutput(heard.Text()))
}

func (m *member) printedSince(from console.Cursor, asHex bool) (output printed) {
	if asHex {
		var data []byte
		data, output.Cursor, output.Overflow = m.console.BytesSince(from)
		output.Hex = new(hex.EncodeToString(data))
	} else {
		output.Lines, output.Cursor, output.Overflow = m.console.Since(from)
	}
	output.Cursor += m.readings.origin
	return output
}

// overhear waits until done, or until patience has passed, and leaves the board to
// other calls meanwhile. With no daemon it opens the port, which may reset the board.
func (s *Set) overhear(ctx context.Context, m *member, patience time.Duration, done func() bool) (reset bool, err error) {
	if m.lease.Load() != nil {
		// The port closes again with the turn.
		release, err := m.take(ctx)
		if err != nil {
			return false, err
		}
		defer release()
		if reset, err = m.openConsole(ctx); err != nil {
			return false, err
		}
		return reset, m.awaitOutput(ctx, patience, done)
	}
	if reset, err = m.openIfIdle(ctx); err != nil && !done() {
		return false, err
	}
	err = m.awaitOutput(ctx, patience, func() bool {
		if !s.watched.Load() {
			again, _ := m.openIfIdle(ctx) // a flash or a lease can take the port away for a while
			reset = reset || again
		}
		return done()
	})
	return reset, err
}

func (m *member) openIfIdle(ctx context.Context) (reset bool, err error) {
	select {
	case m.turn <- struct{}{}:
		defer func() { <-m.turn }()
		if m.lease.Load() == nil {
			return m.openConsole(ctx)
		}
	default:
	}
	return false, nil
}

// openConsole is listen for a caller who must know whether it restarted the board.
func (m *member) openConsole(ctx context.Context) (reset bool, err error) {
	open := m.listening()
	_, err = m.listen(ctx)
	// A bootloader that times out is one that opening the port starts.
	return err == nil && !open && m.route().TimesOut, err
}

// awaitOutput fails only when ctx ends.
func (m *member) awaitOutput(ctx context.Context, patience time.Duration, done func() bool) error {
	for deadline := time.Now().Add(patience); ctx.Err() == nil; {
		grown := m.console.Grown()
		if done() || !time.Now().Before(deadline) {
			return nil
		}
		select {
		case <-grown:
			_ = clock.Sleep(ctx, glancePeriod)
		case <-time.After(min(time.Until(deadline), console.LineSilence)):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}
