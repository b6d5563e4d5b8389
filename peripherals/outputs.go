package peripherals

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/tools"
)

// maxHostTimed is the longest fallback that a call waits for, where the board
// has no timer of its own.
const maxHostTimed = time.Hour

type outputArgs struct {
	pinArgs
	ForMS int `json:"for_ms,omitempty" min:"1" max:"3600000" jsonschema:"then it falls back to its safe level"`
}

type gpioWriteArgs struct {
	outputArgs
	Value int `json:"value" min:"0" max:"1"`
}

type pwmWriteArgs struct {
	outputArgs
	Duty float64 `json:"duty" min:"0" max:"1"`
}

type outputResult struct {
	pinResult
	Value *int     `json:"value,omitempty"`
	Duty  *float64 `json:"duty,omitempty"`
	ForMS int      `json:"for_ms,omitempty"`
	// TimedBy is "board", or "host" when the call itself waited.
	TimedBy string `json:"timed_by,omitempty"`
	Note    string `json:"note,omitempty"`
}

func (s *Set) outputTools() []*tools.Tool {
	actuate := []tools.Class{tools.Actuate}
	return []*tools.Tool{
		tools.New(tools.Spec[gpioWriteArgs]{
			Name: "gpio_write", Description: "Set a digital pin, for good or for a time.", Risk: actuate,
			Timeout: queuedTimeout + maxHostTimed, Available: availableIf[Pinned](s, havePins), Adapt: adaptLevel,
			Needs: func(args gpioWriteArgs) (tools.Needs, error) { return needsPin[Pinned](s, havePins)(args.pinArgs) },
		}, func(ctx context.Context, args gpioWriteArgs) (outputResult, error) {
			m, board, found, err := findPin[Pinned](s, args.pinArgs, havePins)
			if err != nil {
				return outputResult{}, err
			}
			result, err := s.drive(ctx, m, found, args.ForMS, float64(args.Value), func(pin string, fallback Fallback) (bool, error) {
				if fallback.After > 0 && fallback.High == (args.Value == 1) {
					return false, tools.Errorf(tools.InvalidArgs, "%s's safe level is %d already, so for_ms would change nothing", pin, args.Value).
						WithHint("a pin that is safe when high belongs in safe_high, in the board's entry in config.toml")
				}
				return board.WritePin(ctx, pin, args.Value == 1, fallback)
			})
			result.Value = &args.Value
			return result, err
		}),
		tools.New(tools.Spec[pwmWriteArgs]{
			Name: "pwm_write", Description: "Set a pin's PWM duty, from 0 to 1, for good or for a time.", Risk: actuate,
			Timeout: queuedTimeout + maxHostTimed, Available: availableIf[Analog](s, haveAnalog),
			Needs: func(args pwmWriteArgs) (tools.Needs, error) { return needsPin[Analog](s, haveAnalog)(args.pinArgs) },
		}, func(ctx context.Context, args pwmWriteArgs) (outputResult, error) {
			m, board, found, err := findPin[Analog](s, args.pinArgs, haveAnalog)
			if err != nil {
				return outputResult{}, err
			}
			result, err := s.drive(ctx, m, found, args.ForMS, args.Duty, func(pin string, fallback Fallback) (bool, error) {
				return board.WritePWM(ctx, pin, args.Duty, fallback)
			})
			result.Duty = &args.Duty
			return result, err
		}),
	}
}

// adaptLevel takes the words whose level is certain. "on" is not one: many relays
// are on when low.
func adaptLevel(args map[string]any) error {
	if value, known := map[string]int{"high": 1, "true": 1, "low": 0, "false": 0}[strings.ToLower(fmt.Sprint(args["value"]))]; known {
		args["value"] = value
	}
	return nil
}

