package arduino_test

import (
	"fmt"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/arduino"
)

func ExampleNew() {
	entry, _ := boards.Builtin().Board("arduino-nano")
	pump, _ := arduino.New(arduino.Options{Name: "pump", Board: entry, Place: peripherals.Place{Path: "/dev/serial/by-id/usb-pump"}})
	defer pump.Close()
	fmt.Println(pump.Route().Way, pump.Route().Present)
	// Output: stk500v1 false
}
