package fleet

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/remote"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

func inWorld(t *testing.T, devices int, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1, devices)
		defer w.running.Wait()
		test(w)
	})
}

func TestAFailedCanaryHaltsWhateverIsTolerated(t *testing.T) {
	inWorld(t, 3, func(w *world) {
		w.board(0).ends = rolledBack
		plan := newPlan()
		plan.MaxFailures = "100%"
		w.begin(plan)
		w.want(w.do(resume), Halted, RolledBack, Pending, Pending)
		w.want(w.do(resume), Halted, RolledBack, Pending, Pending)
		w.want(w.do(carryOn), Done, RolledBack, Updated, Updated)
	})
}

func TestOnlyABoardThatTookTheImageIsACanary(t *testing.T) {
	inWorld(t, 6, func(w *world) {
		w.board(0).holds, w.board(0).original = "new", "new" // by other means, so its history does not say
		w.board(1).unplugged, w.devices["d2"].away = true, true
		w.board(3).ends = rolledBack
		plan := newPlan()
		plan.MaxFailures = "5"
		w.begin(plan)
		w.want(w.do(resume), Halted, Skipped, Pending, Pending, RolledBack, Pending, Pending)
	})
}

func TestTheThresholdHaltsAndTheFlagRollsBack(t *testing.T) {
	inWorld(t, 6, func(w *world) {
		w.board(1).ends, w.board(3).ends = rolledBack, unhealthy
		plan := newPlan()
		plan.Wave, plan.MaxFailures, plan.RollbackOnHalt = 1, "20%", true
		w.begin(plan)
		w.want(w.do(resume), Reverted, RolledBack, RolledBack, RolledBack, RolledBack, Pending, Pending)
		w.want(w.do(resume), Reverted, RolledBack, RolledBack, RolledBack, RolledBack, Pending, Pending)
	})
}

func TestABoardThatIsLeftBrokenNeverPassesForGood(t *testing.T) {
	for ends, want := range map[string]State{failed: Failed, unhealthy: Failed, undoing: Unknown} {
		inWorld(t, 2, func(w *world) {
			w.board(0).ends = ends
			w.begin(newPlan())
			w.want(w.do(resume), Halted, want, Pending)
		})
	}
}

func TestAResumeFindsTheBoardsOfADeviceThatWasOffline(t *testing.T) {
	inWorld(t, 4, func(w *world) {
		w.devices["d1"].away, w.devices["d2"].away, w.devices["d3"].denies = true, true, true
		w.devices["d1"].boards = append(w.devices["d1"].boards, &board{name: "second", kind: uno, ends: flashed})
		w.board(2).kind = "arduino-mega"
		w.begin(newPlan())
		w.want(w.do(resume), Incomplete, Updated, Pending, Pending, Pending)
		w.calm()
		w.devices["d3"].denies = false
		w.want(w.do(resume), Done, Updated, Updated, Updated, Skipped, Updated)
	})
}

func TestARollbackLeavesLaterFlashesAloneAndWaitsForTheAbsent(t *testing.T) {
	inWorld(t, 3, func(w *world) {
		w.begin(newPlan())
		w.want(w.do(resume), Done, Updated, Updated, Updated)
		*w.board(1) = board{name: "pump", holds: "theirs", original: "theirs", history: append(w.board(1).history, version{Version: 2, Outcome: flashed})}
		w.devices["d2"].away = true
		report := w.do(rollBack)
		if w.want(report, RollingBack, RolledBack, Skipped, Updated); !strings.Contains(report.Boards[2].Reason, "not rolled back") {
			t.Errorf("the reason is %q", report.Boards[2].Reason)
		}
		w.calm()
		w.want(w.do(resume), Reverted, RolledBack, Skipped, RolledBack)
	})
}

