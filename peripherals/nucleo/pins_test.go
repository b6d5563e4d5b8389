package nucleo

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/arm"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/flashtest"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/simulator"
	"github.com/edgeclaw/edgeclaw/tools"
)

// portModel is port B of an STM32, and its clock.
type portModel struct {
	peripherals.CoreLink
	base, clocks, clockBit uint32
	f1                     bool

	enabled uint32
	words   map[uint32]uint32 // by offset
	// outside is what the world puts on the pins that are not driven.
	latch, outside uint32
	locked, jtag   bool
	// shown has each level that each pin has driven.
	shown map[uint32][]bool
}

// Each family's GPIOB_BASE, enable register and GPIOBEN, as its CMSIS header gives them.
func portModels() map[string]*portModel {
	models := map[string]*portModel{
		"f0": {base: 0x48000400, clocks: 0x40021014, clockBit: 1 << 18},
		"f1": {base: 0x40010c00, clocks: 0x40021018, clockBit: 1 << 3, f1: true},
		"f4": {base: 0x40020400, clocks: 0x40023830, clockBit: 1 << 1},
		"f7": {base: 0x40020400, clocks: 0x40023830, clockBit: 1 << 1},
		"g0": {base: 0x50000400, clocks: 0x40021034, clockBit: 1 << 1},
		"g4": {base: 0x48000400, clocks: 0x4002104c, clockBit: 1 << 1},
		"l4": {base: 0x48000400, clocks: 0x4002104c, clockBit: 1 << 1},
		"h7": {base: 0x58020400, clocks: 0x580244e0, clockBit: 1 << 1},
	}
	for _, m := range models {
		// Every pin starts in analog mode.
		m.enabled, m.words, m.shown = 1<<30, map[uint32]uint32{0: 0xffffffff}, map[uint32][]bool{}
		if m.f1 {
			m.words = map[uint32]uint32{0: 0, 4: 0}
		}
	}
	return models
}

func (m *portModel) state(pin uint32) (driven, analog bool) {
	if m.f1 {
		mode := m.words[pin/8*4] >> (pin % 8 * 4) & 15
		return mode&3 != 0 && mode < 8 && (!m.jtag || pin != 3), mode == 0
	}
	mode := m.words[0] >> (2 * pin) & 3
	return mode == 1, mode == 3
}

func (m *portModel) Read(_ context.Context, _ string, address uint32, data []byte) error {
	var word uint32
	switch offset := address - m.base; {
	case len(data) != 4 || address != m.clocks && offset > 0x18:
		return fmt.Errorf("a stray read of %#x", address)
	case address == m.clocks:
		word = m.enabled
	case m.enabled&m.clockBit == 0:
	case m.f1 && offset == 0x08, !m.f1 && offset == 0x10:
		for pin := range uint32(16) {
			if driven, analog := m.state(pin); driven {
				word |= m.latch & (1 << pin)
			} else if !analog {
				word |= m.outside & (1 << pin)
			}
		}
	default:
		word = m.words[offset]
	}
	binary.LittleEndian.PutUint32(data, word)
	return nil
}

func (m *portModel) WriteMemory(_ context.Context, address uint32, data []byte) error {
	switch offset, word := address-m.base, binary.LittleEndian.Uint32(data); {
	case address == m.clocks:
		m.enabled = word
	case m.enabled&m.clockBit == 0:
	case m.f1 && offset == 0x10, !m.f1 && offset == 0x18:
		m.latch = m.latch&^(word>>16) | word&0xffff
	case offset != 0 && (!m.f1 || offset != 4):
		return fmt.Errorf("a stray write to %#x", address)
	case !m.locked:
		m.words[offset] = word
	}
	for pin := range uint32(16) {
		if driven, _ := m.state(pin); driven {
			m.shown[pin] = slices.Compact(append(m.shown[pin], m.latch>>pin&1 == 1))
		}
	}
	return nil
}

func (m *portModel) pin(t *testing.T, id, name string) *gpioPin {
	layout, _ := gpioLayoutOf(debugEntry(t, id).Chip)
	return newGPIOPin(m, layout, name)
}

func TestEveryNucleosPinsAreReadUnchangedAndDrivenWithNoGlitch(t *testing.T) {
	for _, entry := range boards.Builtin().Boards() {
		if entry.OpenOCD == "" {
			continue
		}
		for _, number := range []uint32{0, 7, 8, 15} {
			m := portModels()[strings.TrimPrefix(entry.ID, "nucleo-")[:2]]
			pin, before := m.pin(t, entry.ID, fmt.Sprint("PB", number)), maps.Clone(m.words)
			for _, m.outside = range []uint32{1 << number, ^uint32(1 << number)} {
				high, err := pin.read(t.Context())
				if err != nil || high != (m.outside == 1<<number) || m.enabled != 1<<30 || !maps.Equal(m.words, before) {
					t.Errorf("%s %s: read %v, %v, and left %+v", entry.ID, pin.name, high, err, m)
				}
			}
			for _, want := range []bool{true, false} {
				testenv.Must(t, pin.write(t.Context(), want))
				if high, err := pin.read(t.Context()); err != nil || high != want {
					t.Errorf("%s %s: read %v, %v after writing %v", entry.ID, pin.name, high, err, want)
				}
			}
			if len(m.shown) != 1 || !slices.Equal(m.shown[number], []bool{true, false}) || m.enabled != 1<<30|m.clockBit {
				t.Errorf("%s %s: the port showed %v, with the clocks %#x", entry.ID, pin.name, m.shown, m.enabled)
			}
		}
	}
}

