package symbols

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/avr"
)

func TestASketchsVariablesAreFoundInEachMemory(t *testing.T) {
	t.Parallel()
	source := string(testenv.Read(t, "testdata/sketch.ino"))
	for name, path := range map[string]func(t *testing.T) string{
		"Uno":        func(t *testing.T) string { return avr.Uno().Compile(t, source).ELF },
		"Mega":       func(t *testing.T) string { return avr.Mega().Compile(t, source).ELF },
		"with DWARF": func(t *testing.T) string { return sketchWithDWARF(t, source) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sketch := load(t, path(t))
			sketch.want(t, map[string]string{
				"moisture": "float = 41.5", "colour": `Colour = "Green"`, "pump": `Pump = {"trim":-3,"rate":[1.5,2]}`,
				"Pump::made": "int = 3", "made": "int = 3", "garden::level": "…int… = -7",
				"banner": `char[9] = "in flash"`, "boots": "uint16_t = 4", "label": `char * = {"address":"0x…","text":"tomato"}`,
				"hook": `function * = {"address":"0x…","symbol":"setup"}`, "setup::calls": "… = 2",
				"note.len": "… = 0", "Serial._timeout": "long unsigned int = 0",
				"calls":  `2 variables are named "calls"; use one of: …tick::calls…`,
				"unused": `the program has no variable "unused"; …volatile…`,
			})
			if value, err := sketch.read("tick::calls"); err != nil || value.Bytes[0] != 1 || value.Decoded == nil && !strings.Contains(value.Note, "-gdwarf-2") {
				t.Errorf("the static of an inlined function is %+v, %v", value, err)
			}
			for name, want := range map[string]Space{"moisture": RAM, "banner": Flash, "boots": EEPROM} {
				if value, _ := sketch.read(name); value.Space != want || value.Address > 0x400 {
					t.Errorf("%s is at %#x in %q", name, value.Address, value.Space)
				}
			}
		})
	}
}

// sketchWithDWARF builds as Arduino's own compiler does. Debian's writes stabs.
func sketchWithDWARF(t *testing.T, source string) string {
	avr.Core(t)
	builder := testenv.Program(t, "arduino-builder", "arduino-builder")
	return filepath.Join(testenv.Built(t, builder, source, func(folder string) {
		out := filepath.Dir(testenv.Write(t, folder, "out/empty", ""))
		testenv.Run(t, folder, builder, "-compile", "-fqbn", "arduino:avr:uno", "-build-path", out, "-tools", "/usr/bin",
			"-hardware", "/usr/share/arduino-builder", "-hardware", "/usr/share/arduino/hardware",
			"-prefs", "compiler.cpp.extra_flags=-DDECIMAL_DIG=__DECIMAL_DIG__ -gdwarf-2", "-prefs", "compiler.c.elf.extra_flags=-gdwarf-2",
			testenv.Write(t, folder, "sketch/sketch.ino", source))
	}), "out/sketch.ino.elf")
}

func TestAMistakenExpressionSaysHowToMendIt(t *testing.T) {
	t.Parallel()
	forARM(t, valuesSource(t), "-gdwarf-5").want(t, map[string]string{
		"moistrue":                  `the program has no variable "moistrue"; did you mean "moisture"?…`,
		"Moisture":                  `…did you mean "moisture"?…`,
		"tick":                      `"tick" is a function…`,
		"pump.nme":                  `pump has no member "nme"; did you mean "name"?`,
		"pump.beds[3]":              "bed_t[3] has no element 3; the last is [2]",
		"port.low":                  "a value of type uint16_t has no members…",
		"port[0]":                   "a value of type uint16_t has no elements…",
		"*hook":                     "the size of function is not known…",
		"spare.next->mode":          "the pointer at 0x2… is null…",
		"cursor[0xffffffff]":        "element 4294967295 lies past the end of memory…",
		"cursor[100000]":            "there is no memory there…",
		"grid[-1]":                  `"grid[-1]" is no name of a variable…`,
		"port + 1":                  `"port + 1" is no name of a variable…`,
		"":                          `"" is no name of a variable…`,
		strings.Repeat("a", 257):    "a symbol can have at most 256 characters…",
		"\ufeff grid [1] [0x2]\r\n": "int = 6",
		"pump . next . beds[02]":    `bed_t = {"depth":0,"rate":[0,0]}`,
		"::port":                    "uint16_t = 65535",
	})
}

func TestStaticsOfOneNameAreToldApart(t *testing.T) {
	t.Parallel()
	const source = `static volatile int ticks = 41;
int main(void) {
  { static volatile int twin = 1; twin++; }
  { static volatile int twin = 2; twin++; }
  return ticks;
}`
	for _, options := range []string{"-g", "-flto"} {
		program := forARM(t, source, options)
		program.want(t, map[string]string{
			"ticks":         `2 variables are named "ticks"; use one of: …main.c::ticks…`,
			"main.c::ticks": "int = 41", "'startup.c'::ticks": "uint32_t = 0", "other.c::ticks": "the program has no variable…",
		})
		_, spellings, _ := strings.Cut(program.show(t, "twin"), "use one of: ")
		first, second, _ := strings.Cut(spellings, ", ")
		if got := program.show(t, first) + program.show(t, second); got != "int = 1int = 2" && got != "int = 2int = 1" {
			t.Errorf("%s give %s", spellings, got)
		}
	}
}

