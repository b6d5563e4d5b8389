package peripherals

import (
	"bytes"
	"context"
	"encoding/hex"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/peripherals/internal/console"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	maxSend = 4096
	// bootTime outlasts each Arduino bootloader's wait for a programmer.
	bootTime = 2500 * time.Millisecond
)

type serialWriteArgs struct {
	boardArgument
	Text        string  `json:"text,omitempty" jsonschema:"sent as it is"`
	Hex         string  `json:"hex,omitempty" jsonschema:"or bytes, such as 01 ff; an answer then comes as hex too"`
	LineEnd     string  `json:"line_end,omitempty" enum:"none,lf,cr,crlf" default:"none"`
	Until       string  `json:"until,omitempty" max:"512" jsonschema:"a regular expression for the answer to wait for"`
	WaitSeconds float64 `json:"wait_seconds,omitempty" min:"0" max:"60" jsonschema:"for until (default 10), or else to collect an answer"`
}

// serialSent's cursor is where the answer starts, or ends if that is included.
type serialSent struct {
	Board string `json:"board"`
	Bytes int    `json:"bytes"`
	printed
	Reset bool `json:"reset,omitempty"`
}

func (s *Set) serialWriteTool() *tools.Tool {
	return tools.New(tools.Spec[serialWriteArgs]{
		Name: "serial_write", Description: "Send text or bytes to a board's program, and wait for an answer if asked.",
		Risk: []tools.Class{tools.Actuate}, Timeout: queuedTimeout, Available: availableIf[Sender](s, "a "+haveConsole),
		Needs: func(args serialWriteArgs) (tools.Needs, error) {
			_, err := args.data()
			if err == nil {
				_, err = compilePattern("until", args.Until)
			}
			return tools.Needs{}, err
		},
	}, s.serialWrite)
}

func (args serialWriteArgs) data() ([]byte, error) {
	var digits strings.Builder
	for _, word := range strings.FieldsFunc(strings.ToLower(args.Hex), func(r rune) bool { return strings.ContainsRune(" \t\r\n,:", r) }) {
		// "1 2" is not the byte 0x12.
		if word = strings.TrimPrefix(word, "0x"); len(word)%2 == 1 {
			word = "?"
		}
		digits.WriteString(word)
	}
	data, err := hex.DecodeString(digits.String())
	data = append(data, args.Text+map[string]string{"lf": "\n", "cr": "\r", "crlf": "\r\n"}[args.LineEnd]...)
	switch {
	case args.Text != "" && args.Hex != "", err == nil && len(data) == 0:
		return nil, tools.Errorf(tools.InvalidArgs, "serial_write takes either text or hex").WithHint(`give one, as in text="status" line_end=lf`)
	case err != nil:
		return nil, tools.Errorf(tools.InvalidArgs, "hex must have two hexadecimal digits for each byte").WithHint(`write it as "01 03 ff"`)
	case len(data) > maxSend:
		return nil, tools.Errorf(tools.TooLarge, "that is %d bytes, and the limit is %d", len(data), maxSend).WithHint("send it in parts")
	}
	return data, nil
}

func (s *Set) serialWrite(ctx context.Context, args serialWriteArgs) (*serialSent, error) {
	m, _, err := findAble[Sender](s, args.Board, haveConsole)
	if err != nil {
		return nil, err
	}
	// Needs has checked both.
	data, _ := args.data()
	if _, resident := m.Peripheral.(Inspectable); resident && m.pins.drivable != nil && bytes.ContainsRune(data, '{') {
		return nil, tools.Errorf(tools.Denied, "a { could start a request to %s's resident firmware, past drivable", m.Name()).
			WithHint("use the pin tools, or put this text among the board's commands in config.toml")
	}
	pattern, _ := compilePattern("until", args.Until)
	patience := seconds(args.WaitSeconds)
	if pattern != nil && patience == 0 {
		patience = defaultConsoleWait
	}
	if patience == 0 {
		return s.send(ctx, m, data, nil)
	}
	return s.send(ctx, m, data, func(sent *serialSent, from console.Cursor) error {
		answer := m.console.WatchFrom(from, pattern)
		defer answer.Stop()
		if err := m.awaitOutput(ctx, patience, answer.Matched); err != nil {
			return err
		}
		matched := pattern == nil || answer.Matched()
		if sent.printed = m.printedSince(from, args.Hex != ""); !matched {
			failure := m.notPrinted(args.Until, patience, answer).WithDetails(sent)
			failure.Message = "it was sent, but " + failure.Message
			return failure
		}
		return nil
	})
}

// send writes to the running program. collect, unless nil, runs within the same
// turn, so that one caller does not get the answer to another.
func (s *Set) send(ctx context.Context, m *member, data []byte, collect func(*serialSent, console.Cursor) error) (*serialSent, error) {
	release, err := m.take(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	if err := m.mayHoldLong(); err != nil && collect != nil {
		return nil, err
	}
	// A board that is half flashed, or left stopped, has only its bootloader to listen.
	if err := s.recover(ctx, m); err != nil {
		return nil, err
	}
	if err := s.restart(ctx, m); err != nil && m.route().Resets {
		return nil, err
	}
	sent := &serialSent{Board: m.Name(), Bytes: len(data)}
	if sent.Reset, err = m.openConsole(ctx); err != nil {
		return nil, err
	}
	if err := m.awaitProgram(ctx); err != nil {
		return nil, err
	}
	from, _ := m.console.End()
	sent.Cursor = from + m.readings.origin
	if err := m.Peripheral.(Sender).Send(ctx, data); err != nil || collect == nil {
		return sent, err
	}
	return sent, collect(sent, from)
}

// awaitProgram waits out a bootloader, which would take text for its own commands.
// Output shows that it has gone, unless that may be from before the reset.
func (m *member) awaitProgram(ctx context.Context) error {
	disturbed := m.readings.disturbed.Load()
	if disturbed == nil || !m.route().TimesOut {
		return nil
	}
	return m.awaitOutput(ctx, time.Until(disturbed.Add(bootTime)), func() bool {
		_, written := m.console.End()
		return written.Sub(*disturbed) > console.LineSilence
	})
}
