package arduino

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/usbtree"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/flashtest"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/line"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/simulator"
	"github.com/edgeclaw/edgeclaw/tools"
)

// lead is a USB cable that a test can pull, at once or after some writes.
type lead struct {
	board plugged
	// standIn, unless nil, is plugged in in its place.
	standIn *simulator.Board
	cables  chan *simulator.Cable
	// pullAfter counts page writes.
	pullAfter int
	// change, unless nil, meddles with what is sent.
	change func([]byte)
}

func newLead(r rig, s setup) *lead {
	l := &lead{cables: make(chan *simulator.Cable, 100)}
	s.wire = func(cable *simulator.Cable) line.Port {
		if l.standIn != nil {
			cable.Close()
			cable = l.standIn.Plug(115200)
		}
		l.cables <- cable
		return meddler{cable, func(command []byte) []byte {
			if l.change != nil {
				l.change(command)
			}
			if len(command) > 128 {
				if l.pullAfter--; l.pullAfter == 0 {
					l.pull()
				}
			}
			return command
		}}
	}
	l.board = r.plug(s)
	return l
}

func (l *lead) pull() {
	l.board.tree.Unplug(socket)
	for len(l.cables) > 0 {
		(<-l.cables).Close()
	}
}

func (l *lead) plugIn(port string) {
	l.board.tree.Plug(usbtree.Device{ID: "2341:0043", Position: socket, Ports: map[string]string{port: ""}})
}

func TestTheDaemonFollowsABoardAndKeepsItsOutput(t *testing.T) {
	simulate(t, func(t *testing.T, r rig) {
		cable := newLead(r, setup{old: "soil=412"})
		wantError(t, r.Call("serial_read", nil), tools.Unavailable, "edgeclaw run")
		r.BeDaemon()
		time.Sleep(time.Hour)
		var output struct{ Cursor, Overflow int64 }
		reply := r.Call("serial_read", nil)
		testenv.Must(t, json.Unmarshal(reply.Result, &output))
		wantResult(t, reply, `"time":"2000-01-01T`, `"text":"soil=412"`)
		if len(cable.cables) != 1 || output.Overflow == 0 {
			t.Errorf("the port was opened %d times, and %d bytes overflowed", len(cable.cables), output.Overflow)
		}

		cable.pull()
		flashtest.WantText(t, r.AwaitEvent("board_unplugged"), `"board":"uno"`, "ttyACM0")
		wantError(t, r.Call("hardware_memory_read", nil), peripherals.PortMissing, socket)
		testenv.Must(t, json.Unmarshal(r.Call("serial_read", nil).Result, &output))
		cable.plugIn("ttyACM7")
		flashtest.WantText(t, r.AwaitEvent("board_plugged"), "ttyACM7")
		time.Sleep(2 * time.Second)
		wantResult(t, r.Call("serial_read", object{"cursor": output.Cursor}), "soil=412")
	})
}

func TestALeonardoWhoseSketchKillsUSB(t *testing.T) {
	t.Run("is rolled back once someone presses reset", func(t *testing.T) {
		simulate(t, func(t *testing.T, r rig) {
			board := r.plug(setup{id: "arduino-leonardo", old: "old"})
			r.BeDaemon()
			wantError(t, r.flash(board.program(simulator.Crash, 1000), nil), peripherals.Unhealthy, "did not come back on USB", "reset button", `"outcome":"undoing"`)
			time.Sleep(time.Hour)
			board.Reset()
			flashtest.WantText(t, r.AwaitEvent("flash_recovered"), `"outcome":"rolled_back"`, `"verified":true`)
			if !board.holds(board.program("old", 2000)) {
				t.Error("the old program is not back")
			}
		})
	})
	t.Run("can be waited for", func(t *testing.T) {
		simulate(t, func(t *testing.T, r rig) {
			board := r.plug(setup{id: "arduino-leonardo", old: simulator.Crash})
			wantError(t, r.flash(board.program("new", 1000), nil), peripherals.PortMissing)
			time.AfterFunc(40*time.Second, board.Reset)
			wantResult(t, r.flash(board.program("new", 1000), object{"wait_seconds": 60, "expect": "new"}))
		})
	})
}