func TestALateResumeReplacesNoNewerProgram(t *testing.T) {
	inWorld(t, 6, func(w *world) {
		flashWith := func(device int, image string) {
			b := w.board(device)
			b.holds, b.original, b.history = image, image, append(b.history, version{Version: len(b.history) + 1, Outcome: flashed})
		}
		shelve := func(image string, begun time.Time) {
			plan := newPlan()
			plan.ID, plan.Image, plan.Created = image, image, begun
			rollout, err := w.shelf.Create(plan, nil, nil)
			testenv.Must(t, err)
			testenv.Must(t, rollout.Close())
		}
		flashWith(2, "older")
		flashWith(4, "older")
		w.board(1).unplugged, w.board(2).unplugged, w.board(5).unplugged = true, true, true
		w.devices["d3"].away, w.devices["d4"].away = true, true
		plan := newPlan()
		plan.Created = time.Now()
		w.begin(plan)
		w.want(w.do(resume), Incomplete, Updated, Pending, Pending, Pending, Pending, Pending)

		shelve("older", plan.Created.Add(-time.Hour))
		shelve("newer", plan.Created.Add(time.Hour))
		w.calm()
		w.board(1).unplugged, w.board(2).unplugged, w.board(5).unplugged = false, false, false
		flashWith(1, "by hand")
		flashWith(3, "newer")
		w.board(5).history = []version{{Version: 1, Outcome: found}} // a backup is no flash
		w.want(w.do(resume), Done, Updated, Skipped, Updated, Skipped, Updated, Updated)
	})
}

func TestARefusalIsNotTakenForAMissingBoard(t *testing.T) {
	devices := []Device{{Name: "a", Note: "it did not answer"}, {Name: "b", Online: true, Note: "the key is not trusted"}}
	if _, err := (Plan{Board: "pump"}).FindKind(devices); err == nil || err.Error() != "b did not tell its boards: the key is not trusted" {
		t.Errorf("got %v", err)
	}
}

func TestTheKindIsNeverGuessedAmongSeveral(t *testing.T) {
	plan := Plan{Board: "PUMP"}
	devices := []Device{{Name: "a", Info: Info{Boards: []Board{{Name: "pump", Kind: uno, Present: true}, {Name: "fan", Kind: "arduino-nano"}}}}}
	if kind, err := plan.FindKind(devices); kind != uno {
		t.Errorf("got %q, %v", kind, err)
	}
	devices = append(devices, Device{Name: "b", Info: Info{Boards: []Board{{Name: "pump", Kind: "arduino-mega", Present: true}}}})
	if _, err := plan.FindKind(devices); err == nil || !strings.Contains(err.Error(), "arduino-mega, arduino-uno") {
		t.Errorf("got %v", err)
	}
	plan.Kind = uno
	if entries := plan.targets(devices); len(entries) != 2 || entries[0].State != Pending || entries[1].State != Skipped {
		t.Errorf("got %+v", entries)
	}
}

func TestAPlanThatMakesNoSenseIsRefused(t *testing.T) {
	for want, spoil := range map[string]func(*Plan){
		"name": func(p *Plan) { p.ID = "../r" }, "which boards": func(p *Plan) { p.Kind = "" },
		"--canary": func(p *Plan) { p.Canary = 0 }, "--wave": func(p *Plan) { p.Wave = maxWave + 1 },
		"prints nothing": func(p *Plan) { p.Expect = "x*" }, "--expect:": func(p *Plan) { p.Expect = "(" },
		`"-1"`: func(p *Plan) { p.MaxFailures = "-1" }, `"NaN%"`: func(p *Plan) { p.MaxFailures = "NaN%" }, `"0.5"`: func(p *Plan) { p.MaxFailures = "0.5" },
	} {
		plan := newPlan()
		if spoil(&plan); plan.Check() == nil || !strings.Contains(plan.Check().Error(), want) {
			t.Errorf("%s: got %v", want, plan.Check())
		}
	}
}

func TestACallEndsWithItsLastAnswerAndNamesTheSilent(t *testing.T) {
	for _, selection := range []Selection{{Group: "farm"}, {Devices: []string{"d0", "d1", "d2"}}} {
		inWorld(t, 3, func(w *world) {
			start := time.Now()
			all, err := Call(w.t.Context(), &laptop{world: w}, selection, InfoTool, nil, time.Minute)
			if len(all.Answers) != 3 || time.Since(start) > 0 {
				t.Errorf("got %+v, %v after %v", all, err, time.Since(start))
			}
			w.devices["d1"].away, w.devices["d2"].denies = true, true
			all, err = Call(w.t.Context(), &laptop{world: w}, selection, InfoTool, nil, time.Minute)
			if fmt.Sprint(all.Silent) != "[d1]" || all.Answers[1].Error.Code != tools.Denied {
				t.Errorf("got %+v, %v", all, err)
			}
			devices, err := Survey(w.t.Context(), &laptop{world: w}, selection, time.Minute)
			if !devices[0].Online || devices[1].Online || !devices[2].Online {
				t.Errorf("got %+v, %v", devices, err)
			}
		})
	}
}

