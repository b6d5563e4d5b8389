package simulator_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/simulator"
)

func TestCopyingToTheDriveFlashesOrLeavesAFailure(t *testing.T) {
	entry, err := boards.Builtin().Board("nucleo-f030r8")
	testenv.Must(t, err)
	old := simulator.Program(entry, "old", 3000)
	for name, c := range map[string]struct {
		file    []byte
		refused bool
	}{
		"a program":     {simulator.Program(entry, "new", 3000).Segments[0].Data, false},
		"text":          {[]byte(":020000040800F2\n"), true},
		"too much":      {simulator.Program(entry, "new", 70000).Segments[0].Data, true},
		"an empty file": {nil, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			board, err := simulator.New(simulator.Options{Board: entry, Image: old})
			testenv.Must(t, err)
			folder := t.TempDir()
			defer board.Close()
			testenv.Must(t, board.ServeDrive(folder))
			testenv.Run(t, folder, "cp", testenv.Write(t, t.TempDir(), "blink.bin", c.file), ".")
			has := func(name string) bool { _, err := os.Stat(filepath.Join(folder, name)); return err == nil }
			testenv.Eventually(t, "the drive's return", func() bool { return !has("blink.bin") && has("MBED.HTM") })
			want := c.file
			if c.refused {
				want = old.Segments[0].Data
			}
			if has("FAIL.TXT") != c.refused || !bytes.HasPrefix(board.Flash(), want) {
				t.Errorf("FAIL.TXT is there: %v; the flash begins % x", has("FAIL.TXT"), board.Flash()[:48])
			}
		})
	}
}
