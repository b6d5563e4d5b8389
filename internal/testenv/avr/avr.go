// Package avr runs Arduino's own bootloaders in simavr, and builds sketches for
// them with Debian's Arduino toolchain.
package avr

import (
	"bytes"
	_ "embed"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

//go:embed source/avrsim.c
var emulatorSource string

// Kind is a chip with a bootloader.
type Kind struct {
	// ID is the board's in the catalogue.
	ID string

	mcu, fqbn, bootloader, programmer string
	baud                              int
}

// Uno has Optiboot.
func Uno() Kind {
	return Kind{ID: "arduino-uno", mcu: "atmega328p", fqbn: "arduino:avr:uno", programmer: "arduino", baud: 115200}
}

// OldNano has ATmegaBOOT.
func OldNano() Kind {
	return Kind{
		ID: "arduino-nano-old", mcu: "atmega328p", fqbn: "arduino:avr:uno", programmer: "arduino", baud: 57600,
		bootloader: "atmega/ATmegaBOOT_168_atmega328.hex",
	}
}

// Mega has stk500v2.
func Mega() Kind {
	return Kind{
		ID: "arduino-mega", mcu: "atmega2560", fqbn: "arduino:avr:mega:cpu=atmega2560", programmer: "wiring", baud: 115200,
		bootloader: "stk500v2/stk500boot_v2_mega2560.hex",
	}
}

// Leonardo is for the compiler and avrdude only: the emulator has no USB.
func Leonardo() Kind {
	return Kind{ID: "arduino-leonardo", mcu: "atmega32u4", fqbn: "arduino:avr:leonardo", programmer: "avr109", baud: 57600}
}

// Sample is all of the kinds in a sweep, and otherwise the first: an emulator takes a
// whole core for as long as it runs.
func Sample(kinds ...Kind) []Kind {
	if testenv.Thorough() {
		return kinds
	}
	return kinds[:1]
}

// Avrdude runs the real avrdude against a board of this kind, and returns what
// it printed.
func (k Kind) Avrdude(t testing.TB, port string, args ...string) string {
	t.Helper()
	common := []string{"-q", "-D", "-c", k.programmer, "-p", k.mcu, "-b", strconv.Itoa(k.baud), "-P", port}
	return testenv.Run(t, "", testenv.Program(t, "avrdude", "avrdude"), append(common, args...)...)
}

// Board is an emulated board. It runs in real time, and opening its port resets it.
type Board struct {
	Kind
	*testenv.Process
	Port string

	t      testing.TB
	flash  string
	inputs io.Writer
}

// Start powers up a board whose flash begins with these bytes.
func Start(t testing.TB, kind Kind, flash ...byte) *Board {
	t.Helper()
	folder := t.TempDir()
	b := &Board{Kind: kind, t: t, Port: filepath.Join(folder, "port"), flash: testenv.Write(t, folder, "flash.bin", flash)}
	command := exec.Command(emulator(t), kind.mcu, bootloader(t, kind), b.Port, b.flash)
	inputs, err := command.StdinPipe()
	testenv.Must(t, err)
	b.inputs, b.Process = inputs, testenv.Start(t, command)
	b.Hurry()
	b.Until("the emulator's port", func() bool {
		_, err := os.Stat(b.Port)
		return err == nil
	})
	return b
}

// Flash returns the whole flash as it is now.
func (b *Board) Flash() []byte { return testenv.Read(b.t, b.flash) }

// AwaitConsole opens the port, which must be free, and reads until text comes.
func (b *Board) AwaitConsole(text string) {
	b.t.Helper()
	port, err := os.OpenFile(b.Port, os.O_RDONLY|syscall.O_NOCTTY|syscall.O_NONBLOCK, 0)
	testenv.Must(b.t, err)
	defer port.Close()
	testenv.Must(b.t, port.SetReadDeadline(time.Now().Add(testenv.Patience)))
	var heard []byte
	for buffer := make([]byte, 256); !bytes.Contains(heard, []byte(text)); {
		n, err := port.Read(buffer)
		if heard = append(heard, buffer[:n]...); err != nil {
			b.t.Fatalf("the board printed %q and never %q: %v", heard, text, err)
		}
	}
}
