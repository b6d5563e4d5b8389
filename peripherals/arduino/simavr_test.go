package arduino

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/avr"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/flashtest"
)

func emulate(t testing.TB, kind avr.Kind, flash ...byte) (*flashtest.Host, *avr.Board) {
	emulated, host := avr.Start(t, kind, flash...), flashtest.NewHost(t, peripherals.Options{})
	board, err := New(Options{Name: "board", Board: entry(t, kind.ID), Place: peripherals.Place{Path: emulated.Port}})
	testenv.Must(t, err)
	testenv.Must(t, host.Add(board, peripherals.Settings{}))
	return host, emulated
}

// It prints one line, as its very first act.
const bootLine = `#include <EEPROM.h>
void setup() { Serial.begin(115200); Serial.println("boot"); for (int i = 0; i < 8; i++) EEPROM.update(300 + i, 0xa0 + i); Serial.println("stored"); }
void loop() {}
`

func TestSweepRealBootloadersTakeASketchAndGiveItBack(t *testing.T) {
	t.Parallel()
	for _, kind := range avr.Sample(avr.Uno(), avr.OldNano(), avr.Mega()) {
		bootloader := map[avr.Kind]string{avr.Uno(): "Optiboot 4.4", avr.OldNano(): "ATmegaBOOT 1.16", avr.Mega(): "stk500v2 2.10"}[kind]
		t.Run(bootloader, func(t *testing.T) {
			t.Parallel()
			old, sketch := kind.Compile(t, avr.Printing("hello")), kind.Compile(t, bootLine)
			host, emulated := emulate(t, kind, testenv.Read(t, old.Bin)...)
			before := emulated.Flash()

			reply := host.Call("hardware_flash", object{"data": testenv.Read(t, sketch.ELF), "expect": "hello", "expect_seconds": 2.5})
			wantError(t, reply, peripherals.Unhealthy, bootloader, `"rollback":{"ok":true,"verified":true}`)
			if warned := bytes.Contains(reply.Error.Details, []byte("watchdog")); warned != (kind == avr.OldNano()) {
				t.Errorf("the warnings are wrong: %s", reply.Error.Details)
			}
			if !bytes.Equal(emulated.Flash(), before) {
				t.Error("the emulator's flash is not exactly what it was")
			}
			testenv.Must(t, host.Close())
			emulated.AwaitConsole("hello 1")

			reply = host.Call("hardware_flash", object{"data": testenv.Read(t, sketch.WithBootloader), "backup": false, "expect": `\Aboot\nstored`, "expect_seconds": 100})
			wantResult(t, reply, `"health":"ok"`, "bootloader")
			if !bytes.HasPrefix(emulated.Flash(), testenv.Read(t, sketch.Bin)) {
				t.Error("the emulator's flash does not hold the sketch")
			}
			if reply = host.Call("hardware_memory_read", object{"region": "eeprom", "reset": true, "address": 301, "length": 5}); kind == avr.Uno() {
				wantError(t, reply, peripherals.NotReadable)
			} else {
				wantResult(t, reply, `"hex":"a1a2a3a4a5"`)
			}
		})
	}
}

// large is a sketch with tables in which no two pages are alike. It adds them up
// where they lie, and prints the sum and a constant.
func large(tables, size, constant int) (source, output string) {
	var text strings.Builder
	sum, state := uint32(0), uint32(1)
	text.WriteString("#include <avr/pgmspace.h>\n")
	for table := range tables {
		fmt.Fprintf(&text, "const uint8_t table%d[] __attribute__((section(\".fini1\"))) = {", table)
		for range size {
			state = state*1664525 + 1013904223
			sum += state >> 24
			fmt.Fprint(&text, state>>24, ",")
		}
		text.WriteString("};\n")
	}
	text.WriteString("void setup() {\n  Serial.begin(115200);\n  unsigned long sum = 0;\n")
	for table := range tables {
		read := fmt.Sprintf("pgm_read_byte(table%d + i)", table)
		if tables*size > 1<<16 {
			read = fmt.Sprintf("pgm_read_byte_far(pgm_get_far_address(table%d) + i)", table)
		}
		fmt.Fprintf(&text, "  for (unsigned i = 0; i < %d; i++) sum += %s;\n", size, read)
	}
	fmt.Fprintf(&text, "  Serial.print(sum);\n  Serial.print(' ');\n  Serial.println(%d);\n}\nvoid loop() {}\n", constant)
	return text.String(), fmt.Sprint(sum, " ", constant)
}

// It takes half a minute on the wire alone.
func TestSweepAMegaRunsALargeSketch(t *testing.T) {
	if !testenv.Thorough() {
		t.Skip("make sweep runs it")
	}
	t.Parallel()
	const least = 128 << 10
	source, output := large(6, 22000, 1001)
	sketch := avr.Mega().Compile(t, source)
	host, emulated := emulate(t, avr.Mega())
	wantResult(t, host.Call("hardware_flash", object{"data": testenv.Read(t, sketch.Hex), "backup": false, "expect": output, "expect_seconds": 100}))
	if want := testenv.Read(t, sketch.Bin); len(want) <= least || !bytes.HasPrefix(emulated.Flash(), want) {
		t.Errorf("the emulator's flash does not hold the sketch's %d bytes", len(want))
	}
}
