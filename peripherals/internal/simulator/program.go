package simulator

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/edgeclaw/edgeclaw/boards"
)

// A program is its entry code, programMark, its size, the checksum of all that
// follows, its text up to a zero byte, and filler.
const (
	programMark = "edgeclaw-sim"
	entrySize   = 20
	headerSize  = entrySize + len(programMark) + 8
)

// Crash is the text of a [Program] that crashes at once: a Cortex-M sits in a
// HardFault, and a Leonardo drops off USB.
const Crash = "!crash"

// Program makes an image of at least size bytes that a simulated board runs by
// printing text as a line, five times a second. With no text it is silent. On a
// real chip it does nothing but loop.
func Program(board boards.Board, text string, size int) boards.Image {
	body := append([]byte(text), 0)
	filler := make([]byte, max(0, size-headerSize-len(body)))
	// No two pages are alike, so that one in the wrong place is noticed.
	_, _ = rand.NewChaCha8(sha256.Sum256(body)).Read(filler)
	body = append(body, filler...)
	header := binary.LittleEndian.AppendUint32(append(entryCode(board), programMark...), uint32(len(body)))
	header = binary.LittleEndian.AppendUint32(header, crc32.ChecksumIEEE(body))
	return boards.Image{Segments: []boards.Segment{{Address: board.Flash().Start, Data: slices.Concat(header, body)}}}
}

func entryCode(board boards.Board) []byte {
	code := make([]byte, entrySize)
	if board.Chip.IsAVR() {
		copy(code, []byte{0x0c, 0x94, 0x02, 0x00, 0xff, 0xcf}) // jmp 4; rjmp to itself
		return code
	}
	ram, _ := board.Chip.Region("sram")
	binary.LittleEndian.PutUint32(code, ram.Start+ram.Size)
	for vector := 4; vector < 16; vector += 4 {
		binary.LittleEndian.PutUint32(code[vector:], board.Flash().Start+16+1)
	}
	copy(code[16:], []byte{0xfe, 0xe7}) // b to itself
	return code
}

func (b *Board) runProgram(port *uart) {
	if port.ctx.Err() != nil {
		return
	}
	if b.holdsResident() {
		b.runResident(port)
		return
	}
	text, alive := b.startProgram()
	if alive && b.isNativeUSB() {
		b.enumerate(port, b.options.Board.USB[0])
	}
	port.baud.Store(int64(b.options.ProgramBaud))
	for alive && len(text) > 0 {
		port.put(slices.Concat(text, []byte("\r\n"))...)
		alive = port.sleep(200 * time.Millisecond)
	}
}

// startProgram finds what the flash would do. Code that is no [Program] is taken
// to run well, and print nothing, unless it begins by jumping to itself.
func (b *Board) startProgram() (text []byte, alive bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	rest, isProgram := bytes.CutPrefix(b.flash[entrySize:], []byte(programMark))
	if !isProgram {
		return nil, !bytes.HasPrefix(b.flash, []byte{0xff, 0xcf})
	}
	size, checksum, body := binary.LittleEndian.Uint32(rest), binary.LittleEndian.Uint32(rest[4:]), rest[8:]
	if size > uint32(len(body)) || crc32.ChecksumIEEE(body[:size]) != checksum {
		b.damagedRuns++
		return nil, false
	}
	text, _, _ = bytes.Cut(body, []byte{0})
	b.crashed = string(text) == Crash
	return slices.Clone(text), !b.crashed
}
