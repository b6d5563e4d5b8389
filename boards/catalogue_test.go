package boards

import "testing"

func TestEveryBoardsUnitsFillItsProgramArea(t *testing.T) {
	for _, board := range Builtin().Boards() {
		next := uint64(board.Flash().Start)
		for _, unit := range board.Units() {
			if uint64(unit.Start) != next {
				t.Errorf("%s has a gap before %v", board.ID, unit)
			}
			next = unit.End()
		}
		if board.MaxProgram == 0 || next != board.ProgramArea().End() {
			t.Errorf("%s's units end at 0x%x, and its program area is %v", board.ID, next, board.ProgramArea())
		}
	}
}

func TestAnImageMustFitTheProgramArea(t *testing.T) {
	for _, test := range []struct {
		board string
		span  Span
		cause string
	}{
		{"arduino-uno", Span{0, 32256}, ""},
		{"arduino-uno", Span{0, 32257}, "reaches into the bootloader"},
		{"arduino-nano", Span{30720, 1}, "reaches into the bootloader"},
		{"arduino-uno", Span{0, 40000}, "too large"},
		{"arduino-uno", Span{0x08000000, 4}, "outside the ATmega328P's flash"},
	} {
		board, _ := Builtin().Board(test.board)
		err := Image{Segments: []Segment{{test.span.Start, make([]byte, test.span.Size)}}}.Fits(board)
		if err != nil || test.cause != "" {
			wantFault(t, err, test.cause)
		}
		if err != nil && test.cause == "" {
			t.Error(err)
		}
	}
}
