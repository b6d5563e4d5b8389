package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"periph.io/x/conn/v3/gpio"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/tools"
)

type gpioState struct {
	sync.Mutex
	wires []*wire
	held  map[lineID]*heldLine
}

type lineID struct {
	chip   string // the kernel's name for it, which lasts until a reboot
	offset int
}

// gpioLine is what the kernel says of a line.
type gpioLine struct {
	lineID
	device, label, name string
	// pin is its one printed name, or "" if nothing tells it from another.
	pin          string
	consumer     string
	used, output bool
}

type heldLine struct {
	file *os.File
	mode lineMode
	// followers is nil unless the line is held for its edges.
	followers *followers
}

type lineMode int

const (
	asItIs lineMode = iota
	drivenLow
	drivenHigh
	// released is an input with a pull-up. A Pi's usual pull-down would hold an
	// STM32's NRST half way.
	released
)

func driven(level gpio.Level) lineMode {
	if level == gpio.High {
		return drivenHigh
	}
	return drivenLow
}

// lookUp asks the kernel each time, since an expander can come and go.
func (m *Machine) lookUp(pin string) (*gpioLine, map[string]*gpioLine, error) {
	lines, trouble := m.listLines()
	index := indexLines(lines)
	line, known := index[pin]
	switch {
	case line != nil:
		return line, index, nil
	case known:
		return nil, nil, tools.Errorf(tools.InvalidArgs, "%s fits several of this host's lines", pin).WithHint("`gpioinfo` lists them; name it as LABEL:OFFSET")
	case trouble != nil:
		return nil, nil, trouble
	}
	return nil, nil, tools.Errorf(tools.InvalidArgs, "this host has no pin %s", pin).WithHint("hardware_capabilities or `gpioinfo` lists its pins")
}

// hold claims a line, or changes one that we have, in a single step.
func (m *Machine) hold(line *gpioLine, mode lineMode) error {
	if held := m.gpio.held[line.lineID]; held != nil {
		if mode == asItIs || mode == held.mode {
			return nil
		}
		if held.followers != nil {
			return tools.Errorf(peripherals.PortBusy, "%s is an input that a watch follows", line.pin).WithHint("watch_list shows which; remove it first")
		}
		if err := m.reconfigure(held.file, mode); err != nil {
			return lineFault(line, err)
		}
		held.mode = mode
		return nil
	}
	if line.used {
		return line.busy()
	}
	file, err := m.request(line, mode)
	if err != nil {
		return lineFault(line, err)
	}
	m.keep(line, &heldLine{file: file, mode: mode})
	return nil
}

func (m *Machine) keep(line *gpioLine, held *heldLine) {
	if m.gpio.held == nil {
		m.gpio.held = map[lineID]*heldLine{}
	}
	m.gpio.held[line.lineID] = held
}

func (l *gpioLine) busy() error {
	return tools.Errorf(peripherals.PortBusy, "%s is in use by %s", l.pin, l.user()).
		WithHint("stop that program, or switch off the overlay that has the pin")
}

func (l *gpioLine) user() string {
	if l.consumer == "" {
		return "the kernel"
	}
	return fmt.Sprintf("%q", l.consumer)
}

func (m *Machine) letGo(id lineID) error {
	held := m.gpio.held[id]
	delete(m.gpio.held, id)
	err := held.file.Close()
	if held.followers != nil {
		<-held.followers.ended
	}
	return err
}

func lineFault(line *gpioLine, err error) error {
	return tools.Errorf(peripherals.LinkFailed, "the kernel refused %s: %v", line.pin, err).WithHint("`gpioinfo` and `dmesg` may say why")
}

// Close lets go of every line. The kernel decides whether an output keeps its level.
func (m *Machine) Close() (err error) {
	m.gpio.Lock()
	defer m.gpio.Unlock()
	for id := range m.gpio.held {
		err = errors.Join(err, m.letGo(id))
	}
	return err
}

// header is the machine's GPIO as a peripheral.
type header struct {
	machine *Machine
	name    string
}

func (h header) Name() string { return h.name }

func (header) Board() boards.Board { return boards.Board{ID: "host", Name: "this computer"} }

// Close leaves the lines to the machine, since other boards' wires are among them.
func (header) Close() error { return nil }

func (header) Pin(spelling string) (string, error) { return parsePin(spelling) }

func (h header) Capabilities(context.Context) (peripherals.Capabilities, error) {
	lines, trouble := h.machine.listLines()
	if len(lines) == 0 {
		return peripherals.Capabilities{}, trouble
	}
	indexLines(lines)
	isPi := slices.ContainsFunc(lines, (*gpioLine).onPiHeader)
	capabilities := peripherals.Capabilities{GPIO: []string{}}
	for _, line := range lines {
		if line.pin != "" && (line.onPiHeader() || !isPi) {
			capabilities.GPIO = append(capabilities.GPIO, line.pin)
		}
	}
	return capabilities, nil
}

func (h header) ReadPin(_ context.Context, pin string) (bool, error) {
	m := h.machine
	m.gpio.Lock()
	defer m.gpio.Unlock()
	line, _, err := m.lookUp(pin)
	if err != nil {
		return false, err
	}
	ours := m.gpio.held[line.lineID] != nil
	if err := m.hold(line, asItIs); err != nil {
		return false, err
	}
	// An input goes back to other programs. Some kernels make an input of an output
	// that is let go, so that is kept.
	if !ours && !line.output {
		defer m.letGo(line.lineID) //nolint:errcheck // it was only read
	}
	level, err := m.level(m.gpio.held[line.lineID].file)
	if err != nil {
		return false, lineFault(line, err)
	}
	return level == gpio.High, nil
}

func (h header) WritePin(_ context.Context, pin string, high bool, _ peripherals.Fallback) (timed bool, err error) {
	m := h.machine
	m.gpio.Lock()
	defer m.gpio.Unlock()
	line, index, err := m.lookUp(pin)
	if err != nil {
		return false, err
	}
	if owner := m.wireOn(line, index); owner != nil {
		return false, tools.Errorf(tools.Denied, "%s is %s", pin, owner).WithHint("hardware_reset and hardware_power use a board's lines, in their turn")
	}
	// A second name would have a safe level and a fallback of its own.
	if line.pin != pin {
		return false, tools.Errorf(tools.InvalidArgs, "%s is %s on this host", pin, line.pin).WithHint("drive it by that name")
	}
	return false, m.hold(line, driven(gpio.Level(high)))
}
