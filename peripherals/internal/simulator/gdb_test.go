package simulator_test

import (
	"bytes"
	"net"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/arm"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/simulator"
)

func servedByGDB(t *testing.T, text string) (*simulator.Board, string) {
	entry, err := boards.Builtin().Board("nucleo-f411re")
	testenv.Must(t, err)
	board, err := simulator.New(simulator.Options{Board: entry, Image: simulator.Program(entry, text, 80<<10)})
	testenv.Must(t, err)
	t.Cleanup(func() { board.Close() })
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Must(t, err)
	board.ServeGDB(listener)
	return board, listener.Addr().String()
}

func TestGDBLoadsAndComparesASimulatedBoard(t *testing.T) {
	board, address := servedByGDB(t, "old")
	before := board.Flash()
	program := arm.Compile(t, `const char filler[20000] = "#$}*";`+arm.Printing("new"))
	output := arm.Debug(t, address, program, "load", "compare-sections", "monitor reset run", "detach")
	if !strings.Contains(output, ": matched") || strings.Contains(output, "MIS-MATCHED") {
		t.Errorf("gdb printed:\n%s", output)
	}
	image := testenv.Read(t, program.Bin)
	const twoSectors = 32 << 10
	want := append(append(image, bytes.Repeat([]byte{boards.Erased}, twoSectors-len(image))...), before[twoSectors:]...)
	if !bytes.Equal(board.Flash(), want) || board.Stats().UnitWrites != 2 {
		t.Errorf("the flash is not the program in two erased sectors: %+v", board.Stats())
	}
}

func TestGDBSeesAChipWithRealFlash(t *testing.T) {
	board, address := servedByGDB(t, simulator.Crash)
	output := arm.Debug(t, address, arm.Compile(t, arm.Printing("new")),
		"x/wx 0xe0042000", "x/hx 0x1fff7a22", "x/wx 0xe000ed04", "set *(int *)0x20000100 = 0x1234", "x/wx 0x20000100",
		"maint packet vFlashErase:8000000,400", "maint packet vFlashWrite:8000010:AA", "maint packet vFlashDone")
	for _, want := range []string{"0x10006431", "0x0200", "0x00000003", "0x00001234", `"E05"`} {
		if !strings.Contains(output, want) {
			t.Errorf("no %s in:\n%s", want, output)
		}
	}
	if got := board.Flash()[16:18]; got[0] != 0xfe&'A' || got[1] != 0xe7&'A' {
		t.Errorf("a write with no erase left %x", got)
	}
}
