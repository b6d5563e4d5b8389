package boards

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

var builtin = sync.OnceValue(Builtin)

func board(t testing.TB, id string) Board {
	t.Helper()
	found, err := builtin().Board(id)
	testenv.Must(t, err)
	return found
}

func wantFault(t *testing.T, err error, cause string) {
	t.Helper()
	if fault, ok := errors.AsType[*Error](err); !ok || !strings.Contains(fault.Cause, cause) || fault.Fix == "" {
		t.Errorf("got %v, want %q and a fix", err, cause)
	}
}

// wantVerdict wants no error when cause is empty.
func wantVerdict(t *testing.T, err error, cause string) {
	t.Helper()
	if cause != "" {
		wantFault(t, err, cause)
	} else if err != nil {
		t.Error(err)
	}
}

func wantImage(t *testing.T, got, want Image) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %d bytes in %d segments, which differ from the %d in %d wanted", got.Size(), len(got.Segments), want.Size(), len(want.Segments))
	}
}

func load(t *testing.T, board Board, file []byte) Firmware {
	t.Helper()
	firmware, err := board.Load(file, nil)
	testenv.Must(t, err)
	return firmware
}

func imageAt(address uint32, parts ...[]byte) Image {
	return Image{[]Segment{{address, slices.Concat(parts...)}}}
}

// roomy is a board that any address fits.
func roomy() Board {
	return Board{MaxProgram: 1<<32 - 1, Chip: Chip{Core: "Cortex-M4", Regions: []Region{{Name: Flash, Size: 1<<32 - 1}}}}
}

func parse(file []byte) (Image, error) {
	firmware, err := roomy().Load(file, nil)
	return firmware.Image, err
}

func randomBytes(random *rand.Rand, size int) []byte {
	data := make([]byte, size)
	for i := range data {
		data[i] = byte(random.Uint32())
	}
	return data
}

func randomImage(random *rand.Rand, limit uint32) (image Image) {
	for address := random.Uint32N(limit / 2); len(image.Segments) < 5 && address+300 < limit; {
		data := randomBytes(random, 1+random.IntN(300))
		image.Segments = append(image.Segments, Segment{address, data})
		address += uint32(len(data)) + 1 + random.Uint32N(limit/8)
	}
	return image
}

// convert runs a program that writes the file "out", and returns that.
func convert(t *testing.T, program, debianPackage string, args ...string) []byte {
	t.Helper()
	folder := t.TempDir()
	testenv.Run(t, folder, testenv.Program(t, program, debianPackage), args...)
	return testenv.Read(t, filepath.Join(folder, "out"))
}

func srecCat(t *testing.T, args ...string) []byte {
	t.Helper()
	return convert(t, "srec_cat", "srecord", args...)
}

// compile builds a source in testdata, and returns the path of the result.
func compile(t testing.TB, program, debianPackage, source string, flags ...string) string {
	t.Helper()
	compiler := testenv.Program(t, program, debianPackage)
	text, script := testenv.Read(t, "testdata/"+source), testenv.Read(t, "testdata/program.ld")
	return filepath.Join(testenv.Built(t, compiler, []any{text, script, flags}, func(folder string) {
		testenv.Write(t, folder, source, text)
		testenv.Write(t, folder, "program.ld", script)
		testenv.Run(t, folder, compiler, append(flags, "-Os", "-o", "program.elf", source)...)
	}), "program.elf")
}

func avrProgram(t testing.TB, mcu string, flags ...string) string {
	t.Helper()
	testenv.File(t, "/usr/lib/avr/include/avr/io.h", "avr-libc")
	return compile(t, "avr-gcc", "gcc-avr", "memories.c", append(flags, "-mmcu="+mcu)...)
}

type armBuild struct {
	flags               string
	start, stack, words uint32
}

func (b armBuild) program(t testing.TB) string {
	t.Helper()
	return compile(t, "arm-none-eabi-gcc", "gcc-arm-none-eabi", "program.c", strings.Fields(fmt.Sprintf(
		"%s -g -ffreestanding -nostdlib -DTABLE=%d -Wl,--defsym=flash_start=%d,--defsym=stack_top=%d -T program.ld",
		b.flags, max(b.words, 256), max(b.start, 0x08000000), max(b.stack, 0x20002000)))...)
}
