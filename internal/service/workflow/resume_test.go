package workflow

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

const slow = `"seconds": 30`

func TestAWorkflowResumesWithoutRepeatingAnEffect(t *testing.T) {
	a, c := call("act", "a", `"message": "c"`), call("act", "c")
	read, effect := call("look", "b", slow), call("act", "b", slow)
	for name, test := range map[string]struct{ args, calls, end string }{
		"in a read":          {steps(a, read, `{"tool": "act", "args": {"label": "{{steps.a.message}}"}}`), "a b b c", "completed: succeeded succeeded succeeded"},
		"in its first read":  {steps(read, c), "b b c", "completed: succeeded succeeded"},
		"in an effect":       {steps(a, effect, c), "a b", "failed: succeeded interrupted pending"},
		"going on":           {with(steps(a, effect, c), `"continue_on_error": true`), "a b c", "failed: succeeded interrupted succeeded"},
		"in a nested read":   {steps(nested(steps(a, read)), c), "a b b c", "completed: succeeded succeeded"},
		"in a nested effect": {steps(nested(steps(a, effect)), c), "a b", "failed: failed pending"},
	} {
		t.Run(name+", power cut", func(t *testing.T) {
			scenario(t, func(r *rig) {
				r.begin(person(), test.args)
				r.cutPower(time.Minute)
				r.resume()
				r.wantEnd(test.end)
				r.wantCalls(test.calls)
			})
		})
		t.Run(name+", shutdown", func(t *testing.T) {
			scenario(t, func(r *rig) {
				reply := r.begin(person(), test.args)
				r.halt()
				r.want(<-reply, tools.Interrupted, "")
				r.start()
				r.resume()
				time.Sleep(time.Minute)
				r.wantCalls(test.calls)
				if got := r.list(person(), fmt.Sprintf(`{"id": %q}`, r.list(person(), `{}`)[0].ID)); len(got) != 1 || outline(got[0]) != test.end {
					r.t.Errorf("it ended as %+v", got)
				}
			})
		})
	}
}

func TestSweepEveryEffectHappensOnceWhereverThePowerIsCut(t *testing.T) {
	seeds := uint64(3)
	if testenv.Thorough() {
		seeds = 100
	}
	for seed := range seeds {
		scenario(t, func(r *rig) {
			random := rand.New(rand.NewPCG(seed, 5))
			var effects []string
			var build func(depth int) string
			build = func(depth int) string {
				list := []string{call("look", "read", `"seconds": 2`)}
				for range 4 {
					if depth < maxDepth && random.IntN(4) == 0 {
						list = append(list, nested(build(depth+1)))
						continue
					}
					effects = append(effects, fmt.Sprint("e", len(effects)))
					list = append(list, call("act", effects[len(effects)-1], `"seconds": 2`))
				}
				return with(steps(list...), `"continue_on_error": true`)
			}
			for r.begin(person(), build(1)); r.list(person(), `{}`)[0].Completed.IsZero(); r.resume() {
				time.Sleep(time.Duration(1+2*random.IntN(4)) * time.Second)
				r.cutPower(time.Second)
			}
			if got := slices.DeleteFunc(r.calls, func(label string) bool { return label == "read" }); !slices.Equal(got, effects) {
				r.t.Errorf("seed %d: got %v, want %v", seed, got, effects)
			}
		})
	}
}

func TestAStepThatAwaitedApprovalAsksUnderTheSameID(t *testing.T) {
	asking := steps(with(call("act", "jam", `"fail": true`), `"continue_on_error": true`), with(call("act", "b"), `"approval_required": true`), call("act", "c"))
	for name, test := range map[string]struct {
		args       string
		off        time.Duration
		yes        bool
		calls, end string
	}{
		"approved":            {asking, time.Minute, true, "jam b c", "failed: failed succeeded succeeded"},
		"denied":              {asking, time.Minute, false, "jam", "failed: failed failed pending"},
		"approved days later": {asking, 72 * time.Hour, true, "jam b c", "failed: failed succeeded succeeded"},
		"refused days later":  {with(asking, `"continue_on_error": true`), 72 * time.Hour, false, "jam", "expired: failed failed pending"},
		"nested":              {steps(nested(asking)), 72 * time.Hour, true, "jam b c", "failed: failed"},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(r *rig) {
				r.begin(person(), test.args)
				r.cutPower(test.off)
				if r.resume(); r.list(person(), `{}`)[0].Status != waiting || len(r.asked) != 2 || r.asked[0] != r.asked[1] || r.asked[0] == "" {
					r.t.Fatalf("it asked under %q", r.asked)
				}
				r.answers <- test.yes
				r.wantEnd(test.end)
				r.wantCalls(test.calls)
			})
		})
	}
}

