package boards_test

import (
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/peripherals/sim"
)

func TestASimulatedBoardsProgramPassesOnEveryBoard(t *testing.T) {
	for _, board := range boards.Builtin().Boards() {
		for _, want := range []boards.Image{sim.Program(board, "hi", 5000), sim.Program(board, strings.Repeat("wordy ", 999), 0)} {
			code := want.Segments[0].Data
			for _, file := range [][]byte{code, want.IntelHex()} {
				got, err := board.Load(file, nil)
				if err == nil {
					err = board.Doubt(got.Image)
				}
				if err != nil || got.Hash() != want.Hash() || !board.StartsProgram(code[:64]) {
					t.Errorf("%s as %s: %v", board.ID, got.Format, err)
				}
			}
		}
	}
}