// sluggish is a broker that shows no sign of any device for a while.
type sluggish struct {
	*laptop
	until time.Time
}

func (s sluggish) Call(ctx context.Context, name string, call tools.Request) (tools.Reply, error) {
	if time.Now().Before(s.until) || s.devices[name] == nil {
		return tools.Reply{}, tools.Errorf(remote.Offline, "none answers")
	}
	return s.laptop.Call(ctx, name, call)
}

func TestADeviceWhoseStatusSaysOnlineHasTheWholeTimeout(t *testing.T) {
	inWorld(t, 1, func(w *world) {
		network := sluggish{&laptop{world: w}, time.Now().Add(30 * time.Second)}
		devices, err := Survey(w.t.Context(), network, Selection{Devices: []string{"d0", "misspelt"}}, time.Minute)
		if late := time.Since(network.until); err != nil || !devices[0].Online || devices[1].Online || late > time.Second {
			t.Errorf("got %+v, %v, %v after the broker woke", devices, err, late)
		}
	})
}

func TestSweepDeathAtEveryJournalWrite(t *testing.T) {
	for name, scene := range map[string]struct {
		tolerated string
		turnBack  bool
		end       Phase
	}{"to the end": {"2", false, Done}, "to a halt": {"1", false, Halted}, "and back": {"1", true, Reverted}} {
		for write, died := 1, true; died; write++ {
			for tear := range 3 {
				if !testenv.Thorough() && tear != write%3 {
					continue
				}
				t.Run(fmt.Sprint(name, write, "-", tear), func(t *testing.T) {
					inWorld(t, 10, func(w *world) {
						w.board(2).ends, w.board(5).ends = rolledBack, rolledBack
						plan := newPlan()
						plan.MaxFailures, plan.RollbackOnHalt = scene.tolerated, scene.turnBack
						w.begin(plan)
						first := &laptop{world: w, lastWrite: write, tear: tear}
						first.do(w.t.Context(), resume)
						died = first.dead.Load()
						report := w.do(resume)
						if report.Phase != scene.end || report.Counts[Unknown] > 0 || scene.end != Done && w.board(9).flashes > 0 {
							t.Errorf("it ended as %+v", report)
						}
					})
				})
			}
			died = died && !t.Failed() && write < 100
		}
	}
}

func TestSweepLossesAbsencesAndInterruptions(t *testing.T) {
	seeds := 25
	if testenv.Thorough() {
		seeds = 1000
	}
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(t, seed, 9)
				defer w.running.Wait()
				pick := func(n int) (i int) { w.locked(func() { i = w.random.IntN(n) }); return i }
				for i := range len(w.devices) {
					w.board(i).ends = []string{flashed, rolledBack, failed}[max(0, pick(12)-9)]
				}
				plan := newPlan()
				plan.Canary, plan.Wave, plan.MaxFailures = 1+pick(2), 1+pick(5), fmt.Sprint(pick(4))
				w.leaving = 0.05
				w.begin(plan)
				for _, phase := range []struct {
					step step
					end  Phase
				}{{carryOn, Done}, {rollBack, Reverted}} {
					for range 4 {
						w.locked(func() { w.lossy, w.leaving = 0.15, 0.02 })
						ctx, interrupt := context.WithTimeout(t.Context(), time.Duration(pick(1<<(10+pick(11))))*time.Millisecond)
						(&laptop{world: w, lastWrite: pick(30), tear: pick(3)}).do(ctx, phase.step)
						if interrupt(); pick(2) == 0 {
							w.calm()
						}
					}
					w.calm()
					report := w.do(phase.step)
					for tries := 0; report.Phase == Halted && tries < len(w.devices); tries++ {
						report = w.do(phase.step)
					}
					if report.Phase != phase.end || len(report.Boards) != len(w.devices) {
						t.Fatalf("it ended as %+v", report)
					}
				}
			})
		})
	}
}
