package simulator_test

import (
	"bytes"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/simulator"
)

func romBoard(t *testing.T, id string, protected bool) (boards.Board, *simulator.Board) {
	entry, err := boards.Builtin().Board(id)
	testenv.Must(t, err)
	board, err := simulator.New(simulator.Options{Board: entry, Image: simulator.Program(entry, "old", 40000), ReadProtected: protected})
	testenv.Must(t, err)
	t.Cleanup(func() { board.Close() })
	board.EnterBootloader()
	return entry, board
}

// romFlasher puts the board on a pty, which has no parity, and runs stm32flash.
func romFlasher(t *testing.T, board *simulator.Board) func(args ...string) (string, error) {
	program, port := testenv.Program(t, "stm32flash", "stm32flash"), filepath.Join(t.TempDir(), "port")
	testenv.Must(t, board.ServePTY(port))
	return func(args ...string) (string, error) {
		output, err := exec.CommandContext(t.Context(), program, slices.Concat([]string{"-m", "8n1", "-b", "115200"}, args, []string{port})...).CombinedOutput()
		return string(output), err
	}
}

func TestStm32flashWritesVerifiesAndReadsTheSimulatedROM(t *testing.T) {
	for _, id := range []string{"f103rb", "f030r8", "f401re", "l476rg", "g071rb", "g474re", "f767zi", "h743zi"} {
		t.Run(id, func(t *testing.T) {
			t.Parallel()
			entry, board := romBoard(t, "nucleo-"+id, false)
			flasher, folder := romFlasher(t, board), t.TempDir()
			want, before := simulator.Program(entry, "new", 5120).Segments[0].Data, board.Flash()
			span := fmt.Sprintf("0x08000000:%d", len(want))
			// The second run finds the bootloader already synchronised.
			for _, args := range [][]string{{"-w", testenv.Write(t, folder, "new.bin", want), "-v"}, {"-r", folder + "/back.bin"}} {
				if output, err := flasher(append(args, "-S", span)...); err != nil || !strings.Contains(output, "0x0"+entry.Chip.Signature) {
					t.Fatalf("stm32flash %s: %v\n%s", args[0], err, output)
				}
			}
			if !bytes.HasPrefix(board.Flash(), want) || !bytes.Equal(testenv.Read(t, folder+"/back.bin"), want) {
				t.Error("the flash, or what was read from it, is not the new program")
			}
			units := entry.Units()
			next := units[slices.IndexFunc(units, func(unit boards.Span) bool { return unit.Start-units[0].Start >= 5120 })].Start - units[0].Start
			if !bytes.Equal(board.Flash()[next:], before[next:]) || bytes.Count(board.Flash()[:next], []byte{0xff}) < int(next)-len(want) {
				t.Error("the erase did not end where the last unit does")
			}
		})
	}
}

func TestStm32flashReadsAProtectedROMOnlyAfterErasingIt(t *testing.T) {
	_, board := romBoard(t, "nucleo-f401re", true)
	flasher, back := romFlasher(t, board), filepath.Join(t.TempDir(), "back.bin")
	if output, err := flasher("-r", back, "-S", "0x08000000:256"); err == nil {
		t.Fatalf("it was read:\n%s", output)
	}
	for _, args := range [][]string{{"-k"}, {"-r", back, "-S", "0x08000000:256"}} {
		if output, err := flasher(args...); err != nil {
			t.Fatalf("stm32flash %s: %v\n%s", args[0], err, output)
		}
	}
	if got := testenv.Read(t, back); !bytes.Equal(got, bytes.Repeat([]byte{0xff}, 256)) {
		t.Errorf("read % x", got)
	}
}

func TestROMWritesAsTheFamilysFlashDoes(t *testing.T) {
	const greet, write, atStart, atBlank = "\x7f", "\x31\xce", "\x08\x00\x00\x00\x08", "\x08\x01\x00\x00\x09"
	const four, eight = "\x03\x00\x00\x00\x00\x03", "\x07\x00\x00\x00\x00\x00\x00\x00\x00\x07"
	for name, c := range map[string]struct {
		id, sent string
		answer   byte
	}{
		"an F4 clears bits in what is there": {"f401re", atStart + four, 0x79},
		"an F1 refuses unerased flash":       {"f103rb", atStart + four, 0x1f},
		"an L4 refuses half a word":          {"l476rg", atBlank + four, 0x1f},
		"an L4 takes a whole word":           {"l476rg", atBlank + eight, 0x79},
		"an H7's word is longer":             {"h743zi", atBlank + eight, 0x1f},
		"a wrong checksum":                   {"f401re", atBlank + four[:5] + "\x04", 0x1f},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				_, board := romBoard(t, "nucleo-"+c.id, false)
				before, cable, answers := board.Flash(), board.Plug(57600), make([]byte, 4)
				_, err := io.WriteString(cable, greet)
				testenv.Must(t, err)
				synctest.Wait()
				_, _ = io.WriteString(cable, write+c.sent)
				_, err = io.ReadFull(cable, answers)
				testenv.Must(t, err)
				if changed := !bytes.Equal(board.Flash(), before); !bytes.Equal(answers, []byte{0x79, 0x79, 0x79, c.answer}) || changed != (c.answer == 0x79) {
					t.Errorf("answered % x; flash changed: %v", answers, changed)
				}
			})
		})
	}
}
