package arduino

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/flashtest"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/simulator"
)

// interrupt pulls the cable in the middle of a flash from "old" to "new".
func interrupt(t *testing.T, r rig, id string) *lead {
	cable := newLead(r, setup{id: id, old: "old"})
	cable.pullAfter = 4
	wantError(t, r.flash(cable.board.program("new", 1000), object{"expect": "new"}), peripherals.Interrupted, "journal", `"outcome":"writing"`)
	return cable
}

func TestAPulledCable(t *testing.T) {
	t.Run("is seen to by the daemon", func(t *testing.T) {
		simulate(t, func(t *testing.T, r rig) {
			cable := interrupt(t, r, "arduino-uno")
			r.BeDaemon()
			time.Sleep(24 * time.Hour)
			cable.plugIn("ttyACM1")
			flashtest.WantText(t, r.AwaitEvent("flash_recovered"), `"outcome":"flashed"`, `"health":"ok"`)
			r.wantHistory("2:flashed* 1:found")
		})
	})
	t.Run("is seen to before the next call", func(t *testing.T) {
		simulate(t, func(t *testing.T, r rig) {
			cable := interrupt(t, r, "arduino-uno")
			wantError(t, r.flash(cable.board.program("newer", 500), nil), peripherals.PortMissing, "comes first")
			wantResult(t, r.Call("peripheral_list", nil), `"unfinished_flash":true`)
			cable.plugIn("ttyACM1")
			wantResult(t, r.flash(cable.board.program("newer", 500), object{"dry_run": true}), "finished or undone first")
			wantResult(t, r.Call("hardware_memory_read", object{"length": 1000}), fmt.Sprintf("%x", cable.board.program("new", 1000).Segments[0].Data))
		})
	})
	t.Run("leaves alone a board that someone has mended", func(t *testing.T) {
		simulate(t, func(t *testing.T, r rig) {
			cable := interrupt(t, r, "arduino-uno")
			cable.plugIn("ttyACM1")
			byHand(t, cable.board, "mended", 1000)
			r.BeDaemon()
			flashtest.WantText(t, r.AwaitEvent("flash_recovered"), `"outcome":"superseded"`)
			if !cable.board.holds(cable.board.program("mended", 1000)) {
				t.Error("their program is gone")
			}
		})
	})
	t.Run("is undone when it happens again and again", func(t *testing.T) {
		simulate(t, func(t *testing.T, r rig) {
			cable := interrupt(t, r, "arduino-uno")
			for range 2 {
				cable.pullAfter = 1
				cable.plugIn("ttyACM1")
				wantError(t, r.Call("hardware_rollback", nil), peripherals.Interrupted)
			}
			cable.plugIn("ttyACM1")
			r.BeDaemon()
			flashtest.WantText(t, r.AwaitEvent("flash_recovered"), `"outcome":"rolled_back"`, "interrupted 3 times")
		})
	})
}

func TestAnotherBoardInItsPlaceIsLeftAloneAndOursIsNotForgotten(t *testing.T) {
	uno := entry(t, "arduino-uno")
	twin := simulator.Program(uno, "old", 2000)
	twin.Segments[0].Data[500]++ // the same sketch, with another constant
	for _, theirs := range []boards.Image{simulator.Program(uno, "heater", 2000), twin} {
		simulate(t, func(t *testing.T, r rig) {
			cable, other := interrupt(t, r, uno.ID), powerUp(t, simulator.Options{Board: uno, Image: theirs})
			cable.standIn = other.Board
			cable.plugIn("ttyACM0")
			r.BeDaemon()
			flashtest.WantText(t, r.AwaitEvent("flash_recovered"), `"outcome":"superseded"`)
			time.Sleep(time.Minute)
			cable.pull()
			cable.standIn = nil
			r.AwaitEvent("board_unplugged")
			cable.plugIn("ttyACM0")
			flashtest.WantText(t, r.AwaitEvent("flash_recovered"), `"outcome":"rolled_back"`)
			if other.Stats().UnitWrites > 0 || !cable.board.holds(cable.board.program("old", 2000)) {
				t.Error("the other board was written, or ours is not as it was")
			}
		})
	}
}

