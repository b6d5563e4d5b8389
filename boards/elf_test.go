package boards

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/avr"
)

func TestAProgramIsTheSameInEveryFormatThatObjcopyWrites(t *testing.T) {
	const arm, m4 = "arm-none-eabi", "-mcpu=cortex-m4 -mthumb"
	for _, test := range []struct {
		name, board, tools string
		address            uint32
		elf                func(testing.TB) string
	}{
		{"Uno", "arduino-uno", "avr", 0, func(t testing.TB) string { return avr.Uno().Compile(t, avr.Printing("hello")).ELF }},
		{"Mega, above 64 KiB", "arduino-mega", "avr", 0, func(t testing.TB) string { return avr.Mega().Compile(t, farSketch).ELF }},
		{"Leonardo", "arduino-leonardo", "avr", 0, func(t testing.TB) string { return avr.Leonardo().Compile(t, avr.Printing("hello")).ELF }},
		{"Cortex-M0", "nucleo-f030r8", arm, 0x08000000, armBuild{flags: "-mcpu=cortex-m0 -mthumb"}.program},
		{"above 64 KiB", "nucleo-f401re", arm, 0x08000000, armBuild{flags: m4, stack: 0x20018000, words: 20000}.program},
		{"with the ELF headers in its first segment", "nucleo-f401re", arm, 0x08004200, armBuild{flags: m4, start: 0x08004200}.program},
	} {
		t.Run(test.name, func(t *testing.T) {
			board, elf := board(t, test.board), test.elf(t)
			objcopy := func(options string) []byte {
				return convert(t, test.tools+"-objcopy", "binutils-"+test.tools, append(strings.Fields(options), elf, "out")...)
			}
			want := imageAt(test.address, objcopy("-O binary"))
			for options, format := range map[string]string{
				"": formatELF, "--strip-all": formatELF, "-O ihex": formatHex,
				"-O srec": formatSRecord, "-O srec --srec-forceS3 --srec-len=7": formatSRecord,
			} {
				file := objcopy(options)
				firmware := load(t, board, file)
				if wantImage(t, firmware.Image, want); firmware.Format != format || firmware.LeftOut != nil {
					t.Errorf("%q gave %s without %q", options, firmware.Format, firmware.LeftOut)
				}
				_, err := board.Load(file, &test.address)
				wantFault(t, err, "an address is for a raw binary")
				if flag := map[string]string{formatHex: "-intel", formatSRecord: "-motorola"}[format]; flag != "" {
					wantAsSrecCatReads(t, firmware.Image, testenv.Write(t, t.TempDir(), "in", file), flag)
				}
			}
			raw, err := board.Load(want.Segments[0].Data, &test.address)
			wantImage(t, raw.Image, want)
			wantVerdict(t, err, "")
			wantVerdict(t, board.Doubt(want), "")
			code := want.Segments[0].Data
			for at := 0; at+64 <= len(code); at += int(min(board.Units()[0].Size, 256)) {
				if starts := board.StartsProgram(code[at : at+64]); starts != (at == 0) {
					t.Errorf("at 0x%x StartsProgram is %v", at, starts)
				}
			}
		})
	}
}

func TestWhatIsNotForTheFlashIsLeftOutAndNamed(t *testing.T) {
	for _, test := range []struct {
		board, tools, elf string
		want              []string
	}{
		{"arduino-uno", "avr", avrProgram(t, "atmega328p"), []string{
			"EEPROM (5 bytes at 0x810000)", "fuses (3 bytes at 0x820000)", "lock bits (1 byte at 0x830000)", "signature (3 bytes at 0x840000)",
		}},
		{"nucleo-f401re", "arm-none-eabi", armBuild{flags: "-mcpu=cortex-m4 -mthumb -DSETTINGS"}.program(t), []string{
			"OTP (4 bytes at 0x1fff7800)", "option bytes (8 bytes at 0x1fffc000)",
		}},
	} {
		board := board(t, test.board)
		objcopy := func(options string) []byte {
			return convert(t, test.tools+"-objcopy", "binutils-"+test.tools, append(strings.Fields(options), test.elf, "out")...)
		}
		want := imageAt(board.Flash().Start, objcopy("-O binary -j .text -j .data"))
		for _, options := range []string{"", "-O ihex", "-O srec"} {
			firmware := load(t, board, objcopy(options))
			if wantImage(t, firmware.Image, want); !slices.Equal(firmware.LeftOut, test.want) {
				t.Errorf("%s %s left out %q", test.board, options, firmware.LeftOut)
			}
		}
		_, err := board.Load(objcopy("-O ihex -R .text -R .data"), nil)
		wantFault(t, err, "nothing for the flash, only "+test.want[0])
	}
}

