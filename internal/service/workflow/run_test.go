package workflow

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestALaterStepUsesAnEarlierResult(t *testing.T) {
	scenario(t, func(r *rig) {
		inner := with(steps(call("look", "c", `"value": "{{n}}"`), call("act", "d", `"message": "{{steps.c.value}}"`)), `"inputs": {"n": "{{steps.0.value}}"}`)
		shown := r.want(r.run(with(steps(
			call("look", "a", `"value": 9007199254740993`, `"message": "{{text}}"`),
			call("act", "b", `"message": "{{steps.a.message}}, {{ steps[0].value }}"`),
			nested(inner),
		), `"inputs": {"text": "$(x) {{steps.a}}"}`)), "", "completed: succeeded succeeded succeeded")
		if got := string(shown.Steps[1].Output); !strings.Contains(got, `"$(x) {{steps.a}}, 9007199254740993"`) {
			r.t.Errorf("the second step got %s", got)
		}
		if got := string(shown.Steps[2].Output); !strings.Contains(got, `"message":"9007199254740993"`) {
			r.t.Errorf("the nested workflow gave %s", got)
		}
	})
}

func TestAFailedStepEndsTheWorkflowUnlessItMayGoOn(t *testing.T) {
	scenario(t, func(r *rig) {
		a, b, c := call("act", "a"), call("act", "b", `"fail": true`), call("act", "c", `"message": "{{steps.b.error.message}}"`)
		// "busy" would invite the caller to repeat the first step.
		r.want(r.run(steps(a, b, c)), tools.Failed, "failed: succeeded failed pending")
		r.want(r.run(steps(b, c)), tools.Busy, "failed: failed pending")
		r.want(r.run(with(steps(a, with(b, `"continue_on_error": false`), c), `"continue_on_error": true`)), tools.Failed, "failed: succeeded failed pending")
		r.want(r.run(with(steps(a, b, c), `"continue_on_error": true`)), tools.Failed, "failed: succeeded failed succeeded")
		shown := r.want(r.run(steps(with(b, `"continue_on_error": true`), c)), tools.Failed, "failed: failed succeeded")
		if shown.FailedSteps != 1 || !strings.Contains(string(shown.Steps[1].Output), "jammed") {
			r.t.Errorf("got %+v", shown)
		}
	})
}

func TestNoStepRunsIfALaterOneIsBoundToFail(t *testing.T) {
	const later = `"value": "{{steps.a.value}}"`
	look := call("look", "x")
	wide := nested(steps(slices.Repeat([]string{look}, 64)...))
	scenario(t, func(r *rig) {
		for _, test := range []struct {
			step  string
			code  tools.Code
			words string
		}{
			{call("lok", "b"), tools.UnknownTool, `did you mean "look"`},
			{call("look", "b", `"value": "x"`), tools.InvalidArgs, "whole number"},
			{call("look", "b", later, `"colour": 1`), tools.InvalidArgs, "unknown argument"},
			{`{"tool": "fs_write", "args": {"content": "{{steps.a}}"}}`, tools.InvalidArgs, "is missing"},
			{call("act", "b"), tools.Denied, "[policy.mqtt]"},
			{call("act", "b", later), tools.Denied, "[policy.mqtt]"},
			{nested(steps(call("act", "b"))), tools.Denied, "[policy.mqtt]"},
			{call("look", "b", `"value": "{{steps.b.value}}"`), tools.InvalidArgs, "no earlier step"},
			{call("look", "b", `"message": "{{steps}}"`), tools.InvalidArgs, "no earlier step"},
			{call("look", "a") + "," + call("look", "b", later), tools.InvalidArgs, "step 0 or 1"},
			{call("look", "b", `"command": "echo {{steps.a.value}}"`), tools.InvalidArgs, "could become code"},
			{call(answerTool, "b"), tools.InvalidArgs, "cannot answer"},
			{nested(steps(nested(steps(nested(steps(look)))))), tools.TooLarge, "3 deep"},
			{nested(`{"steps": "[]"}`), tools.InvalidArgs, "no list of steps"},
			{strings.Repeat(wide+",", 3) + wide, tools.TooLarge, "200 steps"},
			{call("look", "b", `"message": "`+strings.Repeat("x", maxPlan)+`"`), tools.TooLarge, "limit"},
		} {
			reply := r.call(remote(), runTool, steps(call("look", "a"), test.step))
			if r.want(reply, test.code, ""); !strings.Contains(reply.Error.Message+reply.Error.Hint, test.words) {
				r.t.Errorf("got %v (%s), want %q", reply.Error, reply.Error.Hint, test.words)
			}
		}
		r.want(r.run(with(steps(look), `"workflow_id": "../x"`)), tools.InvalidArgs, "")
		r.wantCalls("")
		r.want(r.run(steps(nested(steps(nested(steps(look)))))), "", "completed: succeeded")
	})
}

