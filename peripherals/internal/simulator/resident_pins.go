package simulator

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// pinout is a chip's pins, by Arduino's numbers.
type pinout struct {
	// ports has each digital pin's port and bit.
	ports                     []string
	firstAnalog, analogInputs uint32
	pwm                       []uint32
}

func (b *Board) pinout() pinout {
	if b.options.Board.Chip.ID == "atmega2560" {
		return pinout{
			ports: strings.Fields(`E0 E1 E4 E5 G5 E3 H3 H4 H5 H6 B4 B5 B6 B7 J1 J0 H1 H0 D3 D2 D1 D0 A0 A1 A2 A3 A4 A5 A6 A7 C7 C6 C5 C4 C3
				C2 C1 C0 D7 G2 G1 G0 L7 L6 L5 L4 L3 L2 L1 L0 B3 B2 B1 B0 F0 F1 F2 F3 F4 F5 F6 F7 K0 K1 K2 K3 K4 K5 K6 K7`),
			firstAnalog: 54, analogInputs: 16, pwm: []uint32{2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 44, 45, 46},
		}
	}
	return pinout{
		ports:       strings.Fields("D0 D1 D2 D3 D4 D5 D6 D7 B0 B1 B2 B3 B4 B5 C0 C1 C2 C3 C4 C5"),
		firstAnalog: 14, analogInputs: 8, pwm: []uint32{3, 5, 6, 9, 10, 11},
	}
}

func (p pinout) name(pin uint32) string {
	if pin >= p.firstAnalog {
		return fmt.Sprint("A", pin-p.firstAnalog)
	}
	return fmt.Sprint("D", pin)
}

// supplyVolts is the chip's supply, and its converter's reference.
const supplyVolts = 5

// output is a driven pin.
type output struct {
	duty, then uint32    // of 255
	until      time.Time // zero for no end
}

func (o output) isTimed() bool { return time.Now().Before(o.until) }

func (o output) level() uint32 {
	if o.until.IsZero() || o.isTimed() {
		return o.duty
	}
	return o.then
}

// SetInput puts from 0 to 5 volts on an Arduino's pin, such as "A0" or "D2".
// Only the resident firmware looks at it.
func (b *Board) SetInput(pin string, volts float64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.inputs[pin] = min(max(volts, 0), supplyVolts)
}

// Output tells whether the resident firmware drives a pin, such as "D13", and for
// what part of the time it is high: 0, 1, or the duty of its PWM.
func (b *Board) Output(pin string) (duty float64, driven bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	out, driven := b.outputs[pin]
	return float64(out.level()) / 255, driven
}

func (b *Board) releasePins() {
	b.mu.Lock()
	defer b.mu.Unlock()
	clear(b.outputs)
}

func (r *resident) volts(name string) float64 {
	if out, driven := r.outputs[name]; driven {
		return float64(out.level()) / 255 * supplyVolts
	}
	return r.inputs[name]
}

func (r *resident) isHigh(name string) bool { return r.volts(name) > supplyVolts/2.0 }

func (r *resident) usePin(command string, pin, value uint32, hold time.Duration, thenHigh bool) (string, refusal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	name, able := r.chip.name(pin), pin < uint32(len(r.chip.ports))
	switch command {
	case "analog_read":
		able = pin-r.chip.firstAnalog < r.chip.analogInputs
	case "pwm_write":
		able = slices.Contains(r.chip.pwm, pin)
	case "gpio_write":
		value = 255 * min(value, 1)
	}
	switch {
	case pin < 2:
		return "", "serial pin"
	case !able:
		return "", "invalid pin"
	case command == "analog_read":
		return fmt.Sprint(int(r.volts(name) * 1023 / supplyVolts)), ""
	case command == "gpio_read":
		return map[bool]string{false: "0", true: "1"}[r.isHigh(name)], ""
	case value > 255 || hold > time.Hour:
		return "", outOfRange
	}
	out, timers := output{duty: value, then: map[bool]uint32{true: 255}[thenHigh]}, 8
	for other, driven := range r.outputs {
		if other != name && driven.isTimed() {
			timers--
		}
	}
	if hold > 0 {
		if out.until = time.Now().Add(hold); timers == 0 {
			return "", "no free timer"
		}
	}
	r.outputs[name] = out
	return "done", ""
}

// mirrorPorts shows the pins in PINx, DDRx and PORTx.
func (r *resident) mirrorPorts() {
	clear(r.sram[:r.sramStart])
	for pin, port := range r.chip.ports {
		name, index := r.chip.name(uint32(pin)), strings.IndexByte("ABCDEFGHJKL", port[0])
		address := 0x20 + 3*index
		if port[0] >= 'H' {
			address = 0x100 + 3*(index-7)
		}
		out, driven := r.outputs[name]
		for offset, set := range []bool{r.isHigh(name), driven, out.level() == 255} {
			if set {
				r.sram[address+offset] |= 1 << (port[1] - '0')
			}
		}
	}
}
