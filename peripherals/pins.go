package peripherals

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

const havePins, haveAnalog = "pins that edgeclaw can reach", "analog pins that edgeclaw can reach"

// helloTime covers a bootloader's wait and a sketch's start.
const helloTime = 3 * time.Second

// pinState is a board's pin settings by printed name, and its fallbacks.
type pinState struct {
	named              map[string]string // by lower-case name
	drivable, safeHigh []string
	// writes counts each pin's writes, so that a later one ends an earlier one's
	// fallback. It goes with the turn.
	writes map[string]int
	// waiting has the pins for whose fallback a call waits.
	waiting map[string]bool
	// answeredAt is one more than the generation in which its program last answered.
	answeredAt int
	panel      panelState
}

func (m *member) setUpPins() (err error) {
	settings := m.settings
	m.pins = pinState{named: map[string]string{}, writes: map[string]int{}, waiting: map[string]bool{}}
	m.pins.panel.levels, m.pins.panel.actions = map[string]notedLevel{}, map[string]notedAction{}
	board, pinned := m.Peripheral.(Pinned)
	if !pinned && len(settings.Pins)+len(settings.Drivable)+len(settings.SafeHigh) > 0 {
		return tools.Errorf(tools.InvalidArgs, "%s has no %s", m.Name(), havePins).WithHint("take out pins, drivable and safe_high")
	}
	for _, name := range slices.Sorted(maps.Keys(settings.Pins)) {
		if _, notAPin := board.Pin(name); notAPin == nil || m.pins.named[strings.ToLower(name)] != "" || names.CheckDevice(name) != nil {
			return tools.Errorf(tools.InvalidArgs, "pins cannot have the name %s", names.Quote(name)).
				WithHint(`write a word that is no pin's name yet, as in pins = { pump = "D7" }`)
		}
		if m.pins.named[strings.ToLower(name)], err = board.Pin(settings.Pins[name]); err != nil {
			return fmt.Errorf("pins: %w", err)
		}
	}
	if m.pins.drivable, err = m.resolvePins(settings.Drivable); err != nil {
		return fmt.Errorf("drivable: %w", err)
	}
	if m.pins.safeHigh, err = m.resolvePins(settings.SafeHigh); err != nil {
		return fmt.Errorf("safe_high: %w", err)
	}
	return nil
}

func (m *member) resolvePins(spellings []string) (pins []string, err error) {
	pins = slices.Clone(spellings)
	for i := 0; i < len(pins) && err == nil; i++ {
		pins[i], err = m.resolvePin(pins[i])
	}
	return pins, err
}

func (m *member) resolvePin(spelling string) (string, error) {
	if pin := m.pins.named[strings.ToLower(strings.TrimSpace(spelling))]; pin != "" {
		return pin, nil
	}
	pin, err := m.Peripheral.(Pinned).Pin(spelling)
	if nearest := names.Nearest(spelling, slices.Sorted(maps.Keys(m.pins.named))); err != nil && nearest != "" {
		return "", tools.AsError(err).WithHint("did you mean %q?", nearest)
	}
	return pin, err
}

// mayDrive holds every spelling of a pin to the config's list.
func (m *member) mayDrive(pin string) error {
	if m.pins.drivable == nil || slices.Contains(m.pins.drivable, pin) {
		return nil
	}
	return tools.Errorf(tools.Denied, "%s's %s may not be driven", m.Name(), pin).WithHint("add it to drivable in the board's entry in config.toml")
}

// withProgram takes the board's turn to talk to its running program. reset is
// whether opening its port for that restarted it, as it does with no daemon. class
// is what the call was judged on.
func (s *Set) withProgram(ctx context.Context, m *member, class tools.Class, use func() error) (reset bool, err error) {
	release, err := m.take(ctx)
	if err != nil {
		return false, err
	}
	defer release()
	if program, inspectable := m.Peripheral.(Inspectable); inspectable {
		// A bootloader that times out is one that opening the port starts.
		reset = !m.listening() && m.route().TimesOut
		if who := tools.Caller(ctx); reset && class == tools.Read && !s.watched.Load() && (who.Model || !who.Origin.Local()) {
			return false, tools.Errorf(tools.Unavailable, "opening %s's port would restart it, which a read may not do", m.Name()).
				WithHint("start the daemon with `edgeclaw run`: it keeps the port open")
		}
		if _, err := m.listen(ctx); err != nil {
			return false, err
		}
		if class == tools.Read {
			err = m.mayAsk(ctx, program)
		}
	}
	if err == nil {
		err = use()
	}
	if err == nil {
		m.pins.answeredAt = m.generation + 1
	} else if reset {
		err = fmt.Errorf("%w (opening the port restarted the board)", err)
	}
	return reset, err
}

// mayAsk keeps a read from typing into a sketch that is not known to speak the
// protocol, since any letter may be one of its commands. Only the host's own user
// may try it, and only where the config shows no other firmware.
func (m *member) mayAsk(ctx context.Context, program Inspectable) error {
	who, settings := tools.Caller(ctx), m.settings
	mayTry := who.Origin.Local() && !who.Model && len(settings.Commands)+len(settings.Values) == 0
	if mayTry || settings.Resident || m.pins.answeredAt == m.generation+1 {
		return nil
	}
	// Our firmware announces itself as it starts, which may be now.
	if err := m.awaitOutput(ctx, helloTime, program.Answers); err != nil || program.Answers() {
		return err
	}
	return tools.Errorf(NoAnswer, "%s has not announced the resident firmware, and a request might be a command to its own program, so none was sent", m.Name()).
		WithHint("flash it with `edgeclaw peripheral flash --resident`, or add the library to its sketch; if it does speak the protocol, set resident = true in its entry in config.toml")
}

