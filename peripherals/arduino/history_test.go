package arduino

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/flashtest"
	"github.com/edgeclaw/edgeclaw/tools"
)

// wantHistory takes each version as its number and outcome, with * for the
// current one and - for one that is not kept.
func (r rig) wantHistory(want string) {
	r.t.Helper()
	var list struct {
		Versions []struct {
			Version       int
			Outcome       string
			Current, Kept bool
		}
	}
	testenv.Must(r.t, json.Unmarshal(r.Call("hardware_flash_history", nil).Result, &list))
	var got []string
	for _, v := range list.Versions {
		got = append(got, fmt.Sprint(v.Version, ":", v.Outcome, map[bool]string{true: "*"}[v.Current], map[bool]string{false: "-"}[v.Kept]))
	}
	if strings.Join(got, " ") != want {
		r.t.Errorf("the history is %q, want %q", strings.Join(got, " "), want)
	}
}

// byHand flashes a board as the Arduino IDE would, unknown to this host.
func byHand(t *testing.T, board plugged, text string, size int) {
	other := rig{flashtest.NewHost(t, peripherals.Options{}), t}
	other.attach(board, setup{id: board.entry.ID})
	wantResult(t, other.flash(board.program(text, size), nil))
	testenv.Must(t, other.Close())
}

func TestEachRollbackStepsBackToExactlyWhatWasThere(t *testing.T) {
	for _, id := range []string{"arduino-uno", "arduino-mega", "arduino-leonardo"} {
		simulate(t, func(t *testing.T, r rig) {
			board := r.plug(setup{id: id, old: "from the IDE"})
			wantError(t, r.Call("hardware_rollback", nil), tools.NotFound, "no earlier version")
			states := [][]byte{board.Flash()}
			// The first is smaller than the program that was found, so its backup has only part of that.
			for i, size := range []int{500, 3000, 1000} {
				wantResult(t, r.flash(board.program(fmt.Sprint("v", i), size), object{"label": "build 7"}))
				states = append(states, board.Flash())
			}
			wantResult(t, r.flash(board.program("v2", 1000), nil), `"version":4`)
			wantError(t, r.flash(board.program("bad", 4000), object{"expect": "good"}), peripherals.Unhealthy)
			r.wantHistory("5:rolled_back 4:flashed* 3:flashed 2:flashed 1:found")
			wantResult(t, r.Call("hardware_flash_history", object{"limit": 2}), `"by":{"origin":"cli"},"source":"build 7"`, "did not print")

			for _, step := range []struct{ version, restores int }{{0, 3}, {0, 2}, {0, 1}, {4, 4}} {
				args := object{}
				if step.version != 0 {
					args["version"] = step.version
				}
				wantResult(t, r.Call("hardware_rollback", args), fmt.Sprintf(`"restores":%d`, step.restores))
				if !bytes.Equal(board.Flash(), states[step.restores-1]) {
					t.Errorf("%s does not hold exactly version %d", id, step.restores)
				}
			}
			wantError(t, r.Call("hardware_rollback", object{"version": 77}), tools.NotFound, "no version 77")
		})
	}
}

func TestAProgramFromElsewhereIsNoticedAndKept(t *testing.T) {
	simulate(t, func(t *testing.T, r rig) {
		board := r.plug(setup{id: "arduino-mega", old: "first"})
		wantResult(t, r.flash(board.program("ours", 500), nil))
		testenv.Must(t, r.Close())
		byHand(t, board, "theirs", 3000)
		wantResult(t, r.flash(board.program("ours again", 500), nil))
		r.wantHistory("4:flashed* 3:found 2:flashed 1:found")
		wantError(t, r.Call("hardware_rollback", object{"version": 1}), peripherals.BadImage, "only part of version 1")
		wantResult(t, r.Call("hardware_rollback", object{"expect": "theirs"}))
		wantResult(t, r.Call("hardware_rollback", object{"expect": "ours"}), `"restores":2`)
	})
}

func TestImagesAreKeptOnceAndWithinTheQuota(t *testing.T) {
	simulate(t, func(t *testing.T, r rig) {
		const quota = 20_000
		disk := &flashtest.Disk{}
		r.Host = flashtest.NewHost(t, peripherals.Options{Journal: disk, HistoryBytes: quota})
		board := r.plug(setup{id: "arduino-leonardo"})
		stored := func() (count, total int) {
			sizes, _ := disk.Sizes("image/")
			for _, size := range sizes {
				total += size
			}
			return len(sizes), total
		}
		for i := range 6 {
			wantResult(t, r.flash(board.program(fmt.Sprint("v", i%2), 4096), nil))
		}
		if count, _ := stored(); count != 3 {
			t.Errorf("two programs and a blank backup take %d images", count)
		}
		for i := range 4 {
			wantResult(t, r.flash(board.program(fmt.Sprint("w", i), 4096), nil))
			if _, total := stored(); total > quota {
				t.Errorf("the images take %d bytes", total)
			}
		}
		r.wantHistory("10:flashed* 9:flashed 8:flashed 7:flashed- 6:flashed- 5:flashed- 4:flashed- 3:flashed- 2:flashed- 1:flashed-")
		wantError(t, r.Call("hardware_rollback", object{"version": 2}), tools.NotFound, "history_bytes")
		wantResult(t, r.Call("hardware_rollback", object{"version": 8, "expect": "w1"}))

		sizes, _ := disk.Sizes("image/")
		for key := range sizes {
			testenv.Must(t, disk.Commit(map[string][]byte{key: []byte("worn SD card")}))
		}
		if reply := r.Call("hardware_rollback", object{"version": 10}); reply.OK || !strings.Contains(reply.Error.Message, "damaged") {
			t.Errorf("a damaged image gave %+v", reply)
		}
		wantResult(t, r.flash(board.program("w3", 4096), nil))
	})
}
