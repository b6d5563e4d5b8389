package boards

import (
	"bytes"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/avr"
)

// farSketch has its variables' first values above 64 KiB, and they end in FF.
const farSketch = `asm(".section .progmem.data,\"a\"\nbulk: .fill 70000,1,0x5a\n.text");
extern const char bulk[];
#define FF8 -1, -1, -1, -1, -1, -1, -1, -1
volatile long last[] = {FF8, FF8, FF8, FF8, FF8, FF8, FF8, FF8, FF8, FF8};
void setup() { PORTB = pgm_read_byte(bulk + PINB); }
void loop() { PORTB = last[PINB]; }
`

const emptySketch = "void setup() {}\nvoid loop() {}\n"

func wantSketch(t *testing.T, board Board, export []byte, want Image, address string) {
	t.Helper()
	firmware := load(t, board, export)
	wantImage(t, firmware.Image, want)
	if named := strings.Join(firmware.LeftOut, ";"); !strings.HasPrefix(named, "bootloader (") || !strings.HasSuffix(named, " bytes at "+address+")") {
		t.Errorf("left out %q, want the bootloader at %s", named, address)
	}
}

func TestTheSketchOfARealExportIsKept(t *testing.T) {
	for _, test := range []struct {
		kind                   avr.Kind
		source, board, address string
	}{
		{avr.Uno(), avr.Printing("hello"), "arduino-uno", "0x7e00"},
		{avr.Uno(), avr.Printing("hello"), "arduino-nano", "0x7e00"},
		{avr.Mega(), farSketch, "arduino-mega", "0x3e000"},
	} {
		board, sketch := board(t, test.board), test.kind.Compile(t, test.source)
		wantSketch(t, board, testenv.Read(t, sketch.WithBootloader), imageAt(0, testenv.Read(t, sketch.Bin)), test.address)
	}
}

func TestPaddingIsDroppedAndASketchsOwnErasedBytesAreNot(t *testing.T) {
	const old = "atmega/ATmegaBOOT_168_atmega328.hex"
	far := avr.Mega().Compile(t, farSketch)
	if !bytes.HasSuffix(testenv.Read(t, far.Bin), bytes.Repeat([]byte{Erased}, 300)) {
		t.Fatal("the sketch does not end in erased bytes")
	}
	for _, test := range []struct {
		sketch                     avr.Sketch
		board, bootloader, address string
	}{
		{avr.Uno().Compile(t, avr.Printing("hello")), "arduino-nano-old", old, "0x7800"},
		{avr.Uno().Compile(t, emptySketch), "arduino-pro-mini", old, "0x7800"},
		{avr.Uno().Compile(t, emptySketch), "arduino-nano-168", "atmega/ATmegaBOOT_168_diecimila.hex", "0x3800"},
		{far, "arduino-mega", "stk500v2/stk500boot_v2_mega2560.hex", "0x3e000"},
	} {
		both := []string{"(", test.sketch.Hex, "-intel", filepath.Join(avr.Core(t), "bootloaders", test.bootloader), "-intel", ")"}
		for _, options := range []string{"-o out -intel", "-fill 0xff 0 " + test.address + " -o out -intel", "-fill 0xff 0 " + test.address + " -o out -binary"} {
			export := srecCat(t, slices.Concat(both, strings.Fields(options))...)
			wantSketch(t, board(t, test.board), export, imageAt(0, testenv.Read(t, test.sketch.Bin)), test.address)
		}
	}
}

func TestAProgramThatOverrunsIsNoExport(t *testing.T) {
	sketch := avr.Uno().Compile(t, avr.Printing("hello"))
	code, uno, nano := testenv.Read(t, sketch.Bin), board(t, "arduino-uno"), board(t, "arduino-nano")
	for shift := 0; shift < len(code); shift += 2 { // each of its instructions in turn lies at the bootloader's start
		file := slices.Concat(code, make([]byte, int(nano.MaxProgram)-len(code)), code[shift:min(shift+2048, len(code))])
		_, err := nano.Load(file, nil)
		wantFault(t, err, "reaches into the bootloader")
	}

	// arduino-builder joins the two files before it looks at the sketch's size.
	export := testenv.Read(t, sketch.WithBootloader)
	const firstRecord = ":107E0000"
	_, optiboot, _ := bytes.Cut(export, []byte(firstRecord))
	optiboot = append([]byte(firstRecord), optiboot...)
	exportOf := func(size int) (Image, []byte) {
		image := imageAt(0, code, randomBytes(rand.New(rand.NewPCG(1, 0)), size-len(code)))
		return image, append(bytes.TrimSuffix(image.IntelHex(), []byte(":00000001FF\n")), optiboot...)
	}
	full, file := exportOf(32256)
	wantSketch(t, uno, file, full, "0x7e00")
	_, err := nano.Load(file, nil)
	wantFault(t, err, "must end by 0x77ff")
	_, file = exportOf(32258)
	_, err = uno.Load(file, nil)
	wantFault(t, err, "overlap at address 0x7e00")
	_, err = uno.Load(optiboot, nil)
	wantFault(t, err, "must end by 0x7dff")
}
