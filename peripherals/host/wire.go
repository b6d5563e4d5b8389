package host

import (
	"fmt"
	"strings"

	"periph.io/x/conn/v3/gpio"

	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/tools"
)

// Role is what a GPIO is wired to on a board.
type Role string

// Boot0 and Power are active when high. Reset is open-drain: it is driven low and
// then released, never driven high. Inverted, as through a transistor, each is
// driven to both levels.
const (
	Reset Role = "reset"
	Boot0 Role = "boot0"
	Power Role = "power"
)

type wire struct {
	machine  *Machine
	board    string
	role     Role
	pin      string
	inverted bool
}

// Wire keeps a pin, such as "GPIO17" or inverted "!GPIO17", for one board. The pin
// is left as it is until the first Set, which takes it straight to its level.
func (m *Machine) Wire(board string, role Role, spelling string) (peripherals.Wire, error) {
	spelling, inverted := strings.CutPrefix(strings.TrimSpace(spelling), "!")
	pin, err := parsePin(spelling)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", role, err)
	}
	m.gpio.Lock()
	defer m.gpio.Unlock()
	w := &wire{machine: m, board: board, role: role, pin: pin, inverted: inverted}
	for _, other := range m.gpio.wires {
		if other.pin == pin {
			return nil, w.clash(other)
		}
	}
	m.gpio.wires = append(m.gpio.wires, w)
	return w, nil
}

func (w *wire) String() string { return fmt.Sprintf("%s's %s line", w.board, w.role) }

func (w *wire) clash(other *wire) error {
	return tools.Errorf(tools.InvalidArgs, "%s cannot be %s, which is %s", w.role, w.pin, other).WithHint("give each line a GPIO of its own")
}

// wireOn finds the first wire on a line, under any of its names.
func (m *Machine) wireOn(line *gpioLine, index map[string]*gpioLine) *wire {
	for _, w := range m.gpio.wires {
		if index[w.pin] == line {
			return w
		}
	}
	return nil
}

func (w *wire) Set(active bool) error {
	if err := w.set(active); err != nil {
		return fmt.Errorf("%s: %w", w, err)
	}
	return nil
}

func (w *wire) set(active bool) error {
	m := w.machine
	m.gpio.Lock()
	defer m.gpio.Unlock()
	line, index, err := m.lookUp(w.pin)
	if err != nil {
		return err
	}
	if owner := m.wireOn(line, index); owner != w {
		return w.clash(owner)
	}
	return m.hold(line, w.mode(active))
}

func (w *wire) mode(active bool) lineMode {
	switch {
	case w.role == Reset && w.inverted:
		return driven(gpio.Level(active))
	case w.role == Reset && active:
		return drivenLow
	case w.role == Reset:
		return released
	}
	return driven(gpio.Level(active != w.inverted))
}
