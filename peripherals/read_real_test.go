package peripherals_test

import (
	"encoding/json"
	"errors"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/arm"
	"github.com/edgeclaw/edgeclaw/internal/testenv/avr"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/arduino"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/flashtest"
	"github.com/edgeclaw/edgeclaw/tools"
)

// readRemotely reads as a caller who may do nothing else.
func readRemotely(t *testing.T, host *flashtest.Host, args flashtest.Args) tools.Reply {
	return host.CallAs(t.Context(), tools.MQTT, "hardware_memory_read", args)
}

func numberNamed(t *testing.T, host *flashtest.Host, symbol string) float64 {
	t.Helper()
	reply := readRemotely(t, host, flashtest.Args{"symbol": symbol})
	flashtest.WantResult(t, reply, `"reset":false`)
	var result struct{ Value float64 }
	testenv.Must(t, json.Unmarshal(reply.Result, &result))
	return result.Value
}

const gardenProgram = `struct { enum { DRY, WET } state; float depth[2]; int trim : 5; } bed;
struct { uint32_t status, data; } *uart = (void *)0x40004400;
const char *label = "tomato";
const char filler[20000] = {[10000] = FILLER};
volatile uint32_t count;
int main(void) {
  bed.state = WET, bed.depth[1] = 2.5f, bed.trim = -7;
  for (print("ready");; sleep_ms(50)) count++;
}`

func TestARunningCortexMIsReadByNameAsGDBReadsIt(t *testing.T) {
	t.Parallel()
	program := arm.Compile(t, gardenProgram, "-DFILLER=1")
	host, qemu := inspectQEMU(t, program, peripherals.Settings{ELF: program.ELF})
	qemu.AwaitConsole("ready")
	printed := arm.Debug(t, qemu.GDB, program, "print bed", "print &bed", "detach")
	flashtest.WantText(t, printed, "{state = WET, depth = {0, 2.5}, trim = -7}")
	flashtest.WantResult(t, readRemotely(t, host, flashtest.Args{"symbol": "bed"}),
		`"value":{"state":"WET","depth":[0,2.5],"trim":-7}`, `"region":"sram","address":"`+regexp.MustCompile(`(0x\w+) <bed>`).FindStringSubmatch(printed)[1])
	flashtest.WantResult(t, readRemotely(t, host, flashtest.Args{"symbol": "label"}), `"text":"tomato"`)
	flashtest.WantResult(t, readRemotely(t, host, flashtest.Args{"address": "0xe000ed00", "length": 4}), `"region":"bus"`, `"hex":"40c20f41"`)
	flashtest.WantResult(t, readRemotely(t, host, flashtest.Args{"register": "SCB.CPUID"}), `0x410fc240`)
	for _, test := range []struct {
		args flashtest.Args
		code tools.Code
		says string
	}{
		{flashtest.Args{"symbol": "uart->data"}, peripherals.NotReadable, "by register or address"},
		{flashtest.Args{"symbol": "cuont"}, tools.NotFound, `did you mean "count"`},
		{flashtest.Args{"symbol": "bed.depth[2]"}, tools.InvalidArgs, "the last is [1]"},
		{flashtest.Args{"symbol": "bed", "address": 0}, tools.InvalidArgs, "only one"},
		{flashtest.Args{"address": "0x70000000"}, peripherals.NotReadable, "0x70000000"},
		{flashtest.Args{"address": "0xfffffffe"}, tools.InvalidArgs, "no memory"},
		{flashtest.Args{"register": "SCB.CPUID", "force": true}, tools.Denied, "hardware_memory_read:force"},
	} {
		flashtest.WantError(t, readRemotely(t, host, test.args), test.code, test.says)
	}
	first := numberNamed(t, host, "count")
	qemu.Until("the program to go on", func() bool { return numberNamed(t, host, "count") > first })
	if boots := strings.Count(qemu.Console(), "ready"); boots != 1 {
		t.Errorf("the program started %d times", boots)
	}
}

