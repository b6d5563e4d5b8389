package boards_test

import (
	"fmt"

	"github.com/edgeclaw/edgeclaw/boards"
)

func Example() {
	uno, _ := boards.Builtin().Board("arduino-uno")
	// A jump to itself, and three bytes for the fuses.
	file := ":02000000FFCF30\n:02000004008278\n:03000000FFDEFD23\n:00000001FF\n"
	firmware, err := uno.Load([]byte(file), nil)
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(firmware.Format, firmware.Size(), firmware.LeftOut, uno.Doubt(firmware.Image))

	_, err = uno.Load([]byte(":027E0000FFCFB2\n:00000001FF\n"), nil)
	fmt.Println(err)
	// Output:
	// Intel HEX 2 [fuses (3 bytes at 0x820000)] <nil>
	// the image reaches into the bootloader: it has data at 0x7e00-0x7e01, and a program on the Arduino Uno R3 must end by 0x7dff (32256 bytes)
}
