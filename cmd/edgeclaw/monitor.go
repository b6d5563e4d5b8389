package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/remote"
	"github.com/edgeclaw/edgeclaw/internal/tty"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// monitorWait is short because another command may hold the state, and cannot
	// end while a call of ours runs in it.
	monitorWait = 2 * time.Second
	monitorRest = 20 * time.Millisecond
	// A device's line may be metered, so it is asked less often.
	remoteWait, remoteRest = 30 * time.Second, 500 * time.Millisecond
)

// monitor follows a console with serial_read, so it never holds the board.
type monitor struct {
	*cli
	board, lineEnd string
	times          bool
	// open is the time of the line that is on the screen without its end.
	open time.Time
	// held is, for --json, a line whose end is awaited.
	held consoleLine
	// state is the last note about the board's being away.
	state string
}

type consoleLine struct {
	Time    time.Time `json:"time"`
	Text    string    `json:"text"`
	Partial bool      `json:"partial,omitempty"`
}

type consoleOutput struct {
	Board            string
	Lines            []consoleLine
	Cursor, Overflow int64
	Reset            bool
	LeasedTo         string `json:"leased_to"`
}

func (c *cli) monitorCommand() *cobra.Command {
	m := &monitor{cli: c}
	command := &cobra.Command{
		Use: "monitor [BOARD]", Short: "Show what a board prints, and send it the lines that you type", Args: takes(0, 1),
		RunE: func(command *cobra.Command, words []string) error {
			if ends := []string{"lf", "crlf", "cr", "none"}; !slices.Contains(ends, strings.ToLower(m.lineEnd)) {
				return usagef("--line-end cannot be %s", names.Quote(m.lineEnd)).WithHint("%s", names.Suggest(m.lineEnd, ends))
			}
			m.board = strings.Join(words, "")
			return m.run(command.Context())
		},
	}
	command.Flags().BoolVarP(&m.times, "times", "t", false, "put the time before each line")
	command.Flags().StringVar(&m.lineEnd, "line-end", "lf", "the `END` of a typed line: lf, crlf, cr or none")
	return command
}

func (m *monitor) run(ctx context.Context) error {
	var typist sync.WaitGroup
	defer typist.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer m.endLine()
	for cursor := int64(0); ctx.Err() == nil; {
		first, wait, rest := cursor == 0, monitorWait, monitorRest
		if m.device != "" {
			wait, rest = remoteWait, remoteRest
		}
		if first {
			wait = monitorRest // so that typing can begin
		}
		var output consoleOutput
		err := m.query(ctx, "serial_read", arguments{"board": m.board, "cursor": cursor, "wait_seconds": wait.Seconds()}, &output)
		switch {
		case ctx.Err() != nil:
		case err == nil:
			if cursor = output.Cursor; first {
				output.Overflow = 0 // nobody asked for that
				typist.Go(func() { m.sendTyped(ctx) })
			}
			if m.show(output) != nil {
				stop() // its reader has gone, or the exit status will tell
			}
		case first, !mayPass(err):
			return err
		default:
			m.noteState(tools.AsError(err).Message + "; waiting for it")
			rest = time.Second
		}
		_ = clock.Sleep(ctx, rest) // the loop looks at ctx
	}
	return nil
}

// mayPass reports whether a failure is one of a board or daemon that may come back.
func mayPass(err error) bool {
	return slices.Contains([]tools.Code{
		peripherals.PortMissing, peripherals.PortBusy, peripherals.PortDenied, peripherals.LinkFailed, tools.Busy, tools.Unavailable, tools.Cancelled,
		remote.Offline, remote.NoAnswer,
	}, tools.AsError(err).Code)
}

func (m *monitor) sendTyped(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case line, more := <-m.terminal.lines():
			if !more {
				return
			}
			if err := m.send(ctx, "serial_write", arguments{"board": m.board, "text": line, "line_end": m.lineEnd}).Error; err != nil && ctx.Err() == nil {
				m.terminal.note("not sent: " + err.Error())
			}
		}
	}
}

func (m *monitor) show(output consoleOutput) error {
	state := ""
	if output.LeasedTo != "" {
		state = output.Board + " is leased to " + output.LeasedTo + "; waiting for it"
	}
	m.noteState(state)
	m.noteReset(output.Board, output.Reset)
	if output.Overflow > 0 {
		m.endLine()
		m.terminal.note(fmt.Sprintf("%d bytes came too fast to be shown", output.Overflow))
	}
	if m.json {
		return m.showJSON(output.Lines)
	}
	var text strings.Builder
	for _, line := range output.Lines {
		if !m.open.IsZero() && !m.open.Equal(line.Time) {
			text.WriteString("\n")
		}
		if m.times && !m.open.Equal(line.Time) {
			text.WriteString(line.Time.Local().Format("15:04:05.000 "))
		}
		text.WriteString(tty.Printable(line.Text))
		if m.open = line.Time; !line.Partial {
			text.WriteString("\n")
			m.open = time.Time{}
		}
	}
	if text.Len() == 0 {
		return nil
	}
	_, err := fmt.Fprint(&m.out, text.String())
	return err
}

// showJSON joins a line's parts, unless the board has fallen silent or never ends it.
func (m *monitor) showJSON(lines []consoleLine) (err error) {
	const longest = 32 << 10
	for _, line := range lines {
		if !line.Time.Equal(m.held.Time) {
			err = cmp.Or(err, m.flushHeld())
		}
		line.Text = m.held.Text + line.Text
		if m.held = line; !line.Partial || len(line.Text) > longest {
			err = cmp.Or(err, m.flushHeld())
		}
	}
	if len(lines) == 0 {
		return m.flushHeld()
	}
	return err
}

func (m *monitor) flushHeld() error {
	line := m.held
	if m.held = (consoleLine{}); line.Time.IsZero() {
		return nil
	}
	return m.printJSON(line)
}

func (m *monitor) endLine() {
	_ = m.flushHeld() // the exit status tells
	if !m.open.IsZero() {
		fmt.Fprintln(&m.out)
		m.open = time.Time{}
	}
}

func (m *monitor) noteState(state string) {
	if state != m.state {
		m.endLine()
		m.terminal.note(cmp.Or(state, "the board is back"))
		m.state = state
	}
}
