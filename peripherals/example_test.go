package peripherals_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/arduino"
	"github.com/edgeclaw/edgeclaw/peripherals/sim"
	"github.com/edgeclaw/edgeclaw/tools"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// A simulated Uno stands where a real one's port would.
func Example() {
	folder, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(folder)
	port := filepath.Join(folder, "uno")
	entry, err := boards.Builtin().Board("arduino-uno")
	check(err)
	simulated, err := sim.New(sim.Options{Board: entry})
	check(err)
	defer simulated.Close()
	check(simulated.ServePTY(port))

	uno, err := arduino.New(arduino.Options{Name: "uno", Board: entry, Place: peripherals.Place{Path: port}})
	check(err)
	set, gate := peripherals.NewSet(peripherals.Options{}), tools.NewRegistry(tools.Options{})
	defer set.Close()
	check(set.Add(uno, peripherals.Settings{}))
	check(gate.Add(set.Tools()...))

	args, _ := json.Marshal(map[string]any{"data": sim.Program(entry, "hello", 500).IntelHex()})
	request := tools.Request{Tool: "hardware_flash", Args: args}
	fmt.Println(gate.Call(context.Background(), tools.Principal{Origin: tools.MQTT}, request).Error)
	fmt.Println(gate.Call(context.Background(), tools.Principal{Origin: tools.CLI}, request).OK)
	// Output:
	// hardware_flash needs "flash", which is not allowed for mqtt
	// true
}