func TestAPinThatCannotObeySaysWhy(t *testing.T) {
	ctx, l4, f1 := t.Context(), portModels()["l4"], portModels()["f1"]
	l4.words[0x0c], l4.locked, f1.jtag = 1<<2, true, true
	_, err := l4.pin(t, "nucleo-l476rg", "PB1").read(ctx)
	debugWantError(t, err, peripherals.NotReadable, "pull resistor")
	if l4.enabled != 1<<30 {
		t.Error("a failed read left the clock on")
	}
	debugWantError(t, l4.pin(t, "nucleo-l476rg", "PB2").write(ctx, true), peripherals.WriteRefused, "LCKR")
	debugWantError(t, f1.pin(t, "nucleo-f103rb", "PB3").write(ctx, true), peripherals.WriteRefused, "JTAG")
}

func TestAnOpenDrainPinOfAnF1StaysSo(t *testing.T) {
	m := portModels()["f1"]
	m.words[4] = 0x4444_44f4 // PB9 is I²C's
	testenv.Must(t, m.pin(t, "nucleo-f103rb", "PB9").write(t.Context(), false))
	if m.words[4] != 0x4444_4474 {
		t.Errorf("CRH is %#x", m.words[4])
	}
}

func TestANucleosPinsGoByAnyOfTheirNames(t *testing.T) {
	way := debugWayTo(t, debugEntry(t, "nucleo-f401re"), "")
	for spelling, want := range map[string]string{"PA5": "PA5", "pa5": "PA5", "PA_5": "PA5", "PA05": "PA5", "PB0": "PB0", "PA10": "PA10", "led": "PA5", "d13": "PA5", "13": "PA5", "A5": "PC0"} {
		if got, err := way.Pin(spelling); got != want {
			t.Errorf("%q is %q, %v", spelling, got, err)
		}
	}
	for spelling, want := range map[string]string{"PA13": "debug link", "pa_14": "debug link", "PB11": "no pin", "PA16": "no pin", "PE0": "no pin", "D16": "no pin", "": "D13"} {
		_, err := way.Pin(spelling)
		debugWantError(t, err, tools.InvalidArgs, want)
	}
	for _, entry := range boards.Builtin().Boards() {
		for name, pin := range printedPins(entry) {
			if !slices.Contains(gpioPins(entry.Chip), pin) {
				t.Errorf("%s's %s is %s, which its package lacks", entry.ID, name, pin)
			}
		}
	}
	way.options.Board.Chip.Name = "STM32U575ZI"
	_, err := way.Pin("PA5")
	debugWantError(t, err, tools.Unavailable, "STM32F0")
}

func TestThePinToolsReachANucleoThroughItsGDBServer(t *testing.T) {
	bench := wired(t, "nucleo-f401re", "gdb")
	withBoard(t, bench, simulator.Program(bench.Board, "old", 1000), func(t *testing.T, host *flashtest.Host, _ *simulator.Board) {
		flashtest.WantResult(t, host.Call("hardware_capabilities", nil), `"PA12","PA15"`, `"led_pin":"PA5"`, `"timed_outputs":false`)
		flashtest.WantResult(t, host.Call("gpio_read", flashtest.Args{"pin": "PC13"}), `"value":0`)
		flashtest.WantResult(t, host.Call("gpio_write", flashtest.Args{"pin": "LED", "value": 1, "for_ms": 500}), `"pin":"PA5"`, `"timed_by":"host"`)
		link := debugConnect(t, host.Peripherals()[0].(*debugWay), peripherals.ForReading)
		// The simulator's registers keep what was last written, so BSRR shows the fallback.
		for address, want := range map[uint32]uint32{0x40023830: 1, 0x40020000: 1 << 10, 0x40020018: 1 << 21} {
			if got, err := link.(*debugLink).word(t.Context(), address); got != want {
				t.Errorf("%#x is %#x, %v", address, got, err)
			}
		}
	})
}

func TestNoPinOfAnotherChipIsTouched(t *testing.T) {
	r := newDebugRig(t, "nucleo-f401re", "old")
	r.options.Board = debugEntry(t, "nucleo-l476rg")
	_, err := r.WritePin(t.Context(), "PA5", true, peripherals.Fallback{})
	debugWantError(t, err, peripherals.WrongChip, "433")
	if writes := r.sent("M"); writes != "" {
		t.Errorf("it wrote %s", writes)
	}
}

// QEMU has neither ports nor RCC, but its log names the device behind each address.
func TestQEMUKnowsThePinsAddressesAsPortsAndRCC(t *testing.T) {
	t.Parallel()
	qemu := arm.Start(t, arm.Compile(t, arm.Printing("old")))
	qemu.AwaitConsole("old 0")
	way, ctx := debugWayTo(t, debugEntry(t, arm.ID), qemu.GDB), t.Context()
	testenv.Must(t, way.withPin(ctx, "PC13", func(ctx context.Context, p *gpioPin) error {
		err := p.link.(*debugLink).monitor(ctx, "log unimp")
		for _, address := range []uint32{p.clock.address, p.mode.address, p.input.address, p.setReset} {
			_, failure := p.load(ctx, address)
			err = errors.Join(err, failure)
		}
		return err
	}))
	for _, access := range [][2]string{{"RCC", "030"}, {"GPIOC", "000"}, {"GPIOC", "010"}, {"GPIOC", "018"}} {
		qemu.Await(fmt.Sprintf("%s: unimplemented device read  (size 4, offset 0x%s)", access[0], access[1]))
	}
	_, err := way.WritePin(ctx, "PC13", true, peripherals.Fallback{})
	debugWantError(t, err, peripherals.WriteRefused, "QEMU")
	lines := strings.Count(qemu.Console(), "\n")
	qemu.Until("the program to go on", func() bool { return strings.Count(qemu.Console(), "\n") > lines+1 })
}
