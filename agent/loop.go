package agent

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	maxCallsPerRound = 16
	stoppedAnswer    = "[Stopped before an answer.]"
)

// loop is the work on one prompt.
type loop struct {
	Options
	task    Task
	who     tools.Principal
	outer   *loop // the prompt that this one is nested in, if any
	system  string
	meter   *meter
	session *session
	talk    *conversation
	toolbox *toolbox
	wholes  wholeResults
	repeats repeats
	logs    []Record
	rounds  int
}

type loopKey struct{}

// loopOf returns the innermost prompt that is under way around ctx, or nil.
func loopOf(ctx context.Context) *loop {
	l, _ := ctx.Value(loopKey{}).(*loop)
	return l
}

// start obliges the caller to release the loop's session.
func (a *Agent) start(ctx context.Context, task Task) (_ *loop, err error) {
	l := &loop{Options: a.options, task: task, outer: loopOf(ctx), logs: []Record{}}
	if l.session, err = a.openSession(ctx, task); err != nil {
		return nil, err
	}
	l.who, l.MaxRounds = a.modelOf(task, l.outer), cmp.Or(max(task.MaxRounds, 0), l.MaxRounds)
	auto := a.auto
	if task.Model != nil {
		l.Model, auto = task.Model, &autoPlanner{}
	}
	if l.Planner == nil {
		l.Planner = auto
	}
	l.meter = &meter{model: l.Model, limit: l.MaxTokens}
	if l.outer != nil {
		l.meter.outer = l.outer.meter
	}
	l.talk = l.session.stored.begin(task.Prompt)
	l.toolbox = newToolbox(l.Options, l.who, l.session.stored.Tools)
	l.system = systemPrompt
	for _, more := range []string{l.toolbox.advice(), l.Instructions, task.Instructions} {
		if more = strings.TrimSpace(more); more != "" {
			l.system += "\n" + more
		}
	}
	return l, nil
}

// finish answers the prompt, and saves the session.
func (l *loop) finish(ctx context.Context) (Outcome, error) {
	var reporting sync.Mutex // reads report side by side
	inner := tools.WithProgress(context.WithValue(ctx, loopKey{}, l), func(progress tools.Progress) {
		reporting.Lock()
		defer reporting.Unlock()
		tools.Report(ctx, progress)
	})
	plan, err := l.takeRounds(inner)
	outcome := Outcome{Text: plan.Response, ToolLogs: abridged(l.logs), Rounds: l.rounds}
	outcome.Usage, outcome.Fallback = l.meter.reading()
	switch {
	case l.task.PlanOnly && err == nil:
		outcome.Plan = &plan
	case !l.task.PlanOnly && (err == nil || len(l.logs) > 0):
		// After a failure too: the calls took effect, so the model must not lose them.
		if unsaved := l.save(*l.talk, cmp.Or(plan.Response, stoppedAnswer)); unsaved != nil {
			outcome.Warning = unsaved.Error()
		}
	}
	return outcome, err
}

func (l *loop) save(talk conversation, answer string) error {
	if l.session.name == "" {
		return nil
	}
	kept := talk.end(answer, l.HistoryBytes)
	kept.Tools = l.toolbox.loadedNames()
	return l.session.save(kept)
}

// takeRounds returns the plan that ends the prompt.
func (l *loop) takeRounds(ctx context.Context) (Plan, error) {
	var last []Record
	for index := 0; ; index++ {
		plan, err := l.plan(ctx, Round{Index: index, DonePlans: slices.Clip(l.logs), LastRoundRecords: last, Model: l.meter})
		if err != nil {
			return Plan{}, err
		}
		l.rounds++
		acts := slices.ContainsFunc(plan.Commands, func(command Command) bool { return command.Tool != searchName })
		switch {
		case plan.NextAction == Respond, l.task.PlanOnly && acts:
			return plan, nil
		case index == l.MaxRounds:
			return Plan{}, tools.Errorf(RoundLimit, "the model had no answer after %d rounds of tool calls", index).
				WithHint("ask for less at once, or raise max_rounds under [model] in config.toml")
		}
		last = l.execute(ctx, plan)
		if err := l.repeats.endRound(); err != nil {
			return Plan{}, err
		}
	}
}

// plan asks for the next move, with less of the conversation if it does not fit.
func (l *loop) plan(ctx context.Context, round Round) (Plan, error) {
	for ctx.Err() == nil {
		tools.Report(ctx, tools.Progress{Stage: "model"})
		round.Request = Request{System: l.system, Messages: l.talk.messages(), Tools: l.toolbox.shown()}
		var streamed strings.Builder
		if l.task.Stream {
			round.Request.OnText = func(piece string) {
				streamed.WriteString(piece)
				tools.Report(ctx, tools.Progress{Stage: "text", Note: piece})
			}
		}
		plan, err := l.decide(ctx, round)
		if err == nil {
			// What was held back, or came from a model that does not stream.
			if rest, ok := strings.CutPrefix(plan.Response, streamed.String()); ok && rest != "" && l.task.Stream && plan.NextAction == Respond {
				round.Request.OnText(rest)
			}
			return plan, nil
		}
		if tools.AsError(err).Code != tools.TooLarge || !l.talk.makeRoom(isCutShort(err)) {
			return Plan{}, err
		}
	}
	return Plan{}, fmt.Errorf("the prompt was stopped: %w", ctx.Err())
}

// decide returns a plan that has commands or an answer.
func (l *loop) decide(ctx context.Context, round Round) (Plan, error) {
	plan, err := l.Planner.Plan(ctx, round)
	if plan = plan.normalised(); err == nil && plan.NextAction == Respond && plan.Response == "" && !plan.final {
		plan, err = askForAnswer(ctx, round)
	}
	plan.Response = withoutThinking(plan.Response)
	switch {
	case err != nil || plan.NextAction == Execute || plan.Response != "":
	case len(l.logs) > 0:
		// A failure would invite the caller to repeat what has been done.
		plan.Response = "[The model made its calls and gave no answer.]"
	default:
		err = tools.Errorf(tools.Failed, "the model gave an empty answer").
			WithHint("ask again, or choose a larger model under [model] in config.toml")
	}
	return plan.normalised(), err
}

// execute runs a plan, and injects its records.
func (l *loop) execute(ctx context.Context, plan Plan) []Record {
	// One command past the limit is kept, to carry the news that the rest were not run.
	commands := plan.Commands[:min(len(plan.Commands), maxCallsPerRound+1)]
	run := commands[:min(len(commands), maxCallsPerRound)]
	through := &Gate{loop: l}
	records := l.Executor.Execute(ctx, slices.Clone(run), through)
	records = slices.Clone(records[:min(len(records), len(run))])
	for i := len(records); i < len(commands); i++ {
		failure := tools.Errorf(tools.Internal, "the executor gave no record of this call")
		if i == maxCallsPerRound {
			failure = tools.Errorf(tools.TooLarge, "this call and any after it were not run").
				WithHint("make at most %d calls at once", maxCallsPerRound)
		}
		records = append(records, commands[i].record(failure))
	}
	l.logs = append(l.logs, records...)
	l.talk.inject(plan.Response, commands, records)
	if through.changed {
		_ = l.save(*l.talk, stoppedAnswer) // it already has them as begun, and the last save reports a failure
	}
	return records
}
