// Package peripherals gives boards to the gate as the hardware_* tools.
//
// A [Peripheral] is only a name and a catalogue entry. What it can do follows
// from the optional interfaces it has, so a new kind of board needs no change
// here. A [Set] holds the peripherals, lets one call at a time use each, and
// takes every flash through one pipeline: check, back up, write, verify, check
// health, and roll back.
package peripherals

import (
	"context"
	"io"
	"time"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/tools"
)

// The failures that are particular to hardware.
const (
	BadImage    tools.Code = "bad_image"
	WrongChip   tools.Code = "wrong_chip"
	WrongBoard  tools.Code = "wrong_board" // its console, or several boards fit
	PortMissing tools.Code = "port_missing"
	PortBusy    tools.Code = "port_busy"
	PortDenied  tools.Code = "port_denied"
	NoAnswer    tools.Code = "no_answer"
	// LinkFailed is trouble that a new link may cure. The pipeline tries one.
	LinkFailed  tools.Code = "link_failed"
	NotReadable tools.Code = "not_readable"
	// WriteRefused is a board's own "no", over a link that works.
	WriteRefused tools.Code = "write_refused"
	VerifyFailed tools.Code = "verify_failed"
	Unhealthy    tools.Code = "unhealthy"
	// Interrupted is a flash that the journal will see to its end.
	Interrupted tools.Code = "interrupted"
)

// Peripheral is a board that this host can reach. Its Name, Board and Route may
// be called at any time; the [Set] calls its other methods one at a time.
type Peripheral interface {
	// Name is what callers give as a tool's board argument.
	Name() string
	Board() boards.Board
	// Close lets go of the board's port.
	Close() error
}

// Place says which board is meant. Serial and USBPort find it again when its
// port is renumbered, and Path counts only without them.
type Place struct {
	// Path is a serial port, or a link to one.
	Path string
	// Serial is the USB serial number.
	Serial string
	// USBPort is the socket that it is plugged into, as Linux names it: "1-1.2".
	USBPort string
}

// Programmable is a peripheral whose memory can be read and flashed.
type Programmable interface {
	Peripheral
	// Route describes the way in, quickly and without disturbing the board.
	Route() Route
	// Connect stops the board's program and opens a link to its memory.
	Connect(ctx context.Context, purpose Purpose) (Link, error)
}

// Purpose is what a link is wanted for.
type Purpose int

// A link for reading resets the board only if its route cannot help it. One for
// flashing starts the program from reset when it closes, and not before.
const (
	ForReading Purpose = iota
	ForFlashing
)

// Talker is a peripheral whose program prints to a serial line. It may also have
// "Present() bool", which says whether that line's port is there now, and
// "ConsolePort() string", which names it. Both may be called at any time, and
// without them the [Route] tells.
type Talker interface {
	Peripheral
	// Listen opens the console unless it is open, and from then on writes to out
	// all that the program prints. closed is closed when the port is. A board
	// with no console fails with [tools.Unavailable].
	Listen(ctx context.Context, out io.Writer) (closed <-chan struct{}, err error)
}

// Debuggable is a peripheral whose core can be looked at while it runs.
type Debuggable interface {
	Peripheral
	// Fault describes the fault that the core is in, or returns "" for none. It
	// leaves the core running.
	Fault(ctx context.Context) (string, error)
}

// Protection is something that the pipeline does to keep a board working.
type Protection string

// The protections.
const (
	ChipCheck   Protection = "chip_check"
	Backup      Protection = "backup"
	Parking     Protection = "parking" // a half-written program never runs
	Verify      Protection = "verify"
	HealthCheck Protection = "health_check"
	Rollback    Protection = "rollback"
)

// Route is what is known about a way into a board before it is taken.
type Route struct {
	Way  string `json:"way,omitempty"`
	Port string `json:"port,omitempty"`
	// Present is false when the board is known not to be there now.
	Present bool `json:"present"`
	// Assumed is a Present that could not be checked without disturbing the board.
	Assumed bool `json:"assumed,omitempty"`
	// Resets is whether even a link for reading restarts the board's program.
	Resets bool `json:"resets"`
	Traits `json:"-"`
}

// Traits are what the pipeline must know to use a way safely. The zero value suits
// a debug probe.
type Traits struct {
	// Unreadable says, by region, why this way can never read it. Where that is
	// the flash, Write gets the whole program at once.
	Unreadable map[string]string
	// Lacks says why a protection is missing or weaker here.
	Lacks map[Protection]string
	// NoChecksum is a wire on which a byte can change unnoticed, an address's too.
	NoChecksum bool
	// Sequential takes erase units only in order, from the first, with no gaps.
	// It starts again at the first unit.
	Sequential bool
	// ParkErased parks a program by erasing its start, because only that keeps
	// the bootloader in reach.
	ParkErased bool
	// TimesOut is a bootloader that starts the program when its link goes quiet. A
	// board without one is started again by the next link.
	TimesOut bool
	// Unerasable is flash that this way can write once, and never put back.
	Unerasable boards.Span
	// Warn, unless nil, names what in an image may trouble this way.
	Warn func(boards.Image) []string
}

// Link moves bytes to and from a board's memory. It checks nothing about them:
// that is the pipeline's job. Every exchange has a deadline of its own. After a
// failure it is good only for Close.
type Link interface {
	Identity() Identity
	// Read fills data from a region. It fails with [NotReadable] rather than
	// return bytes that may not be that region's.
	Read(ctx context.Context, region string, address uint32, data []byte) error
	// Write erases and programs the one erase unit that starts at address. If
	// that takes several steps, the unit's first bytes come last, since they may
	// be the reset vector.
	Write(ctx context.Context, address uint32, data []byte) error
	// Close lets the board's program run, and gives its output to the console.
	Close(ctx context.Context) error
}

// Identity is what a board said about itself. A bootloader's signature is a
// constant that was compiled into it, so it is a claim and no proof.
type Identity struct {
	// Signature is as [boards.Chip] has it, and empty where the way cannot ask.
	Signature string `json:"signature,omitempty"`
	Chip      string `json:"chip,omitempty"` // the catalogue's name for Signature
	// FlashSize is in bytes, where the chip tells.
	FlashSize  uint32 `json:"flash_size,omitempty"`
	Bootloader string `json:"bootloader,omitempty"`
	Baud       int    `json:"baud,omitempty"`
	// Reserved is how much of the flash's top this bootloader is known to take.
	Reserved uint32 `json:"-"`
	// StartDelay is how long after Close it may take to start the program.
	StartDelay time.Duration `json:"-"`
	// Caveat is a risk of this bootloader's, for a flash's warnings.
	Caveat string `json:"-"`
}
