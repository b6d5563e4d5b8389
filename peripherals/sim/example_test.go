package sim_test

import (
	"bufio"
	"fmt"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/peripherals/sim"
)

func Example() {
	uno, _ := boards.Builtin().Board("arduino-uno")
	board, _ := sim.New(sim.Options{Board: uno, Image: sim.Program(uno, "hello", 0)})
	defer board.Close()
	line, _ := bufio.NewReader(board.Plug(115200)).ReadString('\r')
	fmt.Printf("%q\n", line)
	// Output: "hello\r"
}
