package an3155

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/simulator"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestEveryNucleoIsWrittenAndReadInBothHalvesOfItsFlash(t *testing.T) {
	for _, board := range boards.Builtin().Boards() {
		if !strings.HasPrefix(board.ID, "nucleo-") {
			continue
		}
		t.Run(board.ID, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t, simulator.Options{Board: board})
				bootloader, units := r.connect(), board.Units()
				size := board.Flash().Size
				if board.ID == "nucleo-h743zi" { // it does not tell
					size = 0
				}
				if got := bootloader.Identity(); got.Signature != board.Chip.Signature || got.FlashSize != size || !strings.HasPrefix(got.Bootloader, "STM32 ROM") {
					t.Errorf("it is %+v", got)
				}
				for _, unit := range []boards.Span{units[0], units[len(units)/2], units[len(units)-1]} {
					want, got := r.content(unit), make([]byte, 601)
					testenv.Must(t, bootloader.Write(t.Context(), unit.Start, want))
					testenv.Must(t, bootloader.Read(t.Context(), unit.Start+3, got))
					if !bytes.HasPrefix(want[3:], got) {
						t.Errorf("%s reads back wrong", unit)
					}
				}
				r.checkFlash()
			})
		})
	}
}

func TestWriteSendsNoBlankWordAndTheFirstBlockLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, simulator.Options{Board: entry(t, "l476rg")})
		bootloader, page := r.connect(), bytes.Repeat([]byte{0xff}, 2048)
		clear(page[:300])
		page[1029] = 1
		var frames [][]byte
		r.tamper(func(frame []byte) []byte { frames = append(frames, frame); return frame }, nil)
		testenv.Must(t, bootloader.Write(t.Context(), flashStart, page))
		var got []boards.Span
		for i, frame := range frames {
			if bytes.Equal(frame, []byte{0x31, 0xce}) {
				got = append(got, boards.Span{Start: binary.BigEndian.Uint32(frames[i+1]) - flashStart, Size: uint32(frames[i+2][0]) + 1})
			}
		}
		if want := []boards.Span{{Start: 256, Size: 48}, {Start: 1024, Size: 8}, {Start: 0, Size: 256}}; !slices.Equal(got, want) {
			t.Errorf("wrote %v, want %v", got, want)
		}
	})
}

func TestAReadProtectedChipIsNamedAndLeftAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, simulator.Options{Board: entry(t, "f401re"), ReadProtected: true})
		wantError(t, r.connect().Read(t.Context(), flashStart, make([]byte, 16)), peripherals.NotReadable, "stm32flash -k")
		wantError(t, r.connect().Write(t.Context(), flashStart, make([]byte, 16<<10)), peripherals.WriteRefused, "read-protected")
		r.checkFlash()
	})
}

func TestTheBootloadersOwnRAMIsNotReadable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, simulator.Options{Board: entry(t, "f401re")})
		wantError(t, r.connect().Read(t.Context(), 0x20000000, make([]byte, 16)), peripherals.NotReadable, "0x20000000-0x2000000f")
	})
}

func TestWriteSaysWhyItCannot(t *testing.T) {
	// relaid is a board whose flash is all in units of one size.
	relaid := func(id string, count, size uint32) boards.Board {
		board := entry(t, id)
		board.Chip.Regions = slices.Clone(board.Chip.Regions)
		board.Chip.Regions[0].Erase, board.Chip.Regions[0].Size = []boards.EraseRun{{Count: count, Size: size}}, count*size
		board.MaxProgram = count * size
		return board
	}
	replacing := func(old, with string) func([]byte) []byte {
		return func(data []byte) []byte { return bytes.ReplaceAll(data, []byte(old), []byte(with)) }
	}
	for name, c := range map[string]struct {
		id               string
		actual           boards.Board
		unit             int
		toChip, fromChip func([]byte) []byte
		code             tools.Code
		part             string
	}{
		"a G474 with one bank":       {id: "g474re", actual: relaid("g474re", 128, 4<<10), unit: 1, code: peripherals.WrongChip, part: "4K"},
		"an F767 with two banks":     {id: "f767zi", actual: relaid("f767zi", 128, 16<<10), unit: 1, code: peripherals.WrongChip, part: "16K"},
		"an L476 that swaps banks":   {id: "l476rg", fromChip: replacing("\xaa\xf8\xef\xff", "\xaa\xf8\xff\xff"), code: peripherals.WrongChip, part: "BFB2"},
		"a chip with less flash":     {id: "f103rb", actual: relaid("f103rb", 64, 1<<10), unit: 64, code: peripherals.WriteRefused, part: "0x8010000-0x80103ff"},
		"an erase that does nothing": {id: "f103rb", unit: 2, toChip: replacing("\x00\x02\x02", "\x00\x70\x70"), code: peripherals.WriteRefused, part: "write-protected"},
		"a wire that has gone dead":  {id: "f103rb", toChip: func([]byte) []byte { return nil }, code: peripherals.LinkFailed, part: "stopped answering"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				if c.actual.ID == "" {
					c.actual = entry(t, c.id)
				}
				r := newRig(t, simulator.Options{Board: c.actual})
				r.entry = entry(t, c.id)
				bootloader, unit := r.connect(), r.entry.Units()[c.unit]
				r.tamper(c.toChip, c.fromChip)
				wantError(t, bootloader.Write(t.Context(), unit.Start, make([]byte, unit.Size)), c.code, c.part)
				r.checkFlash()
			})
		})
	}
}

func TestANACKToEveryWriteIsARefusal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, simulator.Options{Board: entry(t, "h743zi")})
		r.entry.Chip.Core = "Cortex-M4" // so its words are too short for this chip
		sector := bytes.Repeat([]byte{0xff}, 128<<10)
		sector[0] = 0
		wantError(t, r.connect().Write(t.Context(), flashStart, sector), peripherals.WriteRefused, "refused")
	})
}

func TestWriteTakesOnlyWholeUnits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, simulator.Options{Board: entry(t, "f401re")})
		wantError(t, r.connect().Write(t.Context(), flashStart, make([]byte, 256)), tools.InvalidArgs, "not an erase unit")
		r.checkFlash()
	})
}