func TestAWorkflowCountsAsAChangeOnlyIfAStepMayBeOne(t *testing.T) {
	scenario(t, func(r *rig) {
		r.registry.SetPolicy(tools.Policy{Origins: map[tools.Origin]tools.Rules{tools.Config: {Deny: []string{"actuate"}}}})
		for step, changes := range map[string]bool{
			call("look", "b", `"value": "{{steps.a.value}}"`): false, nested(steps(call("look", "b"))): false,
			call("act", "b"): true, call("act", "b", `"value": "{{steps.a.value}}"`): true, nested(steps(call("act", "b"))): true,
			with(call("look", "b"), `"approval_required": true`): true,
		} {
			action, asks, err := r.registry.Preview(person(), tools.Request{Tool: runTool, Args: []byte(steps(call("look", "a"), step))})
			if err != nil || asks || action.Changes() != changes {
				r.t.Errorf("with %s it needs %v: %v", step, action.Needs, err)
			}
		}
	})
}

func TestAClippedResultIsNotPassedOn(t *testing.T) {
	scenario(t, func(r *rig) {
		bulky := slices.Repeat([]string{call("act", "x", `"bulk": 200000`)}, 6)
		reply := r.run(steps(append(bulky, call("look", "whole", `"message": "{{steps.4.message}}"`), call("look", "cut", `"message": "{{steps.5.message}}"`))...))
		shown := r.want(reply, tools.Failed, "failed:"+strings.Repeat(" succeeded", 7)+" failed")
		if shown.Steps[7].Error.Code != tools.TooLarge {
			r.t.Errorf("got %v", shown.Steps[7].Error)
		}
	})
}

func TestAWorkflowOfReadsEverySecondSparesTheDisk(t *testing.T) {
	scenario(t, func(r *rig) {
		commits, exports := r.db.Commits(), 0
		for i := range 1200 {
			args := with(steps(call("look", "a"), call("look", "b", `"message": "{{steps.a.label}} {{i}}"`)), fmt.Sprintf(`"inputs": {"i": %d}`, i))
			if r.want(r.run(args), "", "completed: succeeded succeeded").SavedTo != "" {
				exports++
			}
			time.Sleep(time.Second)
		}
		if r.db.Commits() != commits || exports != 2 {
			r.t.Errorf("20 minutes took %d commits and %d exports", r.db.Commits()-commits, exports)
		}
	})
}

func TestTheStateFileIsOnlyAnExport(t *testing.T) {
	scenario(t, func(r *rig) {
		args, folder := with(steps(call("act", "a")), `"workflow_id": "water"`), filepath.Join(r.workspace, exportFolder)
		for _, rules := range []tools.Rules{{Allow: []string{"actuate", runTool}}, {Allow: []string{"actuate"}, Ask: []string{"write"}}} {
			r.allowRemote(rules)
			shown := r.want(r.call(remote(), runTool, args), "", "completed: succeeded")
			if _, err := os.Stat(folder); err == nil || shown.SavedTo != "" {
				r.t.Fatalf("%+v let the caller write", rules)
			}
		}
		path := filepath.Join(r.workspace, r.want(r.run(args), "", "completed: succeeded").SavedTo)
		var exported report
		testenv.Must(r.t, json.Unmarshal(testenv.Read(r.t, path), &exported))
		if path != filepath.Join(folder, "water.json") || outline(exported) != "completed: succeeded" || exported.Steps[0].Arguments["label"] != "a" {
			r.t.Errorf("%s has %+v", path, exported)
		}

		outside := filepath.Join(r.t.TempDir(), "outside")
		testenv.Must(r.t, os.Remove(path))
		testenv.Must(r.t, os.Symlink(outside, path))
		shown := r.want(r.run(args), "", "completed: succeeded")
		if _, err := os.Stat(outside); err == nil || shown.SavedTo != "" {
			r.t.Error("the export followed a link out of the workspace")
		}
		r.wantCalls("a a a a")
	})
}

