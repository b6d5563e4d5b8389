package arduino

import (
	"bytes"
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/flashtest"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/simulator"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestEveryArduinoInTheCatalogueTakesAFullImage(t *testing.T) {
	for _, board := range boards.Builtin().Boards() {
		if !board.Chip.IsAVR() {
			continue
		}
		t.Run(board.ID, func(t *testing.T) {
			simulate(t, func(t *testing.T, r rig) {
				plugged := r.plug(setup{id: board.ID, old: "old"})
				image := plugged.program("new", int(min(board.MaxProgram, 0x3c000)))
				wantResult(t, r.flash(image, object{"expect": "^new$"}), `"health":"ok"`, `"backed_up":true`, `"verified":true`)
				if !plugged.holds(image) || plugged.Stats().DamagedRuns > 0 {
					t.Errorf("the board does not hold the image, or has %+v", plugged.Stats())
				}
			})
		})
	}
}

func TestOnlyWhatDiffersIsWritten(t *testing.T) {
	// One page changes. The first is written twice, and a Mega needs those between.
	for id, writes := range map[string]int{"arduino-uno": 3, "arduino-leonardo": 3, "arduino-mega": 7} {
		for _, backup := range []bool{true, false} {
			simulate(t, func(t *testing.T, r rig) {
				board := r.plug(setup{id: id, old: "old"})
				image := board.program("old", 2000)
				wantResult(t, r.flash(image, object{"backup": backup}), `"units_written":0`, `"verified":true`)
				image.Segments[0].Data[1300]++
				r.flash(image, object{"backup": backup, "rollback": false})
				if got := board.Stats().UnitWrites; got != writes || !board.holds(image) {
					t.Errorf("%s with backup=%v took %d writes, want %d", id, backup, got, writes)
				}
			})
		}
	}
}

func TestWhatLiesBesideTheImageIsKept(t *testing.T) {
	for _, id := range []string{"arduino-uno", "arduino-mega"} {
		for _, backup := range []bool{true, false} {
			simulate(t, func(t *testing.T, r rig) {
				board := r.plug(setup{id: id, old: "old"})
				image, want := board.program("new", 300), board.Flash()
				image.Segments = append(image.Segments, boards.Segment{Address: 1500, Data: []byte("calibration")})
				image.Overlay(0, want)
				wantResult(t, r.flash(image, object{"backup": backup}))
				if !bytes.Equal(board.Flash(), want) {
					t.Errorf("%s with backup=%v changed more than the image", id, backup)
				}
			})
		}
	}
}

func TestOnlyTheNewProgramsOutputCounts(t *testing.T) {
	for _, baud := range []int{115200, 9600} {
		simulate(t, func(t *testing.T, r rig) {
			board := r.plug(setup{old: "ready", baud: baud, actual: simulator.Options{ProgramBaud: baud}})
			r.BeDaemon()
			time.Sleep(5 * time.Second)
			old := board.Flash()
			wantError(t, r.flash(board.program("panic: no sensor", 1000), object{"expect": "ready"}), peripherals.Unhealthy,
				"did not print", "the old program is in place and verified", `"console":"panic: no sensor\n`, `"rollback":{"ok":true,"verified":true}`)
			flashtest.WantText(t, r.AwaitEvent("flash"), `"outcome":"rolled_back"`, `"by":{"origin":"cli"}`, `"code":"unhealthy"`)
			if !bytes.Equal(board.Flash(), old) {
				t.Error("the board does not hold exactly what it did")
			}
			wantResult(t, r.flash(board.program("ready again", 1000), object{"expect": `\Aready again$`}))
		})
	}
}

func TestABootloadersOwnDelayDoesNotCountAgainstExpect(t *testing.T) {
	simulate(t, func(t *testing.T, r rig) {
		board := r.plug(setup{id: "arduino-nano-old"})
		wantResult(t, r.flash(board.program("ready", 500), object{"expect": "ready", "expect_seconds": 0.5}))
	})
}

func TestAnUnhealthyProgramStaysWhenItCannotOrMayNotGo(t *testing.T) {
	for _, argument := range []string{"backup", "rollback"} {
		simulate(t, func(t *testing.T, r rig) {
			board := r.plug(setup{old: "old", actual: simulator.Options{ProgramBaud: 9600}})
			image := board.program("new", 1000)
			wantError(t, r.flash(image, object{"expect": "new", argument: false}), peripherals.Unhealthy,
				"still holds this program", "baud in config.toml", `"outcome":"unhealthy"`, argument+" is false")
			if !board.holds(image) {
				t.Error("the board does not hold the image")
			}
		})
	}
}

// worn is a chip whose page at address loses a bit of some of what is written there.
func worn(address int, spoils func(page []byte) bool) setup {
	var at int
	return setup{old: "old", wire: meddle(func(command []byte) []byte {
		if command[0] == 'U' {
			at = 2 * (int(command[1]) | int(command[2])<<8)
		} else if command[0] == 'd' && at == address && spoils(command[4:132]) {
			command[4] ^= 1
		}
		return command
	})}
}

func TestAPageThatDoesNotTake(t *testing.T) {
	uno := entry(t, "arduino-uno")
	image, always := simulator.Program(uno, "new", 3000), func([]byte) bool { return true }
	isNew := func(page []byte) bool { return bytes.Contains(image.Segments[0].Data, page) }
	for name, test := range map[string]struct {
		setup
		oldRuns bool
		want    []string
	}{
		"takes the old bytes":    {worn(0x180, isNew), true, []string{"at 0x180", "rolled back", `"outcome":"rolled_back"`}},
		"takes none":             {worn(0x180, always), false, []string{"rollback failed too", `"outcome":"failed"`, `"rollback":{"ok":false`}},
		"is past the old sketch": {worn(0xa00, always), true, []string{"0xa00-0xa7f is worn out", `"outcome":"rolled_back"`}},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, r rig) {
				board := r.plug(test.setup)
				wantError(t, r.flash(image, nil), peripherals.VerifyFailed, test.want...)
				time.Sleep(time.Minute)
				if board.holds(board.program("old", 2000)) != test.oldRuns || board.Stats().DamagedRuns > 0 {
					t.Errorf("the old program should be there: %v; %+v", test.oldRuns, board.Stats())
				}
			})
		})
	}
}

