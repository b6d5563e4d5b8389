package simulator_test

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/avr"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/simulator"
)

func TestAvrdudeFlashesAndVerifiesASimulatedBoard(t *testing.T) {
	for _, kind := range []avr.Kind{avr.Uno(), avr.OldNano(), avr.Mega(), avr.Leonardo()} {
		t.Run(kind.ID, func(t *testing.T) {
			t.Parallel()
			entry, err := boards.Builtin().Board(kind.ID)
			testenv.Must(t, err)
			board, err := simulator.New(simulator.Options{Board: entry, Image: simulator.Program(entry, "old", 4000)})
			testenv.Must(t, err)
			defer board.Close()
			port := filepath.Join(t.TempDir(), "port")
			testenv.Must(t, board.ServePTY(port))
			sketch := kind.Compile(t, avr.Printing("hello"))
			board.Reset() // avrdude makes no 1200-baud touch
			want := testenv.Read(t, sketch.Bin)
			if output := kind.Avrdude(t, port, "-U", "flash:w:"+sketch.Hex+":i"); !strings.Contains(output, fmt.Sprint(len(want), " bytes of flash verified")) {
				t.Errorf("avrdude printed %s", output)
			}
			if !bytes.HasPrefix(board.Flash(), want) {
				t.Error("the flash does not hold the sketch")
			}
		})
	}
}