func TestWithNoDebuggingInformationAVariableIsBytes(t *testing.T) {
	t.Parallel()
	program := forARM(t, valuesSource(t), "-g0")
	program.want(t, map[string]string{"port": "= null …building with -g…", "pump.mode": `the parts of "pump" are not known…-g…`})
	if value, err := program.read("balance"); err != nil || string(value.Bytes) != "\x00\x6c\xca\x88" {
		t.Errorf("got % x, %v", value.Bytes, err)
	}
	hook, _ := program.read("hook")
	if where := program.Where(uint32(littleEndian(hook.Bytes))); len(where) != 1 || where[0] != (Location{Function: "main"}) {
		t.Errorf("main is at %v", where)
	}
	forARM(t, valuesSource(t), "-s").want(t, map[string]string{"port": "…before it was stripped"})
}

func TestAnOddOrHugeValueIsStillJSON(t *testing.T) {
	t.Parallel()
	forARM(t, `float odd[] = {__builtin_nanf(""), -__builtin_inff()};
union { _Bool flag; char byte; } damaged = {.byte = 7};
char binary[3] = "\xff\x01", *garbage = binary, *wild = (char *)0x70000000;
char essay[400] = {[0 ... 398] = 'e'}, *long_text = essay;
uint32_t samples[5000] = {1};
struct { int head; uint32_t samples[5000]; int tail; } record = {7, .tail = 9};
#define FOUR(type) union { type a, b, c, d; }
FOUR(FOUR(FOUR(FOUR(FOUR(FOUR(FOUR(FOUR(FOUR(FOUR(FOUR(FOUR(char)))))))))))) bomb = {0};
struct node { struct node *next; int tail[]; } loop = {&loop, {4, 5}};
int main(void) { return 0; }`, "-w").want(t, map[string]string{
		"odd": `float[2] = ["NaN","-Inf"]`, "damaged.flag": "_Bool = 7", "binary": "char[3] = [255,1,0]",
		"garbage": `char * = {"address":"0x2…","symbol":"binary"}`, "wild": `char * = {"address":"0x70000000"}`,
		"long_text": `…"text":"` + strings.Repeat("e", 256) + `…"}`,
		"samples":   "uint32_t[5000] = [1,0,…] it is too large to show whole…", "record": `struct = {"head":7,"samples":[0,…]} it is too large…`,
		"record.tail": "int = 9", "bomb": "…it is too large to show whole…", "loop.next->next->tail[1]": "int = 5",
	})
}

func TestALinksFailureIsNotHiddenBehindAPointer(t *testing.T) {
	t.Parallel()
	program, broken, reads := forARM(t, valuesSource(t), "-gdwarf-5"), errors.New("the cable is out"), 0
	label, err := program.Lookup("label")
	testenv.Must(t, err)
	_, err = label.Read(func(space Space, address uint32, data []byte) error {
		if reads++; reads > 1 {
			return broken
		}
		return program.memory(space, address, data)
	})
	if !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
}

func TestASymbolGetsItsSourceName(t *testing.T) {
	for linkName, want := range map[string]string{
		"count.12": "count", "_ZL6banner": "banner", "_ZN6garden3bed4deepE": "garden::bed::deep", "_ZN1gL1xE": "g::x",
		"_ZZL4tickvE5calls": "tick::calls", "_ZZN4Pump3runE4ModeE5tries_0": "Pump::run::tries", "_ZN12_GLOBAL__N_15quietE": "quiet",
		"_ZNK4Pump4rateEv.constprop.2": "Pump::rate", "_ZN4PumpC2Ev": "Pump::Pump", "_ZN4PumpD1Ev": "Pump::~Pump",
		"_ZTV4Pump": "", "_ZN4RingIiE4sizeE": "", "_Z99short": "", "_ZN": "",
	} {
		if got := sourceName(linkName); got != want {
			t.Errorf("%s is %q, want %q", linkName, got, want)
		}
	}
}

func BenchmarkParse(b *testing.B) {
	file := testenv.Read(b, avr.Uno().Compile(b, string(testenv.Read(b, "testdata/sketch.ino"))).ELF)
	for b.ReportAllocs(); b.Loop(); {
		_, err := Parse(file)
		testenv.Must(b, err)
	}
}

func BenchmarkReadAStruct(b *testing.B) {
	program := forARM(b, valuesSource(b), "-gdwarf-5")
	for b.ReportAllocs(); b.Loop(); {
		_, err := program.read("pump")
		testenv.Must(b, err)
	}
}
