package uart_test

import (
	"fmt"

	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/uart"
)

func ExampleNew() {
	meter, err := uart.New(uart.Options{Name: "meter", Place: peripherals.Place{Path: "/dev/serial0"}, Baud: 9600, Format: "8E1"})
	if err != nil {
		fmt.Println(err)
		return
	}
	set := peripherals.NewSet(peripherals.Options{})
	defer set.Close()
	fmt.Println(meter.Name(), set.Add(meter, peripherals.Settings{}))
	// Output: meter <nil>
}
