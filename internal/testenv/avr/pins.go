package avr

import (
	"fmt"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

// The duties that are not PWM.
const (
	Released = -1
	Low      = 0
	High     = 255
)

// Change is an output's new state.
type Change struct {
	// Duty is how many 255ths of the time it is high, or Released.
	Duty int
	// At is by the chip's clock, which a busy host slows down.
	At time.Duration
}

// Changes lists what has become of a pin. Pins have the chip's names, such as "B5".
func (b *Board) Changes(pin string) []Change {
	changes := []Change{{Duty: Released}}
	for line := range strings.Lines(b.Output()) {
		var duty, ms int
		if _, rest, found := strings.Cut(line, "pin "+pin+" "); found && strings.HasSuffix(rest, "\n") {
			_, err := fmt.Sscan(rest, &duty, &ms)
			testenv.Must(b.t, err)
			changes = append(changes, Change{duty, time.Duration(ms) * time.Millisecond})
		}
	}
	return changes
}

// AwaitPin waits until a pin has this duty, and returns for how long it had the one before.
func (b *Board) AwaitPin(pin string, duty int) (before time.Duration) {
	b.t.Helper()
	b.Until(fmt.Sprintf("%s to have the duty %d", pin, duty), func() bool {
		changes := b.Changes(pin)
		last := len(changes) - 1
		before = changes[last].At - changes[max(last-1, 0)].At
		return changes[last].Duty == duty
	})
	return before
}

// Resets counts the times that the board has been reset from outside.
func (b *Board) Resets() int { return strings.Count(b.Output(), ": reset\n") }

// SetVoltage puts up to 5000 millivolts on one of the converter's first eight channels.
func (b *Board) SetVoltage(channel, millivolts int) { b.apply("adc %d %d\n", channel, millivolts) }

// SetInput puts a level of 0 or 1 on a pin, until the next reset.
func (b *Board) SetInput(pin string, level int) { b.apply("input %s %d\n", pin, level) }

func (b *Board) apply(format string, args ...any) {
	applied := func() int { return strings.Count(b.Output(), "applied\n") }
	before := applied()
	_, err := fmt.Fprintf(b.inputs, format, args...)
	testenv.Must(b.t, err)
	b.Until("the emulator to apply an input", func() bool { return applied() > before })
}
