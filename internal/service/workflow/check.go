package workflow

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/placeholder"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	maxPlan  = 256 << 10
	maxDepth = 3
	// maxSteps counts those of nested workflows too.
	maxSteps = 200
	// answerTool is never a step: an earlier result, such as a model's, could choose the answer.
	answerTool = "approval_answer"
)

// needs leads with write for a workflow with effects, so that it is recorded and never
// repeated. Each step is judged by itself, so read will do, unless no step shows that
// the caller may change anything: one who only reads must not fill the records.
func (r *Runner) needs(p plan) (tools.Needs, error) {
	text := jsontext.Of(p)
	if len(text) > maxPlan {
		return tools.Needs{}, tools.Errorf(tools.TooLarge, "the workflow is %d bytes, and the limit is %d", len(text), maxPlan).
			WithHint("put the data in a workspace file, and give its path")
	}
	if p.ID != "" {
		if err := names.CheckID(p.ID); err != nil {
			return tools.Needs{}, tools.Errorf(tools.InvalidArgs, "workflow_id: %v", err)
		}
	}
	if _, taken := p.Inputs[stepsRoot]; taken {
		return tools.Needs{}, tools.Errorf(tools.InvalidArgs, "an input cannot be named %q", stepsRoot).WithHint("that name is for earlier results")
	}
	if err := measure(text, 1, new(int)); err != nil {
		return tools.Needs{}, err
	}
	found, err := r.check(nil, p)
	switch {
	case found.certain:
		return tools.Needs{OneOf: []tools.Class{tools.Write, tools.Read}}, err
	case found.changes():
		return tools.Needs{OneOf: append([]tools.Class{tools.Write}, found.possible...)}, err
	}
	return tools.Needs{All: []tools.Class{tools.Read}}, err
}

// measure bounds the nesting before any check descends into it.
func measure(args json.RawMessage, depth int, count *int) error {
	var outline struct {
		Steps []struct {
			Tool            string
			Arguments, Args json.RawMessage
		}
	}
	if depth > maxDepth {
		return tooDeep()
	}
	unreadable := tools.Errorf(tools.InvalidArgs, "a nested workflow has no list of steps, each with its tool").
		WithHint(`write its arguments as {"steps": [{"tool": "NAME", "arguments": {…}}]}`)
	if json.Unmarshal(args, &outline) != nil || len(outline.Steps) == 0 {
		return unreadable
	}
	for _, s := range outline.Steps {
		if *count++; *count > maxSteps {
			return tools.Errorf(tools.TooLarge, "with those nested in it, the workflow has more than %d steps", maxSteps).WithHint("split it")
		}
		if s.Arguments == nil {
			s.Arguments = s.Args
		}
		if s.Tool == "" {
			return unreadable
		}
		if s.Tool == runTool {
			if err := measure(s.Arguments, depth+1, count); err != nil {
				return err
			}
		}
	}
	return nil
}

func tooDeep() error {
	return tools.Errorf(tools.TooLarge, "workflows nest at most %d deep", maxDepth).WithHint("put the steps in one list")
}

// effects is what can be told of steps before they run.
type effects struct {
	// certain is a change that policy has ruled on.
	certain bool
	// possible are the classes of changes that it cannot rule on yet.
	possible []tools.Class
}

// screen keeps a workflow that its caller may not run from being asked about or recorded.
func (r *Runner) screen(who tools.Principal, p plan) error {
	_, err := r.check(&who, p)
	return err
}

// check finds all that can be known to fail before the first step runs. With no
// caller, it leaves policy out.
func (r *Runner) check(who *tools.Principal, p plan) (all effects, _ error) {
	for i, s := range p.Steps {
		own, err := r.checkStep(who, p, i)
		if err != nil {
			code := tools.AsError(err).Code
			if excused := code == tools.Denied && who == nil || code == tools.Unavailable && p.goesOnAfter(i); !excused {
				return effects{}, fmt.Errorf("no step ran, because of %s: %w", p.label(i), err)
			}
		}
		all.certain, all.possible = all.certain || own.certain, append(all.possible, own.possible...)
		if s.ApprovalRequired { // a request is stored, and calls on a person
			all.possible = append(all.possible, tools.Write)
		}
	}
	return all, nil
}

func (e effects) changes() bool { return e.certain || len(e.possible) > 0 }

// checkStep assumes the worst of a step whose arguments are not known yet.
func (r *Runner) checkStep(who *tools.Principal, p plan, i int) (found effects, _ error) {
	tool, err := r.options.Registry.Describe(p.Steps[i].Tool)
	if err != nil {
		return found, err
	}
	if tool.Name == answerTool {
		return found, tools.Errorf(tools.InvalidArgs, "a workflow cannot answer a request for approval").WithHint("a person does, with `edgeclaw approvals`")
	}
	uses, err := p.uses(i)
	for _, reference := range uses {
		_, unknown := p.source(i, reference)
		err = cmp.Or(err, unknown)
	}
	if err != nil {
		return found, err
	}
	found.possible = slices.DeleteFunc(slices.Clone(tool.Risk), func(class tools.Class) bool { return class == tools.Read })
	if len(uses) == 0 {
		if found.certain, err = r.preview(who, p, i, nil); err == nil {
			found.possible = nil
		}
		return found, err
	}
	// Stand-ins for the results show up what would fail whatever they are.
	for _, standIn := range []json.Number{"0", "1"} {
		results, _ := placeholder.StandIns(uses, standIn)[stepsRoot].(map[string]any)
		if found.certain, err = r.preview(who, p, i, results); err == nil || !dependsOnValues(err) {
			return found, err
		}
	}
	return found, nil
}

func (r *Runner) preview(who *tools.Principal, p plan, i int, results map[string]any) (changes bool, _ error) {
	request, err := p.request(i, results)
	if err != nil {
		return false, err
	}
	action, _, err := r.options.Registry.Preview(*cmp.Or(who, &tools.Principal{Origin: tools.Config}), request)
	return action.Changes(), err
}

func dependsOnValues(err error) bool {
	failure := tools.AsError(err)
	return !slices.Contains([]tools.Code{tools.Denied, tools.UnknownTool, tools.Unavailable}, failure.Code) &&
		!strings.Contains(failure.Message, ": unknown argument ") && !strings.HasSuffix(failure.Message, `" is missing`)
}