func (s *Set) drive(
	ctx context.Context, m *member, found pinResult, forMS int, duty float64, write func(pin string, fallback Fallback) (timed bool, err error),
) (result outputResult, err error) {
	result, pin := outputResult{pinResult: found, ForMS: forMS}, found.Pin
	if err := m.mayDrive(pin); err != nil {
		return result, err
	}
	fallback := Fallback{After: time.Duration(forMS) * time.Millisecond, High: slices.Contains(m.pins.safeHigh, pin)}
	var timed bool
	var count int
	var due time.Time
	result.Reset, err = s.withPins(ctx, m, tools.Actuate, func() (err error) {
		wasDriven := slices.Contains(s.history.Driven(m.Name()), pin)
		// A program that has announced itself has a timer, and then the disk is spared.
		program, inspectable := m.Peripheral.(Inspectable)
		if fallback.After > 0 && (!inspectable || !program.Answers()) {
			if err := s.history.SetDriven(m.Name(), pin, true); err != nil {
				return journalFault(err)
			}
		}
		if timed, err = write(pin, fallback); err != nil {
			if refused := !hasCode(err, LinkFailed, NoAnswer, tools.Cancelled, tools.Timeout); refused && !wasDriven {
				_ = s.history.SetDriven(m.Name(), pin, false)
			}
			return err
		}
		m.pins.writes[pin]++
		count, due = m.pins.writes[pin], time.Now().Add(fallback.After)
		if timed {
			m.noteWrite(pin, duty, due)
		} else {
			m.noteWrite(pin, duty, time.Time{})
		}
		if m.pins.waiting[pin] = !timed && fallback.After > 0; !m.pins.waiting[pin] {
			_ = s.history.SetDriven(m.Name(), pin, false) // at worst, it is made safe once more
		}
		return nil
	})
	switch {
	case err != nil:
		m.wakeWatcher() // the write may have got through
	case timed:
		result.TimedBy = "board"
	case fallback.After > 0:
		result.TimedBy = "host"
		err = s.fallBack(ctx, m, pin, count, due)
		if late := time.Since(due); late > time.Second {
			result.Note = fmt.Sprintf("it fell back %v late, because the board was busy or slow", late.Round(100*time.Millisecond))
		}
	case !s.watched.Load():
		result.Note = "with no daemon the level may not last: the next command can restart the board or release the pin"
	}
	return result, err
}

// fallBack makes a pin safe when it is due, or at once if the caller leaves.
func (s *Set) fallBack(ctx context.Context, m *member, pin string, count int, due time.Time) error {
	tools.Report(ctx, tools.Progress{Stage: "hold", Note: pin})
	cut := clock.Sleep(ctx, time.Until(due))
	ctx = context.WithoutCancel(ctx)
	_, err := s.withPins(ctx, m, tools.Actuate, func() error {
		if m.pins.writes[pin] != count {
			return nil
		}
		m.pins.waiting[pin] = false
		return s.makeSafe(ctx, m, pin)
	})
	if err != nil {
		m.turn <- struct{}{}
		m.pins.waiting[pin] = m.pins.waiting[pin] && m.pins.writes[pin] != count // the port may not even have opened
		<-m.turn
		m.wakeWatcher()
		return tools.AsError(fmt.Errorf("%s is still driven: %w", pin, err)).WithHint("the daemon makes it safe as soon as it can")
	}
	if cut != nil {
		return fmt.Errorf("%s was made safe early: %w", pin, cut)
	}
	return nil
}

func (s *Set) makeSafe(ctx context.Context, m *member, pin string) error {
	high := slices.Contains(m.pins.safeHigh, pin)
	if _, err := m.Peripheral.(Pinned).WritePin(ctx, pin, high, Fallback{}); err != nil {
		return err
	}
	m.noteWrite(pin, float64(level(high)), time.Time{})
	return s.history.SetDriven(m.Name(), pin, false)
}

// releasePins makes safe the timed outputs that no call waits for any more, as
// after a crash. The caller has the board's turn.
func (s *Set) releasePins(ctx context.Context, m *member) error {
	if _, pinned := m.Peripheral.(Pinned); !pinned {
		return nil
	}
	var failure error
	for _, pin := range s.history.Driven(m.Name()) {
		if m.pins.waiting[pin] {
			continue
		}
		err := s.makeSafe(ctx, m, pin)
		if err == nil {
			s.options.OnEvent("pin_made_safe", pinResult{Board: m.Name(), Pin: pin})
			continue
		}
		// A sketch that does not answer is not, or no longer, the one that drove it.
		if _, sketch := m.Peripheral.(Inspectable); sketch && hasCode(err, NoAnswer) || hasCode(err, tools.InvalidArgs) {
			_ = s.history.SetDriven(m.Name(), pin, false)
		}
		failure = cmp.Or(failure, fmt.Errorf("%s's %s may still be driven: %w", m.Name(), pin, err))
	}
	return failure
}

// mayHoldLong keeps a call that can have the board for long from making a fallback
// late. The caller has the board's turn.
func (m *member) mayHoldLong() error {
	for pin, waiting := range m.pins.waiting {
		if waiting {
			return tools.Errorf(tools.Busy, "%s's %s is driven for a time, and could not be made safe during this call", m.Name(), pin).
				WithHint("try again when that time is up, or set the pin now")
		}
	}
	return nil
}
