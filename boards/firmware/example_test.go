package firmware_test

import (
	"fmt"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/boards/firmware"
)

func ExampleResident() {
	for _, id := range []string{"arduino-uno", "arduino-mega", "arduino-leonardo"} {
		board, _ := boards.Builtin().Board(id)
		hexFile, ok := firmware.Resident(board.Chip.ID)
		if !ok {
			fmt.Println(id, "needs the library")
		} else if loaded, err := board.Load(hexFile, nil); err == nil {
			fmt.Println(id, "takes", loaded.Format)
		}
	}
	// Output:
	// arduino-uno takes Intel HEX
	// arduino-mega takes Intel HEX
	// arduino-leonardo needs the library
}
