package host_test

import (
	"fmt"

	"github.com/edgeclaw/edgeclaw/peripherals/host"
)

func ExampleMachine_Wire() {
	machine := host.New(host.Options{})
	defer machine.Close()
	// The first result goes in arduino.Options.ResetWire.
	_, err := machine.Wire("uno", host.Reset, "GPIO17")
	fmt.Println(err)
	_, err = machine.Wire("mega", host.Power, "!bcm17")
	fmt.Println(err)
	// Output:
	// <nil>
	// power cannot be GPIO17, which is uno's reset line
}