func TestAnELFFileMustBeForThisChip(t *testing.T) {
	arm := func(flags string) string { return armBuild{flags: flags}.program(t) }
	cortex := func(cpu string) string { return arm("-mthumb -mcpu=cortex-" + cpu) }
	withoutNote := func(elf string) string {
		return testenv.Write(t, t.TempDir(), "in", convert(t, "avr-objcopy", "binutils-avr", "-R", ".note.gnu.avr.deviceinfo", elf, "out"))
	}
	for _, test := range []struct{ board, elf, cause string }{
		{"arduino-uno", avrProgram(t, "atmega328"), ""},
		{"arduino-nano-168", avrProgram(t, "atmega168pa"), ""},
		{"arduino-uno", withoutNote(avrProgram(t, "atmega328p")), ""},
		{"arduino-uno", avrProgram(t, "atmega168"), `built for the "atmega168", and this chip is the ATmega328P`},
		{"arduino-uno", avrProgram(t, "atmega324p"), `built for the "atmega324p"`},
		{"arduino-leonardo", avrProgram(t, "atmega328p"), `built for the "atmega328p"`},
		{"arduino-mega", withoutNote(avrProgram(t, "atmega1280")), "avr51 family"},
		{"arduino-uno", withoutNote(avrProgram(t, "atmega2560")), "avr6 family"},
		{"arduino-uno", avrProgram(t, "atmega328p", "-c"), "an object file"},
		{"arduino-uno", cortex("m0"), "is for ARM, and the ATmega328P's core is AVR"},
		{"nucleo-f401re", avrProgram(t, "atmega328p"), "is for AVR"},
		{"nucleo-f401re", cortex("m0"), ""},
		{"nucleo-g071rb", cortex("m0"), ""},
		{"nucleo-f103rb", cortex("m3"), ""},
		{"nucleo-f401re", cortex("m4 -mfloat-abi=hard"), ""},
		{"nucleo-h743zi", cortex("m7 -mfloat-abi=hard"), ""},
		{"nucleo-f030r8", cortex("m3"), "built for ARMv7-M, and the STM32F030R8's Cortex-M0 cannot"},
		{"nucleo-f103rb", cortex("m4"), "built for ARMv7E-M"},
		{"nucleo-f401re", cortex("m7 -mfloat-abi=hard"), "floating-point unit"},
		{"nucleo-h743zi", cortex("m33"), "ARMv8-M Mainline"},
		{"nucleo-g071rb", cortex("m23"), "ARMv8-M Baseline"},
		{"nucleo-f401re", cortex("a7"), "no Cortex-M"},
		{"nucleo-f401re", arm("-marm"), "no Cortex-M"},
		{"nucleo-f401re", cortex("m4 -mbig-endian"), "big-endian"},
		{"nucleo-f401re", testenv.Program(t, "srec_cat", "srecord"), "the ELF file is"},
	} {
		_, err := board(t, test.board).Load(testenv.Read(t, test.elf), nil)
		wantVerdict(t, err, test.cause)
	}
}

// Offsets in tinyELF.
const (
	tinySegment = elfHeaderSize
	tinySection = tinySegment + elfSegmentSize
	tinyCode    = tinySection + elfSectionSize
)

