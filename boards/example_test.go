package boards_test

import (
	"fmt"

	"github.com/edgeclaw/edgeclaw/boards"
)

func Example() {
	uno, _ := boards.Builtin().Board("arduino-uno")
	image, _ := boards.ParseImage([]byte(":027E0000FFCFB2\n:00000001FF\n"))
	fmt.Println(image.Fits(uno))
	// Output: the image reaches into the bootloader: it has data at 0x7e00-0x7e01, and a program on the Arduino Uno R3 must end by 0x7dff (32256 bytes)
}
