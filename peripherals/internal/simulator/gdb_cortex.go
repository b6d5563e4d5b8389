package simulator

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/boards"
)

// Sleep is the text of a [Program] that turns a Cortex-M's debug port off, as
// deep sleep does, until the next reset.
const Sleep = "!sleep"

// cortex is an STM32 as its debug port sees it.
type cortex struct {
	*Board
	registers []byte // r0 to r15, xPSR, MSP and PSP
	ram       map[string][]byte
	// latches are the peripherals' registers, which only keep what is written.
	latches map[uint32]byte
	halted  bool
	faulted bool
	asleep  bool
}

func newCortex(b *Board) *cortex {
	return &cortex{Board: b, registers: make([]byte, 19*4), ram: map[string][]byte{}, latches: map[uint32]byte{}}
}

// halt stops the core where its program has got to.
func (c *cortex) halt() {
	if c.halted {
		return
	}
	c.reset()
	start := c.read(c.flash, 0, headerSize+16)
	runs := func(text string) bool {
		return bytes.HasPrefix(start[entrySize:], []byte(programMark)) && bytes.HasPrefix(start[headerSize:], append([]byte(text), 0))
	}
	entry := binary.LittleEndian.Uint32(start[4:])
	lockedUp := entry%2 == 0 || !c.options.Board.Flash().Span().Contains(boards.Span{Start: entry, Size: 1})
	c.faulted, c.asleep = lockedUp || runs(Crash), runs(Sleep)
	if lockedUp {
		binary.LittleEndian.PutUint32(c.registers[15*4:], 0xfffffffe)
	}
	if c.faulted {
		c.registers[16*4] = 3
	}
}

// reset leaves the core halted at its reset vector.
func (c *cortex) reset() {
	c.Board.halt()
	c.halted, c.faulted, c.asleep = true, false, false
	vectors := c.read(c.flash, 0, 8)
	clear(c.registers)
	copy(c.registers[13*4:], vectors[:4])
	binary.LittleEndian.PutUint32(c.registers[15*4:], binary.LittleEndian.Uint32(vectors[4:])&^1)
	binary.LittleEndian.PutUint32(c.registers[16*4:], 1<<24)
}

// resume starts the program anew, as a simulated one has no state to go on from.
func (c *cortex) resume() {
	if c.halted {
		c.halted = false
		c.boot(false)
	}
}

func (c *cortex) readProtected() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.options.ReadProtected
}

func (c *cortex) load(span boards.Span) ([]byte, bool) {
	if c.asleep {
		return nil, false
	}
	if flash := c.options.Board.Flash(); flash.Span().Contains(span) {
		return c.read(c.flash, span.Start-flash.Start, int(span.Size)), !c.readProtected()
	}
	if ram, ok := c.ramAt(span); ok {
		return ram, true
	}
	words, data := c.systemWords(), make([]byte, span.Size)
	for i := range data {
		address := span.Start + uint32(i)
		word, ok := words[address&^3]
		switch {
		case ok:
			data[i] = byte(word >> (address % 4 * 8))
		case isPeripheral(span):
			data[i] = c.latches[address]
		default:
			return nil, false
		}
	}
	return data, true
}

func isPeripheral(span boards.Span) bool {
	return boards.Span{Start: 0x40000000, Size: 0x20000000}.Contains(span)
}

func (c *cortex) store(span boards.Span, data []byte) bool {
	if ram, ok := c.ramAt(span); ok {
		copy(ram, data)
		return true
	}
	if c.asleep || !isPeripheral(span) {
		return false
	}
	for i, value := range data {
		c.latches[span.Start+uint32(i)] = value
	}
	return true
}

func (c *cortex) ramAt(span boards.Span) ([]byte, bool) {
	for _, region := range c.options.Board.Chip.Regions {
		if region.Name != boards.Flash && region.Span().Contains(span) && !c.asleep {
			if c.ram[region.Name] == nil {
				c.ram[region.Name] = make([]byte, region.Size)
			}
			return c.ram[region.Name][span.Start-region.Start:][:span.Size], true
		}
	}
	return nil, false
}

func (c *cortex) systemWords() map[uint32]uint32 {
	const cpuid, icsr, cfsr, hfsr = 0xe000ed00, 0xe000ed04, 0xe000ed28, 0xe000ed2c
	chip := c.options.Board.Chip
	words := map[uint32]uint32{cpuid: 0x410fc241, icsr: 0, cfsr: 0, hfsr: 0}
	if c.faulted { // an undefined instruction, forced up to a HardFault
		words[icsr], words[cfsr], words[hfsr] = 3, 1<<16, 1<<30
	}
	if strings.HasPrefix(chip.Core, "Cortex-M0") {
		words = map[uint32]uint32{cpuid: 0x410cc200, icsr: words[icsr]}
	}
	if len(c.signature) == 2 {
		words[chip.IDRegister] = 0x10006000 | uint32(binary.BigEndian.Uint16(c.signature))
		words[chip.FlashSizeRegister&^3] = uint32(len(c.flash)) >> 10 << (chip.FlashSizeRegister % 4 * 8)
		for i := range uint32(3) {
			words[chip.UniqueIDRegister+4*i] = 0x51d0_0000 + i
		}
	}
	return words
}

// eraseSectors refuses anything but whole sectors.
func (c *cortex) eraseSectors(span boards.Span) bool {
	sectors := slices.DeleteFunc(c.options.Board.Units(), func(unit boards.Span) bool { return !unit.Overlaps(span) })
	if c.readProtected() || len(sectors) == 0 || sectors[0].Start != span.Start || sectors[len(sectors)-1].End() != span.End() {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	// A sector is programmed in several goes, so it counts when it is erased.
	c.unitWrites += len(sectors)
	copy(c.flash[span.Start-c.options.Board.Flash().Start:], erased(span.Size))
	return true
}

// clearBits is all that programming can do. Like OpenOCD, it passes over what
// lies outside the flash.
func (c *cortex) clearBits(segments []boards.Segment) bool {
	if c.readProtected() {
		return false
	}
	flash := c.options.Board.Flash()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, segment := range segments {
		for i, value := range segment.Data {
			if offset := segment.Address + uint32(i) - flash.Start; offset < flash.Size {
				c.flash[offset] &= value
			}
		}
	}
	return true
}