func TestAWriteThatLandsElsewhereIsFoundAndMended(t *testing.T) {
	simulate(t, func(t *testing.T, r rig) {
		strayed := false
		board := r.plug(setup{old: "old", wire: meddle(func(command []byte) []byte {
			if !strayed && bytes.Equal(command, []byte("U\x80\x00 ")) {
				command[2], strayed = 0x20, true
			}
			return command
		})})
		image, want := board.program("new", 1000), board.Flash()
		image.Overlay(0, want)
		wantResult(t, r.flash(image, nil))
		if !strayed || !bytes.Equal(board.Flash(), want) {
			t.Errorf("strayed: %v; the board should hold exactly the new image", strayed)
		}
	})
}

func TestAReadThatNoiseTurnsIntoAnErase(t *testing.T) {
	for name, test := range map[string]struct {
		command     string
		nth         int
		flashedByUs bool
		lost        string
	}{
		"is mended from the history":    {"U\x00\x03 t", 1, true, ""},
		"is mended from the first read": {"U\x00\x03 t", 2, false, ""},
		"is owned up to":                {"U\x00\x03 t", 1, false, "0x600-0x67f"},
		"in the sketch's last page":     {"U\x80\x03 t", 1, false, "0x700-0x77f"},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, r rig) {
				old, countdown := simulator.Program(entry(t, "arduino-uno"), "old", 1900), 0
				board := r.plug(setup{actual: simulator.Options{Image: old}, wire: meddle(func(command []byte) []byte {
					if bytes.HasPrefix(command, []byte(test.command)) {
						if countdown--; countdown == 0 {
							command[4] = 'd'
						}
					}
					return command
				})})
				if test.flashedByUs {
					wantResult(t, r.flash(old, nil))
				}
				countdown = test.nth
				reply := r.flash(board.program("new", 1000), object{"expect": "never"})
				if test.lost != "" {
					wantError(t, reply, peripherals.Unhealthy, "verified, but noise on the wire may have erased "+test.lost)
				} else if wantError(t, reply, peripherals.Unhealthy, "the old program is in place"); countdown > 0 || !board.holds(old) {
					t.Error("the page did not come back")
				}
			})
		})
	}
}

func TestAMisreadBlankPageIsNotTakenForOneThatWasErased(t *testing.T) {
	simulate(t, func(t *testing.T, r rig) {
		reads := 0
		board := r.plug(setup{old: "old", wire: meddle(func(command []byte) []byte {
			if bytes.HasPrefix(command, []byte("U\x00\x10 t")) {
				switch reads++; reads {
				case 1:
					command[2] = 0x01 // it goes to another address
				case 2:
					return nil
				}
			}
			return command
		})})
		image, want := board.program("new", 1000), board.Flash()
		image.Overlay(0, want)
		if wantResult(t, r.flash(image, nil)); reads < 3 || !bytes.Equal(board.Flash(), want) {
			t.Error("the board does not hold exactly the new image")
		}
	})
}

func TestAMegaThatStallsOnThreeExclamationMarks(t *testing.T) {
	for _, oldBootloader := range []bool{false, true} {
		simulate(t, func(t *testing.T, r rig) {
			board := r.plug(setup{id: "arduino-mega", old: "old", wire: meddle(func(frame []byte) []byte {
				if oldBootloader && bytes.Contains(frame, []byte("!!!")) {
					return nil
				}
				return frame
			})})
			image := board.program(fmt.Sprintf("%300s!!!", ""), 1000)
			if reply := r.flash(image, nil); oldBootloader {
				wantError(t, reply, peripherals.LinkFailed, `"!!!" at 0x154`, "rolled back")
			} else {
				wantResult(t, reply, "at 0x154")
			}
		})
	}
}

func TestACallerWhoLeaves(t *testing.T) {
	for stage, finished := range map[string]bool{"backup": false, "write": true} {
		simulate(t, func(t *testing.T, r rig) {
			board := r.plug(setup{old: "old"})
			ctx, leave := context.WithCancel(t.Context())
			defer leave()
			ctx = tools.WithProgress(ctx, func(progress tools.Progress) {
				if progress.Stage == stage {
					leave()
				}
			})
			image := board.program("new", 1000)
			reply := r.CallAs(ctx, tools.CLI, "hardware_flash", object{"data": image.IntelHex()})
			if reply.OK != finished || board.holds(image) != finished || !finished && board.Stats().UnitWrites > 0 {
				t.Errorf("leaving during the %s gave %+v", stage, reply.Error)
			}
		})
	}
}