func TestWhatDoesNotResume(t *testing.T) {
	const left = ": succeeded running pending"
	for name, test := range map[string]struct {
		meanwhile func(*rig)
		end       string
	}{
		"days later": {func(r *rig) { r.cutPower(72 * time.Hour) }, expired + left},
		"with no clock": {func(r *rig) {
			r.noClock = true
			r.cutPower(time.Minute)
		}, expired + left},
		"from another epoch": {func(r *rig) {
			testenv.Must(r.t, r.db.Update(func(tx *bolt.Tx) error { return store.Put(tx, "meta", []byte("epoch"), r.db.Epoch()+1) }))
			r.cutPower(time.Minute)
		}, interrupted + left},
		"once policy denies it": {func(r *rig) {
			r.allowRemote(tools.Rules{Allow: []string{"actuate"}, Deny: []string{runTool}})
			r.cutPower(time.Minute)
		}, failed + left},
		"cancelled with no daemon": {func(r *rig) {
			r.cutPower(time.Minute)
			r.want(r.call(person(), "workflow_cancel", `{"id": "water"}`), "", "")
		}, cancelled + left},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(r *rig) {
				r.allowRemote(tools.Rules{Allow: []string{"actuate"}})
				r.begin(remote(), with(steps(call("act", "a"), call("look", "b", slow), call("act", "c")), `"workflow_id": "water"`))
				test.meanwhile(r)
				r.resume()
				r.wantEnd(test.end)
				r.wantCalls("a b")
			})
		})
	}
}

func TestAResumedWorkflowWaitsForTheClockAndIsJudgedAfresh(t *testing.T) {
	scenario(t, func(r *rig) {
		r.allowRemote(tools.Rules{Allow: []string{"actuate"}})
		args := with(steps(call("act", "a"), call("look", "b", slow), call("act", "c")), `"resume_within_seconds": 604800`)
		r.begin(remote(), args)
		r.noClock = true
		r.cutPower(72 * time.Hour)
		r.resume()
		time.Sleep(10 * time.Minute)
		r.want(r.call(remote(), runTool, args), tools.Busy, "")
		r.wantCalls("a b")
		r.allowRemote(tools.Rules{})
		r.locked(func() { r.noClock = false })
		r.wantEnd("failed: succeeded succeeded failed")
		r.wantCalls("a b b")
	})
}

func TestTheSameIDTakesUpAnUnfinishedRunAndRepeatsAFinishedOne(t *testing.T) {
	scenario(t, func(r *rig) {
		args := with(steps(call("act", "a"), call("look", "b", slow)), `"workflow_id": "water"`)
		r.begin(person(), args)
		r.cutPower(time.Minute)
		r.want(r.run(with(steps(call("act", "other")), `"workflow_id": "water"`)), tools.Busy, "")
		r.want(r.run(args), "", "completed: succeeded succeeded")
		r.want(r.run(args), "", "completed: succeeded succeeded")
		synctest.Wait()
		r.wantCalls("a b b a b")
	})
}

func TestAStepThatCannotBeStoredDoesNotRun(t *testing.T) {
	scenario(t, func(r *rig) {
		reply := r.begin(person(), steps(call("look", "a", slow), call("act", "b")))
		testenv.Must(r.t, r.db.Close())
		r.want(<-reply, tools.Failed, "failed: succeeded failed")
		r.wantCalls("a")
		r.start()
	})
}
