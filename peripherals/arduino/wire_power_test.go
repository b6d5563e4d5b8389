package arduino

import (
	"context"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestAPowerCycleWaitsForAFlashToEnd(t *testing.T) {
	simulate(t, func(t *testing.T, r rig) {
		var board plugged
		board = r.plug(setup{old: "old", settings: peripherals.Settings{Power: func(context.Context, bool) error {
			if board.PowerCycle(); !board.holds(board.program("new", 20000)) {
				t.Error("the power was cut during the flash")
			}
			return nil
		}}})
		cycled := make(chan tools.Reply, 1)
		time.AfterFunc(time.Second, func() { cycled <- r.Call("hardware_power", object{"action": "cycle"}) })
		wantResult(t, r.flash(board.program("new", 20000), object{"expect": "new"}))
		wantResult(t, <-cycled, `"power":"on"`)
	})
}
