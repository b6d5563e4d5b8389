package symbols_test

import (
	"encoding/binary"
	"fmt"
	"math"
	"os"

	"github.com/edgeclaw/edgeclaw/peripherals/internal/symbols"
)

// The program's source is testdata/example.c.
func Example() {
	contents, _ := os.ReadFile("testdata/example.elf")
	program, _ := symbols.Parse(contents)
	variable, _ := program.Lookup("beds[1].moisture")
	value, _ := variable.Read(func(space symbols.Space, address uint32, data []byte) error {
		fmt.Printf("%d bytes of %s at %#x\n", len(data), space, address)
		binary.LittleEndian.PutUint32(data, math.Float32bits(41.5)) // as a board would
		return nil
	})
	fmt.Println(value.Type, value.Decoded)
	// Output:
	// 4 bytes of sram at 0x108
	// float 41.5
}
