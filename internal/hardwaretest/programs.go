package main

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"

	"github.com/edgeclaw/edgeclaw/boards"
)

// The test's programs are a few instructions written out by hand, so that it needs no
// compiler. Filler follows them, over enough erase units for a flash to park the first.
const fillerSize = 2 << 10

// ownsUSB is a board, such as a Leonardo, that is out of reach unless its program runs USB.
func (s *suite) ownsUSB() bool { return len(s.board.BootloaderUSB) > 0 }

func (s *suite) hasRoomBesideSketch() bool {
	room := s.original[len(s.original)-fillerSize:]
	return s.board.StartsProgram(s.original[:64]) && bytes.Count(room, []byte{boards.Erased}) == len(room)
}

// testProgram returns flash from its start. Each variant has other filler. It drives no
// pin and prints nothing, unless it has to be the board's own sketch.
func (s *suite) testProgram(variant byte) []byte {
	flash := make([]byte, s.board.Units()[0].Size+fillerSize)
	_, _ = rand.NewChaCha8([32]byte{variant}).Read(flash)
	flash = bytes.ReplaceAll(flash, []byte("!"), []byte("?")) // a Mega's bootloader stalls at "!!!"
	switch {
	case s.ownsUSB():
		return append(bytes.Clone(s.original[:len(s.original)-fillerSize]), flash[:fillerSize]...)
	case s.board.Chip.IsAVR():
		copy(flash, []byte{0x0c, 0x94, 0x02, 0x00, 0xff, 0xcf}) // jmp 4; rjmp to itself
	default:
		copy(flash, s.counting())
	}
	return flash
}

const thumbEntry = 64 // past 16 vectors

func (s *suite) ram() boards.Region {
	ram, _ := s.board.Chip.Region("sram")
	return ram
}

// counting is a program for any Cortex-M, which counts in the first word of its RAM.
func (s *suite) counting() []byte {
	const thumb, handler = 1, thumbEntry + 8
	start, ram := s.board.Flash().Start, s.ram()
	words := []uint32{ram.Start + ram.Size, start + thumbEntry + thumb}
	for len(words) < thumbEntry/4 {
		words = append(words, start+handler+thumb)
	}
	code, _ := binary.Append(nil, binary.LittleEndian, words)
	code, _ = binary.Append(code, binary.LittleEndian, []uint16{
		0x4802, // ldr r0, the word below
		0x3101, // adds r1, 1
		0x6001, // str r1, [r0]
		0xe7fc, // b to the adds
		0xe7fe, // every handler: b to itself
		0,
	})
	return binary.LittleEndian.AppendUint32(code, ram.Start)
}

// crashing is a Cortex-M's test program whose first instruction is undefined.
func (s *suite) crashing(variant byte) []byte {
	flash := s.testProgram(variant)
	binary.LittleEndian.PutUint16(flash[thumbEntry:], 0xde00)
	return flash
}
