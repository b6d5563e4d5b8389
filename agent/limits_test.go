package agent_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgeclaw/edgeclaw/agent"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestReadsRunSideBySideAndEffectsInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var starts []string
		begun := time.Now()
		slow := func(name string, class tools.Class) *tools.Tool {
			return simpleTool(name, class, func(context.Context) (any, error) {
				mu.Lock()
				starts = append(starts, fmt.Sprint(name, time.Since(begun).Seconds()))
				mu.Unlock()
				time.Sleep(time.Second)
				return nil, nil
			})
		}
		calls := strings.Fields("r r w w r r r r r asked asked")
		policy := tools.Policy{Model: tools.Rules{Ask: []string{"asked"}}}
		rig := rigWith(t, agent.Options{Model: rounds(calling(calls...))}, policy, slow("r", tools.Read), slow("w", tools.Write), slow("asked", tools.Read))
		ctx := tools.WithApprover(t.Context(), func(context.Context, tools.Action) (bool, error) { return true, nil })
		for i, record := range rig.answer(ctx, "", "go").ToolLogs {
			if record.Tool != calls[i] || !record.Success {
				t.Errorf("record %d is %+v", i, record)
			}
		}
		if got := strings.Join(starts, " "); got != "r0 r0 w1 w2 r3 r3 r3 r3 r4 asked5 asked6" {
			t.Errorf("the calls began as %s", got)
		}
	})
}

func TestWhatCountsAsARepeat(t *testing.T) {
	for _, test := range []struct {
		name, rounds string
		stops        bool
		ran          int
	}{
		{"the same read", "same same same same", true, 3},
		{"two reads in turn", "same other same other same other", true, 5},
		{"the same mistake", "nonsense nonsense nonsense", true, 0},
		{"a changing value", "poll poll poll poll poll", false, 5},
		{"a changing value beside a steady one", "poll,same poll,same poll,same poll,same", false, 8},
		{"blinking and looking", "on same off same on same off same on", false, 9},
		{"many at once", "same,same,same,same send,send", false, 6},
		{"a message again", "send send", false, 1},
		{"a message again and again", "send send send", true, 1},
	} {
		ran := 0
		tool := func(name string, class tools.Class, changing int) *tools.Tool {
			return simpleTool(name, class, func(context.Context) (any, error) { ran++; return map[string]int{"n": ran * changing}, nil })
		}
		var script []agent.Response
		for round := range strings.FieldsSeq(test.rounds) {
			script = append(script, calling(strings.Split(round, ",")...))
		}
		model := rounds(script...)
		rig := rigWith(t, agent.Options{Model: model, Executor: oneByOne{}}, tools.Policy{Model: tools.Rules{Allow: []string{"actuate"}}},
			tool("same", tools.Read, 0), tool("other", tools.Read, 0), tool("poll", tools.Read, 1),
			tool("on", tools.Actuate, 0), tool("off", tools.Actuate, 0), tool("send", tools.Write, 1))
		reply := rig.prompt(t.Context(), person(), "", "go")
		if reply.OK == test.stops || ran != test.ran {
			t.Errorf("%s: %d calls ran, and it ended with %v", test.name, ran, reply.Error)
		} else if test.stops {
			wantFailure(t, reply, agent.RepeatedCall, "same call")
			if !strings.Contains(model.lastText(), "answer now") || len(outcomeOf(t, reply.Error.Details).ToolLogs) < 3 {
				t.Errorf("%s: the model was told %s, and the caller %s", test.name, model.lastText(), reply.Error.Details)
			}
		}
	}
}

type oneByOne struct{}

func (oneByOne) Execute(ctx context.Context, commands []agent.Command, gate *agent.Gate) (records []agent.Record) {
	for _, command := range commands {
		records = append(records, gate.Call(ctx, command))
	}
	return records
}