// withPins is withProgram for the pin tools. Over a debug link they halt the core
// for a moment, which the next daemon must know of if this one dies then.
func (s *Set) withPins(ctx context.Context, m *member, class tools.Class, use func() error) (reset bool, err error) {
	return s.withProgram(ctx, m, class, func() error {
		_, halts := m.Peripheral.(Debuggable)
		if halts = halts && !m.route().Resets; halts {
			_ = s.history.SetStopped(m.Name(), true) // a full disk must not keep a pump from stopping
		}
		err := use()
		if halts && hasCode(err, LinkFailed, NoAnswer) {
			m.stopped = true
			m.wakeWatcher()
		}
		return err
	})
}

type pinArgs struct {
	boardArgument
	Pin string `json:"pin" max:"64" jsonschema:"such as D13, A0, PA5, GPIO17, or a name from the config"`
}

type pinResult struct {
	Board string `json:"board"`
	Pin   string `json:"pin"`
	Reset bool   `json:"reset,omitempty"`
}

func findPin[T Pinned](s *Set, args pinArgs, lack string) (m *member, board T, result pinResult, err error) {
	if m, board, err = findAble[T](s, args.Board, lack); err == nil {
		result.Board = m.Name()
		result.Pin, err = m.resolvePin(args.Pin)
	}
	return m, board, result, err
}

func (s *Set) pinTools() []*tools.Tool {
	read := []tools.Class{tools.Read}
	return append(s.outputTools(),
		tools.New(tools.Spec[pinArgs]{
			Name: "gpio_read", Description: "Read a digital pin.", Risk: read, Timeout: queuedTimeout, Available: availableIf[Pinned](s, havePins),
			Needs: needsPin[Pinned](s, havePins),
		}, s.readPin),
		tools.New(tools.Spec[pinArgs]{
			Name: "analog_read", Description: "Read an analog pin.", Risk: read, Timeout: queuedTimeout, Available: availableIf[Analog](s, haveAnalog),
			Needs: needsPin[Analog](s, haveAnalog),
		}, s.readAnalog),
		tools.New(tools.Spec[boardArgument]{
			Name: "hardware_capabilities", Description: "List a board's pins, and their names.", Risk: read, Timeout: queuedTimeout,
			Available: availableIf[Pinned](s, havePins),
		}, s.capabilities),
	)
}

// needsPin finds a mistyped pin before a job is stored, and not when it runs.
func needsPin[T Pinned](s *Set, lack string) func(pinArgs) (tools.Needs, error) {
	return func(args pinArgs) (tools.Needs, error) {
		_, _, _, err := findPin[T](s, args, lack)
		return tools.Needs{}, err
	}
}

type levelResult struct {
	pinResult
	Value int `json:"value"`
}

func level(high bool) int {
	if high {
		return 1
	}
	return 0
}

func (s *Set) readPin(ctx context.Context, args pinArgs) (result levelResult, err error) {
	m, board, found, err := findPin[Pinned](s, args, havePins)
	if result.pinResult = found; err != nil {
		return result, err
	}
	result.Reset, err = s.withPins(ctx, m, tools.Read, func() error {
		high, err := board.ReadPin(ctx, found.Pin)
		if result.Value = level(high); err == nil {
			m.noteRead(found.Pin, result.Value, false)
		}
		return err
	})
	return result, err
}

type analogResult struct {
	levelResult
	// Full is the value at the reference voltage.
	Full int `json:"full_scale"`
}

func (s *Set) readAnalog(ctx context.Context, args pinArgs) (result analogResult, err error) {
	m, board, found, err := findPin[Analog](s, args, haveAnalog)
	if result.pinResult = found; err != nil {
		return result, err
	}
	result.Reset, err = s.withPins(ctx, m, tools.Read, func() (err error) {
		if result.Value, result.Full, err = board.ReadAnalog(ctx, found.Pin); err == nil {
			m.noteRead(found.Pin, result.Value, true)
		}
		return err
	})
	return result, err
}

type capabilitiesResult struct {
	Board string `json:"board"`
	Capabilities
	Names    map[string]string `json:"names,omitempty"`
	Drivable *[]string         `json:"drivable,omitempty"`
	Reset    bool              `json:"reset,omitempty"`
}

func (s *Set) capabilities(ctx context.Context, args boardArgument) (result capabilitiesResult, err error) {
	m, board, err := findAble[Pinned](s, args.Board, havePins)
	if err != nil {
		return result, err
	}
	if result.Board, result.Names = m.Name(), m.pins.named; m.pins.drivable != nil {
		result.Drivable = &m.pins.drivable
	}
	result.Reset, err = s.withPins(ctx, m, tools.Read, func() (err error) {
		result.Capabilities, err = board.Capabilities(ctx)
		return err
	})
	return result, err
}
