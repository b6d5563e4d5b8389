package svd_test

import (
	"fmt"
	"log"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/svd"
)

func Example() {
	board, err := boards.Builtin().Board("nucleo-f401re")
	if err != nil {
		log.Fatal(err)
	}
	register, err := svd.Find("scb.cpuid.partno", svd.Builtin(board.Chip))
	if err != nil {
		log.Fatal(err)
	}
	reading := register.Decode([]byte{0x41, 0xc2, 0x0f, 0x41})
	fmt.Println(reading.Register, "at", register.Span, "is", reading.Value)
	fmt.Println(reading.Fields[0].Meaning)
	// Output:
	// SCB.CPUID at 0xe000ed00-0xe000ed03 is 0x410fc241
	// Cortex-M4
}
