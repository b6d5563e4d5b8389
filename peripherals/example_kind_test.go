package peripherals_test

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/sim"
	"github.com/edgeclaw/edgeclaw/tools"
)

// radio is a kind of board. A slice stands for its protocol.
type radio struct {
	entry boards.Board
	flash []byte
}

func (r *radio) Name() string        { return "gate" }
func (r *radio) Board() boards.Board { return r.entry }
func (r *radio) Close() error        { return nil }

func (r *radio) Route() peripherals.Route {
	return peripherals.Route{Way: "radio", Present: true, Resets: true}
}

func (r *radio) Connect(context.Context, peripherals.Purpose) (peripherals.Link, error) {
	return radioLink{r.flash}, nil
}

type radioLink struct{ flash []byte }

func (l radioLink) Identity() peripherals.Identity { return peripherals.Identity{Signature: "1e950f"} }
func (l radioLink) Close(context.Context) error    { return nil }

func (l radioLink) Read(_ context.Context, region string, address uint32, data []byte) error {
	if region != boards.Flash {
		return tools.Errorf(peripherals.NotReadable, "the radio reaches only the flash")
	}
	copy(data, l.flash[address:])
	return nil
}

func (l radioLink) Write(_ context.Context, address uint32, data []byte) error {
	copy(l.flash[address:], data)
	return nil
}

// A new kind of board only moves bytes. The checks, backup, verifying and history come
// with the set.
func ExampleProgrammable() {
	entry, err := boards.Builtin().Board("arduino-pro-mini")
	check(err)
	set, gate := peripherals.NewSet(peripherals.Options{}), tools.NewRegistry(tools.Options{})
	defer set.Close()
	check(set.Add(&radio{entry, make([]byte, entry.Flash().Size)}, peripherals.Settings{}))
	check(gate.Add(set.Tools()...))

	args, _ := json.Marshal(map[string]any{"data": sim.Program(entry, "hello", 500).IntelHex()})
	reply := gate.Call(context.Background(), tools.Principal{Origin: tools.CLI}, tools.Request{Tool: "hardware_flash", Args: args})
	var report struct {
		Outcome, Way string
		Verified     bool
	}
	check(json.Unmarshal(reply.Result, &report))
	fmt.Printf("%+v\n", report)
	// Output: {Outcome:flashed Way:radio Verified:true}
}
