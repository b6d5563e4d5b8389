package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/arm"
	"github.com/edgeclaw/edgeclaw/internal/testenv/avr"
	"github.com/edgeclaw/edgeclaw/peripherals/sim"
)

func (h host) prints(command string, parts ...string) {
	h.t.Helper()
	got := h.run(strings.Fields(command)...)
	for _, part := range parts {
		if !strings.Contains(got, part) {
			h.t.Errorf("edgeclaw %s printed\n%s\nwhich lacks\n%s", command, got, part)
		}
	}
}

const unoOnPort = "[[peripherals.boards]]\nname = 'uno'\nboard = 'arduino-uno'\npath = %q\n"

func TestTheMapIsDrawn(t *testing.T) {
	t.Parallel()
	entry, err := boards.Builtin().Board("arduino-uno")
	testenv.Must(t, err)
	board, err := sim.New(sim.Options{Board: entry})
	testenv.Must(t, err)
	t.Cleanup(func() { board.Close() })
	port := filepath.Join(t.TempDir(), "port")
	testenv.Must(t, board.ServePTY(port))
	h := newHost(t, unoOnPort, port)
	h.run("peripheral", "flash", testenv.Write(t, h.home, "blink.hex", sim.Program(entry, "blink", 1500).IntelHex()))
	h.prints("hardware info", "version 1: ", "1500 bytes, flashed")
	h.prints("hardware map", `REGION        FROM    TO      SIZE         ERASE UNITS       READ BY
flash         0x0     0x7fff  32 KiB       256 of 128 bytes  bootloader (resets), resident firmware?
  program     0x0     0x7dff  32256 bytes
  bootloader  0x7e00  0x7fff  512 bytes
sram          0x100   0x8ff   2 KiB                          resident firmware?
eeprom        0x0     0x3ff   1 KiB                          bootloader (resets)?, resident firmware?
? resident firmware: the program must include it, and has not answered yet
? bootloader: ATmegaBOOT reads it, and Optiboot does not

flash  [##............................]  5%  1500 of 32256 bytes (version 1)
`)
}

func TestARealCortexMIsWrittenToReadAndReset(t *testing.T) {
	t.Parallel()
	const word = 0x20008000
	program := arm.Compile(t, fmt.Sprintf(`char buffer[3000];
		int main(void) {
			REGISTER(%[1]d) = 0;
			print("boot");
			while (REGISTER(%[1]d) != 1000) {}
			print(buffer);
			print("released");
			__builtin_trap();
		}`, word))
	qemu := arm.Start(t, program)
	h := newHost(t, "[[peripherals.boards]]\nname = 'pump'\nboard = %q\ngdb = %q\nelf = %q\n", arm.ID, qemu.GDB, program.ELF)
	qemu.AwaitConsole("boot")
	h.prints("hardware map", "debug link", "RAM  [#....", "3%")
	h.prints("call hardware_memory_read register=scb.cpuid", "Cortex-M4")
	h.prints(fmt.Sprintf("call hardware_memory_write address=%d hex=e8030000", word), `"was": "00000000"`)
	qemu.AwaitConsole("released")
	qemu.Until("the fault", func() bool {
		return strings.Contains(h.run("call", "hardware_memory_read", "register=ICSR.VECTACTIVE"), "HardFault")
	})
	h.prints("call hardware_memory_read register=CFSR.UNDEFINSTR", `"value": 1`)
	if boots := strings.Count(qemu.Console(), "boot"); boots != 1 {
		t.Errorf("the program started %d times before any reset", boots)
	}
	h.prints("hardware reset", "restarted pump")
	qemu.Until("a second start", func() bool { return strings.Count(qemu.Console(), "boot") == 2 })
}

func TestSweepARealUnoIsWrittenToReadAndReset(t *testing.T) {
	onlyInSweep(t)
	t.Parallel()
	h := newHost(t, unoOnPort, avr.Start(t, avr.Uno()).Port)
	h.daemon()
	h.run("peripheral", "flash", "--resident")
	h.run("call", "gpio_write", "pin=D13", "value=1")
	h.prints("call hardware_memory_read register=ddrb.ddb5", `"meaning": "output"`)
	h.prints("call hardware_memory_write address=0x600 hex=c0ffee", `"hex": "c0ffee"`)
	h.prints("hardware reset", "restarted uno")
	h.prints("call hardware_memory_read register=ddrb.ddb5", `"meaning": "input"`)
}
