package avr

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/boards/firmware"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

// Core is the folder of Debian's Arduino AVR core.
func Core(t testing.TB) string {
	t.Helper()
	return filepath.Dir(testenv.File(t, "/usr/share/arduino/hardware/arduino/avr/boards.txt", "arduino-core-avr"))
}

func compiler(t testing.TB) string {
	t.Helper()
	testenv.File(t, "/usr/lib/avr/include/avr/io.h", "avr-libc")
	return testenv.Program(t, "avr-gcc", "gcc-avr")
}

func emulator(t testing.TB) string {
	t.Helper()
	testenv.File(t, "/usr/include/simavr/sim_avr.h", "libsimavr-dev")
	testenv.File(t, "/usr/include/libelf.h", "libelf-dev")
	cc := testenv.Program(t, "gcc", "gcc")
	return filepath.Join(testenv.Built(t, cc, emulatorSource, func(folder string) {
		source := testenv.Write(t, folder, "avrsim.c", emulatorSource)
		testenv.Run(t, folder, cc, "-O2", "-Wall", "-isystem", "/usr/include/simavr", "-o", "avrsim", source, "-lsimavr")
	}), "avrsim")
}

func bootloader(t testing.TB, kind Kind) string {
	t.Helper()
	sources := filepath.Join(Core(t), "bootloaders")
	if kind.bootloader != "" {
		return filepath.Join(sources, kind.bootloader)
	}
	// Debian's own build of Optiboot overruns the flash. The last two -f options
	// make the same source fit its 512 bytes.
	flags := []string{
		"-mmcu=atmega328p", "-DF_CPU=16000000L", "-DBAUD_RATE=115200", "-DLED_START_FLASHES=3", "-w", "-Os",
		"-fno-inline-small-functions", "-fno-split-wide-types", "-fno-tree-scev-cprop", "-fno-move-loop-invariants",
		"-nostartfiles", "-nostdlib", "-Wl,--section-start=.text=0x7e00,--section-start=.version=0x7ffe,--relax",
		"-o", "optiboot.elf", filepath.Join(sources, "optiboot/optiboot.c"),
	}
	return filepath.Join(testenv.Built(t, compiler(t), flags, func(folder string) {
		testenv.Run(t, folder, compiler(t), flags...)
		testenv.Run(t, folder, "avr-objcopy", "-j", ".text", "-j", ".version", "--set-section-flags", ".version=alloc,load",
			"-O", "ihex", "optiboot.elf", "optiboot.hex")
	}), "optiboot.hex")
}

// Sketch is the paths of a compiled sketch's files.
type Sketch struct {
	Hex, ELF, Bin, WithBootloader string
}

// Compile builds a sketch for this kind of board. It may include Edgeclaw.h.
func (k Kind) Compile(t testing.TB, source string) Sketch {
	t.Helper()
	Core(t)
	builder := testenv.Program(t, "arduino-builder", "arduino-builder")
	inputs := []string{k.fqbn, source}
	if strings.Contains(source, "Edgeclaw.h") {
		inputs = append(inputs, librarySource(t))
	}
	folder := testenv.Built(t, compiler(t), inputs, func(folder string) {
		libraries := filepath.Join(folder, "libraries")
		testenv.Must(t, os.CopyFS(libraries, firmware.Library()))
		objects := filepath.Join(folder, "out")
		testenv.Must(t, os.Mkdir(objects, 0o755))
		testenv.Run(t, folder, builder, "-compile", "-fqbn", k.fqbn, "-build-path", objects, "-tools", "/usr/bin", "-libraries", libraries,
			"-hardware", "/usr/share/arduino-builder", "-hardware", "/usr/share/arduino/hardware",
			"-prefs", "compiler.cpp.extra_flags=-DDECIMAL_DIG=__DECIMAL_DIG__", // Debian's avr-gcc lacks it
			testenv.Write(t, folder, "sketch/sketch.ino", source))
		testenv.Run(t, objects, "avr-objcopy", "-O", "binary", "-R", ".eeprom", "sketch.ino.elf", "sketch.ino.bin")
	})
	base := filepath.Join(folder, "out", "sketch.ino")
	return Sketch{Hex: base + ".hex", ELF: base + ".elf", Bin: base + ".bin", WithBootloader: base + ".with_bootloader.hex"}
}

func librarySource(t testing.TB) string {
	paths, err := fs.Glob(firmware.Library(), "Edgeclaw/src/*")
	testenv.Must(t, err)
	var all []byte
	for _, path := range paths {
		text, err := fs.ReadFile(firmware.Library(), path)
		testenv.Must(t, err)
		all = append(all, text...)
	}
	return string(all)
}

// Resident is the flash of a board that has the embedded resident firmware.
func (k Kind) Resident(t testing.TB) []byte {
	t.Helper()
	hexFile, _ := firmware.Resident(k.mcu)
	folder := t.TempDir()
	compiler(t)
	testenv.Run(t, folder, "avr-objcopy", "-I", "ihex", "-O", "binary", testenv.Write(t, folder, "resident.hex", hexFile), "resident.bin")
	return testenv.Read(t, filepath.Join(folder, "resident.bin"))
}

// Printing is the source of a sketch that prints text and a count, five times a second.
func Printing(text string) string {
	return `unsigned long count;
void setup() { Serial.begin(115200); }
void loop() { Serial.print("` + text + ` "); Serial.println(count++); delay(200); }
`
}
