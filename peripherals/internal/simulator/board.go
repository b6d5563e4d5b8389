// Package simulator is the boards behind package sim, with the controls that only
// our own tests need: an in-memory cable, modem lines, USB and read protection.
package simulator

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/edgeclaw/edgeclaw/boards"
)

// Options describe a simulated board.
type Options struct {
	Board boards.Board
	// BootloaderBaud is the bootloader's speed, by default the catalogue's first.
	// As on real boards, an STK500v1 bootloader is Optiboot at 115200 and
	// ATmegaBOOT at any other speed.
	BootloaderBaud int
	// ProgramBaud is the speed at which programs print. The default is 115200.
	ProgramBaud int
	// Image is in the flash from the start.
	Image boards.Image
	// ReadProtected is an STM32's read protection, level 1.
	ReadProtected bool
	// OnUSB hears when a Leonardo appears on USB, with its id, and when it leaves,
	// with "". Leaving closes its [Cable]. A pty stays as it is.
	OnUSB func(id string)
	// OnReceive hears of the bytes that reach the serial port, before the chip does.
	OnReceive func(data []byte)
}

// Board is a simulated board, powered from [New] until Close.
type Board struct {
	options    Options
	signature  []byte
	bootloader func(*uart)

	power sync.Mutex // orders resets
	stop  func()     // ends what the chip runs now; nil once closed

	mu          sync.Mutex
	flash       []byte
	eeprom      []byte
	unitWrites  int
	damagedRuns int
	crashed     bool               // since the last reset
	inputs      map[string]float64 // volts, by the pin's printed name
	outputs     map[string]output
	usbID       string
	watchdog    *time.Timer // from a 1200-baud touch to the reset
	uart        *uart
	host        host
	closers     []func() error
}

// host is the computer's end of the serial line.
type host interface {
	baud() int
	receive(data []byte)
}

// New powers up a board.
func New(options Options) (*Board, error) {
	digits := options.Board.Chip.Signature
	signature, err := hex.DecodeString("0"[:len(digits)%2] + digits)
	if err != nil {
		return nil, fmt.Errorf("the signature of %s: %w", options.Board.Chip.Name, err)
	}
	if options.BootloaderBaud == 0 && len(options.Board.Bauds) > 0 {
		options.BootloaderBaud = options.Board.Bauds[0]
	}
	options.ProgramBaud = cmp.Or(options.ProgramBaud, 115200)
	if options.OnUSB == nil {
		options.OnUSB = func(string) {}
	}
	eeprom, _ := options.Board.Chip.Region("eeprom")
	b := &Board{options: options, signature: signature, flash: erased(options.Board.Flash().Size), eeprom: erased(eeprom.Size)}
	b.inputs, b.outputs = map[string]float64{}, map[string]output{}
	options.Image.Overlay(options.Board.Flash().Start, b.flash)
	switch options.Board.Protocol {
	case "stk500v1":
		b.bootloader = b.runSTK500v1
	case "stk500v2":
		b.bootloader = b.runSTK500v2
	case "avr109":
		b.bootloader = b.runAVR109
	case "stm32":
		b.bootloader = b.runROM
	default:
		return nil, fmt.Errorf("there is no simulator for the protocol %q", options.Board.Protocol)
	}
	b.stop = func() {}
	b.boot(false)
	return b, nil
}

func erased(size uint32) []byte { return bytes.Repeat([]byte{boards.Erased}, int(size)) }

func (b *Board) resetsOnOpen() bool { return strings.HasPrefix(b.options.Board.Protocol, "stk500") }

// halt stops the chip until the next boot.
func (b *Board) halt() {
	b.power.Lock()
	defer b.power.Unlock()
	if b.stop != nil {
		b.stop()
	}
}

// boot stops the chip and starts it again, by way of its bootloader if external.
func (b *Board) boot(external bool) {
	b.power.Lock()
	defer b.power.Unlock()
	if b.stop == nil {
		return
	}
	b.stop()
	b.stopWatchdog()
	ctx, cancel := context.WithCancel(context.Background())
	port := newUART(ctx, b, b.options.BootloaderBaud)
	b.mu.Lock()
	b.uart, b.crashed = port, false
	b.mu.Unlock()
	var running sync.WaitGroup
	running.Go(func() {
		if external || b.isNativeUSB() && b.isBlank() {
			b.bootloader(port)
		}
		b.runProgram(port)
	})
	b.stop = func() { cancel(); running.Wait() }
}

// Reset presses an Arduino's reset button.
func (b *Board) Reset() { b.boot(true) }

// PowerCycle cuts the power and restores it.
func (b *Board) PowerCycle() { b.boot(false) }

// Flash returns a copy of the whole flash.
func (b *Board) Flash() []byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.flash)
}

// Stats counts what has happened to a board.
type Stats struct {
	// UnitWrites counts the pages or sectors that were programmed.
	UnitWrites int
	// DamagedRuns counts the times a [Program] started while not whole.
	DamagedRuns int
}

// Stats returns the counts so far.
func (b *Board) Stats() Stats {
	b.mu.Lock()
	defer b.mu.Unlock()
	return Stats{UnitWrites: b.unitWrites, DamagedRuns: b.damagedRuns}
}

// Close cuts the board's power and removes its pty.
func (b *Board) Close() (err error) {
	b.power.Lock()
	if b.stop != nil {
		b.stop()
		b.stop = nil
	}
	b.power.Unlock()
	b.mu.Lock()
	closers := b.closers
	b.closers = nil
	b.mu.Unlock()
	for _, closer := range closers {
		err = cmp.Or(err, closer())
	}
	return err
}

// unitAt finds the erase unit that holds an offset into the flash. There is
// none in the bootloader's section, which real boards lock.
func (b *Board) unitAt(offset uint32) (boards.Span, bool) {
	start := b.options.Board.Flash().Start
	for _, unit := range b.options.Board.Units() {
		if unit.Contains(boards.Span{Start: start + offset, Size: 1}) {
			return boards.Span{Start: unit.Start - start, Size: unit.Size}, true
		}
	}
	return boards.Span{}, false
}

func (b *Board) erase(offset uint32) {
	if unit, ok := b.unitAt(offset); ok {
		b.mu.Lock()
		defer b.mu.Unlock()
		copy(b.flash[unit.Start:], erased(unit.Size))
	}
}

// program can only clear bits, like real flash, and wraps within its unit, like
// an AVR's page buffer.
func (b *Board) program(offset uint32, data []byte) {
	unit, ok := b.unitAt(offset)
	if !ok {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.unitWrites++
	for i, value := range data {
		b.flash[unit.Start+(offset-unit.Start+uint32(i))%unit.Size] &= value
	}
}

// read wraps at the end of the memory, as the chip's address lines do.
func (b *Board) read(memory []byte, offset uint32, size int) []byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	data := make([]byte, size)
	for i := range data {
		data[i] = memory[(offset+uint32(i))%uint32(len(memory))]
	}
	return data
}