// wanderer reads another pin in each round, at this cost.
func wanderer(usage agent.Usage, delay time.Duration) agent.Model {
	return modelFunc(func(ctx context.Context, request agent.Request) (agent.Response, error) {
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return agent.Response{}, ctx.Err()
		}
		response := calling(fmt.Sprintf(`analog_read {"pin":"A%d"}`, len(request.Messages)))
		response.Usage, response.Fallback = usage, "spare"
		return response, nil
	})
}

func TestEachLimitHasItsCodeAndKeepsTheWork(t *testing.T) {
	talker := modelFunc(func(_ context.Context, request agent.Request) (agent.Response, error) {
		return agent.Response{Text: strings.Repeat("a ", request.MaxTokens), Truncated: true}, nil
	})
	for _, test := range []struct {
		options      agent.Options
		code         tools.Code
		fix, details string
	}{
		{agent.Options{Model: wanderer(agent.Usage{}, time.Minute), Timeout: 150 * time.Second}, agent.TimeLimit, "raise timeout", `"rounds":2`},
		{agent.Options{Model: wanderer(agent.Usage{Input: 900, Output: 100, Cached: 7}, 0), MaxTokens: 3000}, agent.TokenLimit, "raise max_tokens",
			`417}}],"rounds":3,"usage":{"input_tokens":2700,"output_tokens":300,"cached_tokens":21},"fallback":"spare"`},
		{agent.Options{Model: wanderer(agent.Usage{}, 0), MaxTokens: 600}, agent.TokenLimit, "600 tokens", `417}}]`},
		{agent.Options{Model: talker, MaxTokens: 600}, agent.TokenLimit, "600 tokens", `"tool_logs":[]`},
	} {
		synctest.Test(t, func(t *testing.T) {
			reply := rigWith(t, test.options, tools.Policy{}, sensor()).prompt(t.Context(), person(), "", "go")
			if wantFailure(t, reply, test.code, test.fix); !strings.Contains(string(reply.Error.Details), test.details) {
				t.Errorf("the details are %s, want %s", reply.Error.Details, test.details)
			}
		})
	}
}

// nest gives the rig a tool that puts a task to the agent.
func (r *rig) nest(task agent.Task, done func(ctx context.Context, outcome agent.Outcome, err error)) {
	r.add(simpleTool("delegate", tools.Model, func(ctx context.Context) (any, error) {
		task.Who, task.Prompt = person(), "help"
		outcome, err := r.agent.Ask(ctx, task)
		done(ctx, outcome, err)
		return nil, err
	}))
}

func TestANestedPromptSpendsTheOuterOnesTokensAndTime(t *testing.T) {
	for code, options := range map[tools.Code]agent.Options{agent.TokenLimit: {MaxTokens: 3000}, agent.TimeLimit: {Timeout: 35 * time.Second}} {
		synctest.Test(t, func(t *testing.T) {
			options.Model = rounds(calling("delegate"))
			rig := rigWith(t, options, tools.Policy{}, sensor())
			rig.nest(agent.Task{Model: wanderer(agent.Usage{Input: 1000, Output: 1}, 10*time.Second)}, func(_ context.Context, _ agent.Outcome, err error) {
				if tools.AsError(err).Code != code {
					t.Errorf("the inner prompt gave %v", err)
				}
			})
			outcome, err := rig.agent.Ask(t.Context(), agent.Task{Who: person(), Prompt: "go"})
			if err == nil || tools.AsError(err).Code != code || outcome.Usage.Input != 3000 {
				t.Errorf("got %+v, %v", outcome, err)
			}
		})
	}
}

