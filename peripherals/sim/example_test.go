package sim_test

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/peripherals/sim"
)

// Any program can open the port, as it would a real Uno's.
func Example() {
	folder, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(folder)
	uno, _ := boards.Builtin().Board("arduino-uno")
	board, _ := sim.New(sim.Options{Board: uno, Image: sim.Program(uno, "hello", 0)})
	defer board.Close()
	_ = board.ServePTY(filepath.Join(folder, "uno"))

	port, _ := os.Open(filepath.Join(folder, "uno"))
	defer port.Close()
	line, _ := bufio.NewReader(port).ReadString('\n')
	fmt.Println(strings.TrimSpace(line))
	// Output: hello
}
