package arm

import (
	"bufio"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

func TestALoadedProgramSurvivesResetsAndIsHeardFromItsFirstLine(t *testing.T) {
	board := Start(t, Compile(t, Printing("old")))
	board.AwaitConsole("old 1\r\n")
	port, err := os.OpenFile(board.Port, os.O_RDONLY|syscall.O_NOCTTY, 0)
	testenv.Must(t, err)
	defer port.Close()
	Debug(t, board.GDB, Compile(t, Printing(`"new"`)), "load", "monitor system_reset", "monitor system_reset", "detach")
	for lines := bufio.NewScanner(port); lines.Scan(); {
		if line := lines.Text(); strings.Contains(line, "new") {
			if !strings.HasSuffix(line, `"new" 0`) {
				t.Errorf("the first line is %q", line)
			}
			return
		}
	}
	t.Error("the port closed")
}