func TestANestedPromptInheritsTheLimitOnTools(t *testing.T) {
	inner := rounds(calling("tool00"))
	rig := rigWith(t, agent.Options{Model: rounds(calling("delegate"))}, tools.Policy{}, append(fillers(2), sensor())...)
	var records []agent.Record
	rig.nest(agent.Task{Model: inner, Tools: []string{"*"}, Instructions: "Be a doctor."}, func(_ context.Context, outcome agent.Outcome, _ error) { records = outcome.ToolLogs })
	if _, err := rig.agent.Ask(t.Context(), agent.Task{Who: person(), Prompt: "go", Tools: []string{"analog_*", "delegate"}}); err != nil {
		t.Fatal(err)
	}
	if inner.shown() != "analog_read delegate" || len(records) != 1 || records[0].Success || !strings.HasSuffix(inner.last().System, "Be a doctor.") {
		t.Errorf("the inner model saw %s, and its calls gave %+v", inner.shown(), records)
	}
}

func TestATaskWithNoTools(t *testing.T) {
	for _, planner := range []agent.Planner{nil, agent.JSONPlanner{}} {
		model := saying(bareCall)
		rig := rigWith(t, agent.Options{Model: model, Planner: planner}, tools.Policy{}, sensor())
		outcome, err := rig.agent.Ask(t.Context(), agent.Task{Who: person(), Prompt: "go", Tools: []string{}})
		if err != nil || outcome.Text != bareCall || len(model.last().Tools) > 0 || model.last().Schema != nil {
			t.Errorf("%T: got %+v, %v", planner, outcome, err)
		}
	}
}

func TestAPromptDoesNotWaitForItsOwnSession(t *testing.T) {
	rig := rigWith(t, agent.Options{Model: rounds(calling("delegate"))}, tools.Policy{})
	rig.nest(agent.Task{Session: "s"}, func(context.Context, agent.Outcome, error) {})
	if logs := rig.answer(t.Context(), "s", "go").ToolLogs; logs[0].Error.Code != tools.Busy {
		t.Errorf("got %+v", logs[0].Error)
	}
}

type plannerFunc func(agent.Round) agent.Plan

func (f plannerFunc) Plan(_ context.Context, round agent.Round) (agent.Plan, error) {
	return f(round), nil
}

type forgetful struct{}

func (forgetful) Execute(ctx context.Context, commands []agent.Command, gate *agent.Gate) []agent.Record {
	return []agent.Record{gate.Call(ctx, commands[0])}
}

func TestAPlannerSeesEachRoundsStateAndMayLeaveTheAnswerToTheModel(t *testing.T) {
	var seen []string
	planner := plannerFunc(func(round agent.Round) agent.Plan {
		seen = append(seen, fmt.Sprint(round.Index, len(round.DonePlans), len(round.LastRoundRecords)))
		return agent.Plan{Commands: slices.Repeat([]agent.Command{{Tool: "tool00"}}, 2-round.Index)}
	})
	model := saying("Three calls.")
	got := rigWith(t, agent.Options{Model: model, Planner: planner, Executor: forgetful{}}, tools.Policy{}, fillers(1)...).answer(t.Context(), "", "go")
	if strings.Join(seen, ",") != "0 0 0,1 2 2,2 3 1" || got.Text != "Three calls." || got.ToolLogs[1].Error.Code != tools.Internal || !strings.Contains(model.lastText(), "action_results") {
		t.Errorf("the planner saw %v, and the result is %+v", seen, got)
	}
}

func TestALongPromptReturnsTheRecordOfEveryCall(t *testing.T) {
	var script []agent.Response
	for range 9 {
		script = append(script, calling(strings.Fields(strings.Repeat("dump ", 16))...))
	}
	calls := 0
	dump := simpleTool("dump", tools.Read, func(context.Context) (any, error) {
		calls++
		return map[string]any{"n": calls, "text": strings.Repeat("x", 3500)}, nil
	})
	rig := rigWith(t, agent.Options{Model: rounds(script...), Executor: oneByOne{}, MaxTokens: 1 << 30}, tools.Policy{}, dump)
	if got := rig.answer(t.Context(), "", "go"); len(got.ToolLogs) != 9*16 || got.Text != "done" {
		t.Errorf("got %d records of %d calls, and %q", len(got.ToolLogs), calls, got.Text)
	}
}
