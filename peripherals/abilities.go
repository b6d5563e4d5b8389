package peripherals

import (
	"context"
	"time"

	"github.com/edgeclaw/edgeclaw/boards"
)

// Sender is a [Talker] that can be talked to.
type Sender interface {
	Talker
	// Send writes to the console, which Listen has opened.
	Send(ctx context.Context, data []byte) error
}

// Pinned is a peripheral with digital pins. If it is a [Talker] and has a console,
// that is open when any method but Pin is called. None of them resets the board.
type Pinned interface {
	Peripheral
	// Pin gives the printed name, such as "D13", for any spelling of it. It does no
	// I/O, and may be called at any time.
	Pin(spelling string) (string, error)
	Capabilities(ctx context.Context) (Capabilities, error)
	// ReadPin leaves an output an output.
	ReadPin(ctx context.Context, pin string) (high bool, err error)
	// WritePin makes a pin an output, and ends an earlier fallback on it. timed
	// reports whether the board itself will carry out this one.
	WritePin(ctx context.Context, pin string, high bool, fallback Fallback) (timed bool, err error)
}

// Fallback is the level that an output takes after some time. After is 0 for none.
type Fallback struct {
	After time.Duration
	High  bool
}

// Analog is a [Pinned] peripheral that can also measure and modulate.
type Analog interface {
	Pinned
	// ReadAnalog returns a value from 0 to full.
	ReadAnalog(ctx context.Context, pin string) (value, full int, err error)
	// WritePWM is like WritePin, with a duty from 0 to 1.
	WritePWM(ctx context.Context, pin string, duty float64, fallback Fallback) (timed bool, err error)
}

// Capabilities is what a board can do with its pins, as it runs now.
type Capabilities struct {
	// Firmware names what answered, where that is a program on the board.
	Firmware string   `json:"firmware,omitempty"`
	GPIO     []string `json:"gpio"`
	Analog   []string `json:"analog,omitempty"`
	PWM      []string `json:"pwm,omitempty"`
	LED      string   `json:"led_pin,omitempty"`
	// TimedOutputs is whether a fallback works with the host dead.
	TimedOutputs bool `json:"timed_outputs"`
	// Memory lists the regions that can be read while the program runs.
	Memory []string `json:"memory,omitempty"`
}

// Inspectable is a [Talker] whose running program may answer for its memory. Its
// console is open when it is asked. It fails with [NoAnswer] if the program does
// not speak the protocol.
type Inspectable interface {
	Talker
	// Answers reports whether the program is known to, without asking. It may be
	// called at any time.
	Answers() bool
	// ReadLive reads "sram", the registers below it, "eeprom" or "flash".
	ReadLive(ctx context.Context, region string, address uint32, data []byte) error
	// WriteLive writes "sram".
	WriteLive(ctx context.Context, address uint32, data []byte) error
	// FlashCRC is the IEEE CRC-32 of some flash.
	FlashCRC(ctx context.Context, span boards.Span) (uint32, error)
}

// CoreLink is a [Link] through a debug probe. The core is halted while it is open,
// and its Read takes any address.
type CoreLink interface {
	Link
	// WriteMemory writes RAM or registers: aligned words as words.
	WriteMemory(ctx context.Context, address uint32, data []byte) error
}

// Wire is one of the host's own outputs, wired to a board's reset, BOOT0 or power.
type Wire interface {
	// Set holds the board in reset, raises BOOT0 or gives power, or ends that.
	Set(active bool) error
}
