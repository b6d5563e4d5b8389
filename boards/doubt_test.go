package boards

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/avr"
)

func vectors(stack, reset uint32) []byte {
	table, _ := binary.Append(nil, binary.LittleEndian, []uint32{stack, reset, reset, reset})
	return table
}

func TestAVectorTableMustPointIntoThisChip(t *testing.T) {
	const reset = 0x08000041
	for _, test := range []struct {
		board        string
		stack, reset uint32
		cause        string
	}{
		{"nucleo-f401re", 0x20018000, reset, ""},
		{"nucleo-f401re", 0x20017fff, reset, ""},
		{"nucleo-l432kc", 0x20010000, reset, ""},
		{"nucleo-l432kc", 0x10004000, reset, ""},
		{"nucleo-h743zi", 0x20020000, reset, ""},
		{"nucleo-f767zi", 0x20080000, 0x00200041, ""},
		{"nucleo-f401re", 0x20020000, reset, "stack pointer, 0x20020000, is outside the STM32F401RE's RAM (0x20000000-0x20017fff)"},
		{"nucleo-f401re", 0x20000000, reset, "stack pointer"},
		{"nucleo-h743zi", 0, reset, "stack pointer"},
		{"nucleo-f401re", 0x20018000, reset - 1, "is even"},
		{"nucleo-f401re", 0x20018000, 0x41, "outside the STM32F401RE's flash"},
		{"nucleo-f401re", 0x20018000, 0x08004041, "outside the image"},
	} {
		board, image := board(t, test.board), imageAt(0x08000000, vectors(test.stack, test.reset), make([]byte, 100))
		wantVerdict(t, board.Doubt(image), test.cause)
		if test.cause == "" && !board.StartsProgram(image.at(0x08000000)[:64]) {
			t.Errorf("%+v starts no program", test)
		}
	}
	wantFault(t, board(t, "nucleo-f401re").Doubt(imageAt(0x08000000, []byte{1})), "no vector table")
	wantFault(t, board(t, "nucleo-f401re").Doubt(Image{}), "no data")
}

func TestAnAVRImageMustBeForThisChip(t *testing.T) {
	program := func(mcu string, flags ...string) []byte {
		return convert(t, "avr-objcopy", "binutils-avr", "-O", "binary", "-j", ".text", "-j", ".data", avrProgram(t, mcu, flags...), "out")
	}
	uno := testenv.Read(t, avr.Uno().Compile(t, avr.Printing("hello")).Bin)
	for _, test := range []struct {
		board string
		code  []byte
		cause string
	}{
		{"arduino-nano-168", program("atmega168"), ""},
		{"arduino-uno", program("atmega328p", "-mrelax"), ""},
		{"arduino-mega", program("atmega2560", "-mrelax"), ""},
		{"arduino-micro", program("atmega32u4", "-mrelax"), ""},
		{"arduino-uno", []byte{0xff, 0xcf}, ""},
		{"arduino-uno", program("atmega2560"), "its stack starts at 0x21ff"},
		{"arduino-uno", program("atmega32u4"), "its stack starts at 0xaff"},
		{"arduino-uno", program("atmega8"), "26 interrupt vectors"},
		{"arduino-nano-168", uno, "its stack starts at 0x8ff"},
		{"arduino-mega", uno, "57 interrupt vectors"},
		{"arduino-leonardo", uno, "43 interrupt vectors"},
		{"arduino-uno", uno[:64], "outside the image"},
		{"arduino-uno", []byte{1, 2, 3, 4, 5}, "no plausible reset vector: it starts with 01 02 03 04"},
		{"arduino-uno", vectors(0x2000c000, 0x08000041), "looks like ARM code"},
		{"nucleo-f401re", uno, "looks like AVR code"},
	} {
		board := board(t, test.board)
		wantVerdict(t, board.Doubt(load(t, board, test.code).Image), test.cause)
		if test.cause == "" && len(test.code) >= 64 && !board.StartsProgram(test.code[:64]) {
			t.Errorf("% x starts no program on %s", test.code[:64], test.board)
		}
	}
	wantFault(t, board(t, "arduino-uno").Doubt(imageAt(0x100, uno)), "it starts at 0x100")
}

func TestNeitherBlankFlashNorNoiseStartsAProgram(t *testing.T) {
	noise := randomBytes(rand.New(rand.NewPCG(1, 0)), 1<<14)
	for _, board := range builtin().Boards() {
		for _, head := range [][]byte{nil, make([]byte, 64), bytes.Repeat([]byte{Erased}, 64)} {
			if board.StartsProgram(head) {
				t.Errorf("% x starts a program on %s", head, board.ID)
			}
		}
		for at := range len(noise) - 64 {
			if board.StartsProgram(noise[at : at+64]) {
				t.Errorf("% x starts a program on %s", noise[at:at+64], board.ID)
			}
		}
	}
}