// tinyELF is an ARM program of one segment and one section, with words replaced.
func tinyELF(changes map[int]uint32) []byte {
	file := make([]byte, tinyCode+400)
	copy(file, elfMagic+"\x01\x01\x01")
	for _, words := range []map[int]uint32{{
		16: machineARM<<16 | elfExecutable, 28: tinySegment, 32: tinySection, 40: elfSegmentSize << 16, 44: elfSectionSize<<16 | 1, 48: 1,
		tinySegment: segmentLoad, tinySegment + 4: tinyCode, tinySegment + 12: 0x08000000, tinySegment + 16: 400,
		tinySection + 4: 1, tinySection + 8: sectionIsAllocated, tinySection + 16: tinyCode, tinySection + 20: 400,
	}, changes} {
		for offset, word := range words {
			binary.LittleEndian.PutUint32(file[offset:], word)
		}
	}
	return file
}

func TestAnELFFileIsNotBelievedBeyondItsBytes(t *testing.T) {
	const second = tinySection + elfSectionSize
	for _, test := range []struct {
		changes map[int]uint32
		cause   string
	}{
		{nil, ""},
		{map[int]uint32{48: 0}, ""},
		{map[int]uint32{tinySegment + 20: 1<<32 - 1}, ""},
		{map[int]uint32{48: 0, tinySegment + 4: 0}, "has no sections"},
		{map[int]uint32{tinySection + 20: 3 << 30}, "a section lies past its end"},
		{map[int]uint32{tinySection + 16: 1<<32 - 1}, "a section lies past its end"},
		{map[int]uint32{tinySegment + 16: 3 << 30}, "a segment lies past its end"},
		{map[int]uint32{48: 0xffff}, "its tables lie past its end"},
		{map[int]uint32{44: 1}, "entries of the wrong size"},
		{map[int]uint32{48: 2, second + 4: 1, second + 8: sectionIsAllocated, second + 20: 400}, "claim more bytes than it has"},
		{map[int]uint32{tinySection + 4: sectionNoBits}, "holds no data"},
		{map[int]uint32{tinySegment + 12: 0x20000000}, "outside the STM32F401RE's flash"},
		{map[int]uint32{tinySegment + 12: 1<<32 - 4}, "past the end of the address space"},
		{map[int]uint32{tinySegment: segmentInterpreter}, "for an operating system"},
		{map[int]uint32{16: machineARM<<16 | 3}, "for an operating system"},
		{map[int]uint32{16: 243<<16 | elfExecutable}, "for RISC-V"},
		{map[int]uint32{4: 0x0102}, "64-bit"},
	} {
		firmware, err := board(t, "nucleo-f401re").Load(tinyELF(test.changes), nil)
		if wantVerdict(t, err, test.cause); err == nil {
			wantImage(t, firmware.Image, imageAt(0x08000000, make([]byte, 400)))
		}
	}
}

func TestADamagedELFFileIsReadOrRefused(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for id, path := range map[string]string{
		"arduino-uno": avrProgram(t, "atmega328p", "-s"), "nucleo-f401re": armBuild{flags: "-mcpu=cortex-m4 -mthumb -s -Wl,-n"}.program(t),
	} {
		board, file := board(t, id), testenv.Read(t, path)
		for size := len(elfMagic); size < len(file); size++ {
			_, err := board.Load(file[:size], nil)
			wantFault(t, err, "cut short")
		}
		for range 5000 {
			damaged := slices.Clone(file)
			for range 3 {
				damaged[random.IntN(len(file))] = byte(random.Uint32())
			}
			checkLoad(t, board, damaged)
		}
	}
}

func FuzzELF(f *testing.F) {
	f.Add(tinyELF(nil))
	f.Add(testenv.Read(f, avrProgram(f, "atmega328p", "-s")))
	f.Add(testenv.Read(f, armBuild{flags: "-mcpu=cortex-m4 -mthumb -s -Wl,-n"}.program(f)))
	f.Fuzz(checkLoadOnEachKind)
}