func TestFinishedWorkflowsAndExportsAreBounded(t *testing.T) {
	scenario(t, func(r *rig) {
		for range keepDone + 5 {
			r.want(r.run(steps(call("act", "a"))), "", "")
		}
		exports, err := os.ReadDir(filepath.Join(r.workspace, exportFolder))
		if kept := r.list(person(), `{"limit": 132}`); err != nil || len(exports) != keepExports || len(kept) != keepDone {
			r.t.Errorf("%d exports and %d records are kept: %v", len(exports), len(kept), err)
		}
		slow := steps(call("look", "slow", `"seconds": 9`))
		for range maxOpenPerOrigin {
			r.begin(remote(), slow)
		}
		r.want(r.call(remote(), runTool, slow), tools.Busy, "")
		r.want(r.run(slow), "", "")
	})
}

func TestAnIDBelongsToItsCaller(t *testing.T) {
	scenario(t, func(r *rig) {
		r.allowRemote(tools.Rules{Allow: []string{"*"}})
		args := with(steps(call("act", "a", `"seconds": 9`), call("act", "b")), `"workflow_id": "water", "continue_on_error": true`)
		mine := r.begin(person(), args)
		r.want(r.run(strings.Replace(args, "water", "WATER", 1)), tools.Busy, "")
		r.want(r.call(remote(), "workflow_cancel", `{"id": "water"}`), tools.NotFound, "")
		if seen := r.list(remote(), `{}`); len(seen) != 0 {
			r.t.Errorf("another caller sees %+v", seen)
		}
		theirs := r.begin(remote(), args)
		r.want(r.call(remote(), "workflow_cancel", `{"id": "water"}`), "", "")
		r.want(<-theirs, tools.Cancelled, "cancelled: cancelled pending")
		r.want(<-mine, "", "completed: succeeded succeeded")
		if own, all := r.list(remote(), `{}`), r.list(person(), `{}`); len(own) != 1 || len(all) != 2 {
			r.t.Errorf("the lists are %+v and %+v", own, all)
		}
	})
}

func FuzzPlan(f *testing.F) {
	f.Add(steps(call("look", "a"), call("look", "b", `"value": "{{steps.a.value}}"`), nested(steps(call("look", "c")))))
	f.Add(with(steps(call("look", "a", `"message": "{{x.0}} {{steps..}}"`)), `"inputs": {"x": [1]}`))
	registry := tools.NewRegistry(tools.Options{})
	testenv.Must(f, registry.Add(append(New(Options{Registry: registry}).Tools(), new(rig).tool("look", tools.Read))...))
	f.Fuzz(func(t *testing.T, args string) {
		if err := registry.Check(person(), tools.Request{Tool: runTool, Args: []byte(args)}); err != nil && tools.AsError(err).Code == tools.Internal {
			t.Fatal(err)
		}
	})
}

type auditCount int

func (n *auditCount) Begin(tools.Action) (func(*tools.Error), error) {
	*n++
	return func(*tools.Error) {}, nil
}

func TestACallerWhoMayOnlyReadLeavesNoRecord(t *testing.T) {
	scenario(t, func(r *rig) {
		var audited auditCount
		r.registry = tools.NewRegistry(tools.Options{Auditor: &audited})
		r.runner.options.Registry = r.registry
		off := tools.New(tools.Spec[actArgs]{
			Name: "off", Risk: []tools.Class{tools.Actuate}, Available: func() error { return tools.Errorf(tools.Unavailable, "no pump") },
		}, func(_ context.Context, args actArgs) (actArgs, error) { return args, nil })
		testenv.Must(r.t, r.registry.Add(append(r.runner.Tools(), r.tool("look", tools.Read), r.tool("act", tools.Actuate), off)...))
		unjudged, asks := call("act", "b", `"fail": "{{steps.a.bulk}}7"`), with(call("look", "b"), `"approval_required": true`)
		commits := r.db.Commits()
		for _, step := range []string{
			call("act", "b"), nested(steps(call("act", "b"))), unjudged, asks, nested(steps(asks)), with(call("off", "b"), `"continue_on_error": true`),
		} {
			if reply := r.call(remote(), runTool, steps(call("look", "a"), step)); reply.OK || reply.Error.Code != tools.Denied || audited > 0 || r.db.Commits() != commits {
				r.t.Errorf("%s gave %v, with %d audit records", step, reply.Error, audited)
			}
		}
		r.allowRemote(tools.Rules{Allow: []string{"actuate"}})
		testenv.Must(r.t, r.registry.Check(remote(), tools.Request{Tool: runTool, Args: []byte(steps(call("look", "a"), unjudged))}))
	})
}