func TestABadByteInTheLastWriteJustBeforeACutIsOurs(t *testing.T) {
	simulate(t, func(t *testing.T, r rig) {
		cable := newLead(r, setup{old: "old"})
		image, step := cable.board.program("new", 1000), 0
		cable.change = func(command []byte) {
			if step == 1 {
				step++
				cable.pull()
			} else if step == 0 && bytes.Contains(command, image.Segments[0].Data[:128]) {
				step++
				command[54] ^= 1
			}
		}
		wantError(t, r.flash(image, nil), peripherals.Interrupted)
		cable.plugIn("ttyACM0")
		r.BeDaemon()
		if flashtest.WantText(t, r.AwaitEvent("flash_recovered"), `"outcome":"flashed"`); !cable.board.holds(image) {
			t.Error("the board does not hold the image")
		}
	})
}

func TestABadSpellOnTheWireIsNotFinal(t *testing.T) {
	for backup, want := range map[bool]string{true: "rolled_back", false: "flashed"} {
		simulate(t, func(t *testing.T, r rig) {
			pages, until := 0, time.Time{}
			board := r.plug(setup{old: "old", wire: meddle(func(command []byte) []byte {
				if len(command) > 128 {
					if pages++; pages == 4 {
						until = time.Now().Add(2 * time.Minute)
					}
					if time.Now().Before(until) {
						return command[:len(command)-1]
					}
				}
				return command
			})})
			r.BeDaemon()
			if reply := r.flash(board.program("new", 1000), object{"backup": backup}); reply.OK || !strings.Contains(reply.Error.Hint, "journal") {
				t.Errorf("got %+v", reply)
			}
			flashtest.WantText(t, r.AwaitEvent("flash_recovered"), `"outcome":"`+want+`"`)
		})
	}
}

func TestForceIsTheWayPastAFlashThatCannotEnd(t *testing.T) {
	simulate(t, func(t *testing.T, r rig) {
		board := r.plug(setup{id: "arduino-mega", old: "old", wire: meddle(func(frame []byte) []byte {
			if bytes.Contains(frame, []byte("!!!")) {
				return nil
			}
			return frame
		})})
		wantError(t, r.flash(board.program("!!!", 1000), object{"backup": false}), peripherals.Interrupted)
		wantError(t, r.flash(board.program("calm", 1000), nil), peripherals.Interrupted, "unless this one is forced")
		wantResult(t, r.flash(board.program("calm", 1000), object{"force": true, "expect": "calm"}))
		r.wantHistory("2:flashed* 1:failed")
	})
}

func TestRecoveryAfterTheHostHasChanged(t *testing.T) {
	for name, test := range map[string]struct {
		after        setup
		damage       bool
		event, wants string
	}{
		"another board with that chip": {setup{id: "arduino-nano-old"}, false, "flash_recovered", `"outcome":"flashed"`},
		"another name":                 {setup{id: "arduino-nano", name: "pump"}, false, "flash_orphaned", `"board":"uno"`},
		"the new image is damaged":     {setup{id: "arduino-nano"}, true, "flash_recovered", `"outcome":"rolled_back"`},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, r rig) {
				disk := &flashtest.Disk{}
				r.Host = flashtest.NewHost(t, peripherals.Options{Journal: disk})
				cable := interrupt(t, r, "arduino-nano")
				testenv.Must(t, r.Close())
				if cable.plugIn("ttyACM0"); test.damage {
					testenv.Must(t, disk.Commit(map[string][]byte{"image/" + cable.board.program("new", 1000).Hash(): []byte("x")}))
				}
				r.Host = flashtest.NewHost(t, peripherals.Options{Journal: disk})
				r.attach(cable.board, test.after)
				r.BeDaemon()
				flashtest.WantText(t, r.AwaitEvent(test.event), test.wants)
			})
		})
	}
}