func TestAProgramFlashedBehindOurBackIsNotDecoded(t *testing.T) {
	t.Parallel()
	program, path := arm.Compile(t, gardenProgram, "-DFILLER=1"), t.TempDir()+"/program.elf"
	host, qemu := inspectQEMU(t, program, peripherals.Settings{ELF: path})
	count := flashtest.Args{"symbol": "count"}
	flashtest.WantError(t, readRemotely(t, host, count), tools.NotFound, "correct elf")
	testenv.Must(t, os.WriteFile(path, testenv.Read(t, program.Hex), 0o600))
	flashtest.WantError(t, readRemotely(t, host, count), peripherals.WrongELF, "no ELF file")
	flashtest.WantResult(t, host.Call("hardware_flash", flashtest.Args{"data": testenv.Read(t, arm.Compile(t, gardenProgram, "-DFILLER=3").ELF)}))
	flashtest.WantResult(t, readRemotely(t, host, count), `"elf":"version 2"`)

	// It differs in one byte, which a few polls' samples get to.
	arm.Debug(t, qemu.GDB, program, "load", "monitor system_reset", "detach")
	reply := readRemotely(t, host, count)
	for polls := 1; reply.OK && polls < 5; polls++ {
		reply = readRemotely(t, host, count)
	}
	flashtest.WantError(t, reply, peripherals.WrongELF, "holds another program", "version 2")
	testenv.Must(t, os.WriteFile(path, testenv.Read(t, program.ELF), 0o600))
	flashtest.WantResult(t, readRemotely(t, host, count), `program.elf"`)

	// A poll does not open the file again while its size and time stay the same.
	info, err := os.Stat(path)
	testenv.Must(t, errors.Join(err, os.WriteFile(path, make([]byte, info.Size()), 0o600), os.Chtimes(path, info.ModTime(), info.ModTime())))
	flashtest.WantResult(t, readRemotely(t, host, count), `program.elf"`)

	arm.Debug(t, qemu.GDB, arm.Compile(t, arm.Printing("other")), "load", "monitor system_reset", "detach")
	flashtest.WantError(t, readRemotely(t, host, count), peripherals.WrongELF, "holds another program")
}

const gardenSketch = `#include <Edgeclaw.h>
#include <avr/eeprom.h>
volatile unsigned long counter;
const char banner[] PROGMEM = "in flash";
uint16_t boots EEMEM;
String crop;
void setup() {
  Serial.begin(115200);
  Serial.println((__FlashStringHelper *)banner);
  eeprom_update_word(&boots, 513);
  pinMode(13, OUTPUT);
  crop = "tomato";
}
void loop() { Edgeclaw.poll(); counter++; delay(20); }
`

func inspectUno(t *testing.T, flash, elf string) (*flashtest.Host, *avr.Board) {
	emulated, host := avr.Start(t, avr.Uno(), testenv.Read(t, flash)...), flashtest.NewHost(t, peripherals.Options{})
	entry, err := boards.Builtin().Board(emulated.ID)
	testenv.Must(t, err)
	board, err := arduino.New(arduino.Options{Name: "uno", Board: entry, Place: peripherals.Place{Path: emulated.Port}})
	testenv.Must(t, err)
	testenv.Must(t, host.Add(board, peripherals.Settings{ELF: elf}))
	return host, emulated
}

func TestARunningSketchsVariableIsReadByNameWithNoReset(t *testing.T) {
	t.Parallel()
	sketch := avr.Uno().Compile(t, gardenSketch)
	host, emulated := inspectUno(t, sketch.Bin, sketch.ELF)
	// Opening the port restarts it. A daemon has done that once, as it started.
	flashtest.WantResult(t, host.Call("hardware_memory_read", flashtest.Args{"symbol": "counter"}), `"length":4`, `"reset":true`)
	first := numberNamed(t, host, "counter")
	emulated.Until("the counter to go on", func() bool { return numberNamed(t, host, "counter") > first })
	for says, args := range map[string]flashtest.Args{
		`"value":"in flash","elf"`:   {"symbol": "banner"},
		`"value":513`:                {"symbol": "boots"},
		`"text":"tomato"`:            {"symbol": "crop"},
		`"value":"0x20"`:             {"register": "DDRB"},
		`"hex":"20"`:                 {"region": "sram", "address": "0x24", "length": 1},
		`"hex":"0102"`:               {"region": "eeprom", "length": 2},
		`"region":"flash","address"`: {"length": 16},
	} {
		flashtest.WantResult(t, readRemotely(t, host, args), says, `"reset":false`)
	}
	flashtest.WantError(t, readRemotely(t, host, flashtest.Args{"reset": true}), tools.Denied, "actuate")
	flashtest.WantError(t, host.Call("hardware_memory_read", flashtest.Args{"region": "sram", "reset": true}), peripherals.NotReadable, "leave out reset")
	if resets := emulated.Resets(); resets != 1 {
		t.Errorf("there were %d resets, want only the one from opening the port", resets)
	}
	flashtest.WantResult(t, host.Call("hardware_memory_read", flashtest.Args{"symbol": "banner", "reset": true}), `"value":"in flash"`, `"reset":true`)
}

func TestASketchIsNotDecodedWithAnotherOnesELF(t *testing.T) {
	t.Parallel()
	host, _ := inspectUno(t, avr.Uno().Compile(t, gardenSketch).Bin, avr.Uno().Compile(t, avr.Printing("old")).ELF)
	flashtest.WantError(t, host.Call("hardware_memory_read", flashtest.Args{"symbol": "count"}), peripherals.WrongELF, "holds another program")
}
