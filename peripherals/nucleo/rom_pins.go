package nucleo

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/line"
	"github.com/edgeclaw/edgeclaw/tools"
)

// romResetTime empties the capacitor on NRST, and the adapter's own buffer.
const romResetTime = 50 * time.Millisecond

// romPins are the modem lines or host GPIOs that are wired to the chip.
type romPins struct{ boot0, reset romPin }

// romPin is active, BOOT0 high or NRST low, while its line is asserted, unless
// it is inverted. The zero value is not wired.
type romPin struct {
	line     string
	inverted bool
	// wire, unless nil, takes the place of line.
	wire peripherals.Wire
}

// wiredKey names a line that the options wire, or is "" if they wire none.
func wiredKey(options Options) string {
	switch {
	case options.Boot0 != "" || options.Boot0Wire != nil:
		return "boot0"
	case options.Reset != "" || options.ResetWire != nil:
		return "reset"
	}
	return ""
}

func parseROMPins(options Options) (pins romPins, err error) {
	if pins.boot0, err = parseROMPin("boot0", options.Boot0, options.Boot0Wire); err != nil {
		return pins, err
	}
	if pins.reset, err = parseROMPin("reset", options.Reset, options.ResetWire); err != nil {
		return pins, err
	}
	if pins.reset.line != "" && pins.reset.line == pins.boot0.line {
		return pins, tools.Errorf(tools.InvalidArgs, "boot0 and reset are both %s", pins.reset.line).
			WithHint(`each needs a line of its own, as in boot0 = "!dtr" and reset = "rts"`)
	}
	return pins, nil
}

func parseROMPin(key, text string, wire peripherals.Wire) (romPin, error) {
	if wire != nil {
		return romPin{wire: wire}, nil
	}
	name, inverted := strings.CutPrefix(strings.ToLower(strings.TrimSpace(text)), "!")
	if name != "dtr" && name != "rts" && (name != "" || inverted) {
		return romPin{}, tools.Errorf(tools.InvalidArgs, "%s cannot be %s", key, names.Quote(text)).
			WithHint(`use "dtr" or "rts", or a host pin such as "GPIO17", with "!" in front if it works inverted`)
	}
	return romPin{line: name, inverted: inverted}, nil
}

func (p romPin) wired() bool { return p.line != "" || p.wire != nil }

func (p romPin) set(port line.Port, active bool) (err error) {
	if p.wire != nil {
		return p.wire.Set(active)
	}
	switch p.line {
	case "dtr":
		err = port.SetDTR(active != p.inverted)
	case "rts":
		err = port.SetRTS(active != p.inverted)
	}
	switch {
	case errors.Is(err, errors.ErrUnsupported):
		return tools.Errorf(tools.Unavailable, "this port has no %s line", strings.ToUpper(p.line)).
			WithHint("use a USB adapter that has one, or take boot0 and reset out of config.toml")
	case err != nil:
		return tools.Errorf(peripherals.LinkFailed, "cannot set %s: %v", strings.ToUpper(p.line), err).
			WithHint("check the adapter's cable")
	}
	return nil
}

// choosesBoot reports whether a reset can start the program as well as the bootloader.
func (p romPins) choosesBoot() bool { return p.boot0.wired() && p.reset.wired() }

// rest lets the chip run.
func (p romPins) rest(port line.Port) error {
	return cmp.Or(p.boot0.set(port, false), p.reset.set(port, false))
}

// pulseReset restarts the chip, and calls whileHeld just before it wakes, also
// if the line fails. It takes no context: the chip must never stay in reset.
func (p romPins) pulseReset(port line.Port, whileHeld func()) error {
	held := p.reset.set(port, true)
	time.Sleep(romResetTime)
	whileHeld()
	return cmp.Or(held, p.reset.set(port, false))
}
