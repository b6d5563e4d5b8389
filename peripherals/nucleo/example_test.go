package nucleo_test

import (
	"context"
	"fmt"
	"net"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/nucleo"
	"github.com/edgeclaw/edgeclaw/peripherals/sim"
)

// A simulated board stands in for a Nucleo and its GDB server.
func Example() {
	entry, _ := boards.Builtin().Board("nucleo-f401re")
	chip, _ := sim.New(sim.Options{Board: entry, Image: sim.Program(entry, sim.Crash, 0)})
	defer chip.Close()
	server, _ := net.Listen("tcp", "127.0.0.1:0")
	chip.ServeGDB(server)

	pump, _ := nucleo.New(nucleo.Options{Name: "pump", Board: entry, GDB: server.Addr().String()})
	defer pump.Close()
	fmt.Println(pump.(peripherals.Debuggable).Fault(context.Background()))
	// Output: the core is in its HardFault handler: undefined instruction (CFSR 0x00010000, HFSR 0x40000000) <nil>
}
