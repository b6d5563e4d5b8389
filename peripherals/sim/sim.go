// Package sim simulates boards, so that a program which flashes them can be tested
// with no hardware.
//
// A simulated board speaks its bootloader's real wire protocol, with that
// bootloader's timing and quirks. It executes no machine code: of all programs it
// can run only those that [Program] makes, and it acts the part of edgeclaw's
// resident firmware when its flash holds that.
package sim

import (
	"net"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/simulator"
)

// Crash is the text of a [Program] that crashes at once: a Cortex-M sits in a HardFault.
const Crash = simulator.Crash

// Program makes an image of at least size bytes that a simulated board runs by
// printing text as a line, five times a second. With no text it is silent. On a
// real chip it does nothing but loop.
func Program(board boards.Board, text string, size int) boards.Image {
	return simulator.Program(board, text, size)
}

// Options describe a simulated board.
type Options struct {
	Board boards.Board
	// Image is in the flash from the start.
	Image boards.Image
	// ProgramBaud is the speed at which programs print. The default is 115200.
	ProgramBaud int
	// OnReceive hears of the bytes that reach the serial port, before the chip does.
	OnReceive func(data []byte)
}

// Board is a simulated board, powered from [New] until Close. It is safe for
// concurrent use.
type Board struct{ chip *simulator.Board }

// New powers up a board.
func New(options Options) (*Board, error) {
	chip, err := simulator.New(simulator.Options{
		Board: options.Board, Image: options.Image, ProgramBaud: options.ProgramBaud, OnReceive: options.OnReceive,
	})
	if err != nil {
		return nil, err
	}
	return &Board{chip}, nil
}

// Close cuts the board's power, and ends all that it serves.
func (b *Board) Close() error { return b.chip.Close() }

// ServePTY puts the board's serial port on a new pty, and makes path a link to it.
// Each open resets an Arduino. It needs Linux.
func (b *Board) ServePTY(path string) error { return b.chip.ServePTY(path) }

// ServeGDB serves an STM32's debug port on listener as OpenOCD would, to one client
// at a time. It returns at once.
func (b *Board) ServeGDB(listener net.Listener) { b.chip.ServeGDB(listener) }

// ServeDrive makes folder the drive of an STM32's ST-Link, which flashes each .bin
// file that is copied there. It needs Linux.
func (b *Board) ServeDrive(folder string) error { return b.chip.ServeDrive(folder) }

// Flash returns a copy of the whole flash.
func (b *Board) Flash() []byte { return b.chip.Flash() }

// SetInput puts from 0 to 5 volts on an Arduino's pin, such as "A0" or "D2". Only
// the resident firmware looks at it.
func (b *Board) SetInput(pin string, volts float64) { b.chip.SetInput(pin, volts) }

// Output tells whether the resident firmware drives a pin, such as "D13", and for
// what part of the time it is high: 0, 1, or the duty of its PWM.
func (b *Board) Output(pin string) (duty float64, driven bool) { return b.chip.Output(pin) }

// Stats counts what has happened to a board.
type Stats struct {
	// UnitWrites counts the pages or sectors that were programmed.
	UnitWrites int
	// DamagedRuns counts the times a [Program] started while not whole.
	DamagedRuns int
}

// Stats returns the counts so far.
func (b *Board) Stats() Stats { return Stats(b.chip.Stats()) }
