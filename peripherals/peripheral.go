// Package peripherals gives boards to the gate as the hardware_* tools.
//
// A [Peripheral] is only a name and a catalogue entry. What it can do follows
// from the optional interfaces it has, so a new kind of board needs no change
// here. A [Set] holds the peripherals and lets one call at a time use each.
package peripherals

import (
	"context"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/tools"
)

// The failures that are particular to hardware.
const (
	BadImage     tools.Code = "bad_image"
	WrongChip    tools.Code = "wrong_chip"
	PortMissing  tools.Code = "port_missing"
	PortBusy     tools.Code = "port_busy"
	PortDenied   tools.Code = "port_denied"
	NoAnswer     tools.Code = "no_answer"
	LinkFailed   tools.Code = "link_failed"
	NotReadable  tools.Code = "not_readable"
	VerifyFailed tools.Code = "verify_failed"
)

// Peripheral is a board that this host can reach.
type Peripheral interface {
	// Name is what callers give as a tool's board argument.
	Name() string
	Board() boards.Board
	// Close lets go of the board's port.
	Close() error
}

// Programmable is a peripheral whose memory can be read and flashed.
type Programmable interface {
	Peripheral
	// Route describes the way in, without disturbing the board.
	Route() Route
	// Connect stops the board's program and opens a link to its memory. The
	// [Set] opens one link at a time.
	Connect(ctx context.Context) (Link, error)
}

// Route is what is known about a way into a board before it is taken.
type Route struct {
	Way  string `json:"way"`
	Port string `json:"port,omitempty"`
	// Present is whether the port is there now.
	Present bool `json:"present"`
	// Resets is whether connecting restarts the board's program.
	Resets bool `json:"resets"`
	// Unreadable says, by region, why this way can never read it.
	Unreadable map[string]string `json:"-"`
}

// Link moves bytes to and from a board's memory. It checks nothing about them:
// that is the flash pipeline's job. After a failure it is good only for Close.
type Link interface {
	Identity() Identity
	// Read fills data from a region. It fails with [NotReadable] rather than
	// return bytes that may not be that region's.
	Read(ctx context.Context, region string, address uint32, data []byte) error
	// Write erases and programs the one erase unit that starts at address.
	Write(ctx context.Context, address uint32, data []byte) error
	// Close lets the board's program run.
	Close(ctx context.Context) error
}

// Identity is what a board said about itself. A bootloader's signature is a
// constant that was compiled into it, so it is a claim and no proof.
type Identity struct {
	Signature  string `json:"signature,omitempty"`
	Chip       string `json:"chip,omitempty"` // the catalogue's name for Signature
	Bootloader string `json:"bootloader,omitempty"`
	Baud       int    `json:"baud,omitempty"`
}
