package workflow

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/edgeclaw/edgeclaw/internal/shutdown"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// maxOutputs bounds the results that one workflow holds. Past it each keeps spareOutput.
	maxOutputs, spareOutput = 1 << 20, 256
	// maxReport is within the gate's limit for a result.
	maxReport = 192 << 10
)

// level is one list of steps: the workflow's own, or a nested one's.
type level struct {
	*Runner
	run   *run
	plan  plan
	steps []progress // part of run's record
	// id, with a step's index, is that step's request id.
	id string
}

// nesting is in the context of a step's call.
type nesting struct {
	depth int
	// parent is set when the step is itself workflow_run.
	parent *level
	index  int
}

type nestingKey struct{}

func nestingOf(ctx context.Context) nesting {
	found, _ := ctx.Value(nestingKey{}).(nesting)
	return found
}

// perform takes the steps that are not over. Its status is running if edgeclaw is
// stopping, and the rest is left for the next start.
func (l *level) perform(ctx context.Context) (status string, _ error) {
	for i := range l.steps {
		s := &l.steps[i]
		due := !s.over()
		if due && ctx.Err() == nil {
			l.take(ctx, i)
		}
		switch {
		case s.Status == succeeded:
		case !s.over() && shutdown.Underway(ctx):
			return running, tools.Errorf(tools.Interrupted, "edgeclaw is stopping, and the workflow goes on at %s when it starts again", l.plan.label(i)).
				WithHint("do not send it again: the event %s and workflow_list tell how it ends", finishedEvent)
		case ctx.Err() != nil && !shutdown.Underway(ctx):
			return cancelled, fmt.Errorf("the workflow was stopped at %s: %w", l.plan.label(i), ctx.Err())
		case due && l.run.overdue:
			return expired, fmt.Errorf("the workflow stopped at %s: %w", l.plan.label(i), s.Error)
		case !l.plan.goesOnAfter(i):
			return failed, l.failure(i)
		}
	}
	if i := slices.IndexFunc(l.steps, func(s progress) bool { return s.Error != nil }); i >= 0 {
		return failed, l.failure(i)
	}
	return completed, nil
}

// failure keeps the step's code only where it is true of the whole. Busy, denied and
// the like say that nothing ran, and would invite the caller to repeat earlier steps.
func (l *level) failure(i int) error {
	cause, code := l.steps[i].Error, tools.Failed
	if cause.Code == tools.Interrupted || i == 0 && !l.plan.goesOnAfter(0) {
		code = cause.Code
	}
	return &tools.Error{Code: code, Message: fmt.Sprintf("%s failed: %s", l.plan.label(i), cause.Message), Hint: cause.Hint}
}

// take makes step i's call, and notes how it went.
func (l *level) take(ctx context.Context, i int) {
	s := &l.steps[i]
	reply := l.call(ctx, i)
	l.run.mu.Lock()
	defer l.run.mu.Unlock()
	switch stopping := shutdown.Underway(ctx); {
	case reply.OK:
		s.Status, s.Output = succeeded, reply.Result
	case stopping && !s.Effects:
		return
	case stopping:
		s.Status, s.Error = interrupted, cutOff()
		s.Error.Message += ": " + reply.Error.Message
		s.Error.Details = reply.Error.Details
	case ctx.Err() != nil:
		s.Status, s.Error = cancelled, reply.Error
	default:
		s.Status, s.Error = failed, reply.Error
	}
	if s.Completed, s.Inner = wallTime(), nil; size(l.run.Steps) > maxOutputs {
		if s.Output = tools.Clip(s.Output, spareOutput); s.Error != nil {
			s.Error.Details = tools.Clip(s.Error.Details, spareOutput)
		}
	}
}

func cutOff() *tools.Error {
	return tools.Errorf(tools.Interrupted, "edgeclaw stopped while it ran").WithHint("it may have taken effect, so look before you repeat it")
}

func (l *level) call(ctx context.Context, i int) tools.Reply {
	planned, s, who := l.plan.Steps[i], &l.steps[i], l.run.Principal
	request, err := l.request(i)
	if err != nil {
		return tools.Failure("", err)
	}
	request.ID = fmt.Sprint(l.id, ".", i)
	tools.Report(ctx, tools.Progress{Stage: "step", Done: i, Total: len(l.steps), Note: l.plan.label(i)})

	// A step that waited goes on waiting, and a nested workflow that has begun was approved.
	ask := planned.ApprovalRequired && s.Inner == nil || s.Status == waiting
	if _, asks, err := l.options.Registry.Preview(who, request); err == nil && (ask || asks) && s.Status != waiting && s.Inner == nil {
		l.run.durable = true
		if err := l.note(l.run, func() { s.Status = waiting }); err != nil {
			return tools.Failure("", err)
		}
	}
	inner := nesting{depth: nestingOf(ctx).depth + 1}
	if planned.Tool == runTool {
		inner.parent, inner.index = l, i
	}
	// This one write also records how the step before ended.
	begin := func(changes bool) error {
		l.run.durable = l.run.durable || changes
		l.run.overdue = l.run.overdue && s.Status != waiting
		return l.note(l.run, func() { s.Status, s.Started, s.Effects = running, wallTime(), changes && inner.parent == nil })
	}
	return l.options.Registry.CallWith(context.WithValue(ctx, nestingKey{}, inner), who, request, tools.Terms{Ask: ask, BeforeRun: begin})
}

// request fills in step i's placeholders.
func (l *level) request(i int) (tools.Request, error) {
	uses, err := l.plan.uses(i)
	if err != nil {
		return tools.Request{}, err
	}
	results := map[string]any{}
	for _, reference := range uses {
		j, err := l.plan.source(i, reference)
		if err != nil {
			return tools.Request{}, err
		}
		var marks struct{ Clipped bool }
		if _ = json.Unmarshal(l.steps[j].Output, &marks); marks.Clipped {
			return tools.Request{}, tools.Errorf(tools.TooLarge, "%s: the result of %s was too long to keep whole", reference, l.plan.label(j)).
				WithHint("pass so much in a workspace file")
		}
		if results[reference[1]] = l.steps[j].Output; l.steps[j].Error != nil {
			results[reference[1]] = map[string]any{"error": l.steps[j].Error}
		}
	}
	return l.plan.request(i, results)
}

// nest runs, or goes on with, the workflow that is step i.
func (l *level) nest(ctx context.Context, i int, p plan) (report, error) {
	l.run.mu.Lock()
	s := &l.steps[i]
	if s.Inner == nil {
		s.Inner = fresh(p)
	}
	l.run.mu.Unlock()
	inner := &level{Runner: l.Runner, run: l.run, plan: p, steps: s.Inner, id: fmt.Sprint(l.id, ".", i)}
	status, err := inner.perform(ctx)
	return answer(describe(p, inner.steps, status), err)
}

func answer(shown report, err error) (report, error) {
	if shown = shown.within(maxReport); err != nil {
		return report{}, tools.AsError(err).WithDetails(shown)
	}
	return shown, nil
}
