package agent_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgeclaw/edgeclaw/agent"
	"github.com/edgeclaw/edgeclaw/internal/testenv/model"
	"github.com/edgeclaw/edgeclaw/tools"
)

func readA0() model.Step { return model.Call("analog_read", `{"pin": "A0"}`) }

func read(pin string) model.Step { return model.Call("analog_read", `{"pin": "`+pin+`"}`) }

func choice(message, finish string) model.Step {
	return model.Raw(200, `{"choices":[{"message":`+message+`,"finish_reason":"`+finish+`"}]}`)
}

func TestResultsReachTheModelAndTheCaller(t *testing.T) {
	rig, server := scripted(t, readA0(), model.Say("It is 417."))
	var progress []tools.Progress
	ctx := tools.WithProgress(t.Context(), func(p tools.Progress) { progress = append(progress, p) })
	reply := rig.prompt(ctx, person(), "", "Read <A0>")

	want := `{"text":"It is 417.","tool_logs":[{"purpose":"Use analog_read","tool_name":"analog_read","kwargs":{"pin":"A0"},"success":true,"result":{"pin":"A0","value":417}}],"rounds":2,"usage":{"input_tokens":0,"output_tokens":0}}`
	if string(reply.Result) != want {
		t.Errorf("got %s %v", reply.Result, reply.Error)
	}
	if got := transcript(lastShown(server)); got != `Read <A0>||{"pin":"A0","value":417}` {
		t.Errorf("the model saw %s", got)
	}
	if !slices.Equal(progress, []tools.Progress{{Stage: "model"}, {Stage: "tool", Note: `analog_read {"pin":"A0"}`},
		{Stage: "tool_done", Note: `analog_read ok: {"pin":"A0","value":417}`}, {Stage: "model"}}) {
		t.Errorf("progress was %+v", progress)
	}
	if system := server.Requests()[0].Messages[0]; system.Role != "system" || len(system.Content) > 400 {
		t.Errorf("want a short system prompt, got %+v", system)
	}
}

func TestPromptsThatAreRefusedUnasked(t *testing.T) {
	rig, _ := scripted(t)
	ctx := t.Context()
	wantFailure(t, rig.prompt(ctx, person(), "", " \r\n"), tools.InvalidArgs, "blank")
	wantFailure(t, rig.prompt(ctx, person(), "", strings.Repeat("x", 32769)), tools.InvalidArgs, "32768")
	wantFailure(t, rig.prompt(ctx, person(), strings.Repeat("x", 65), "hi"), tools.InvalidArgs, "session")
	wantFailure(t, rig.prompt(ctx, tools.Principal{Origin: tools.MCP}, "", "hi"), tools.Denied, "[policy.mcp]")
	wantFailure(t, rigWith(t, agent.Options{}, tools.Policy{}).prompt(ctx, person(), "", "hi"), tools.Unavailable, "set base_url and name")
}

func TestTheModelHasNoMoreRightsThanItsCaller(t *testing.T) {
	approve := func(yes bool) tools.Approver {
		return func(context.Context, tools.Action) (bool, error) { return yes, nil }
	}
	for _, test := range []struct {
		name     string
		origin   tools.Origin
		approver tools.Approver
		shown    string
		want     string
	}{
		{"approved", tools.CLI, approve(true), "analog_read broken dump pump_on", `{"origin":"cli","key":"k","model":true}`},
		{"declined", tools.CLI, approve(false), "analog_read broken dump pump_on", "not approved"},
		{"nobody to ask", tools.CLI, nil, "analog_read broken dump pump_on", "[policy.model]"},
		{"origin may not", tools.MQTT, approve(true), "analog_read broken dump", "[policy.mqtt]"},
	} {
		t.Run(test.name, func(t *testing.T) {
			rig, server := scripted(t, model.Call("pump_on", `{"approved":true}`), model.Say("ok"))
			rig.prompt(tools.WithApprover(t.Context(), test.approver), tools.Principal{Origin: test.origin, Key: "k"}, "", "water")
			if got := strings.Join(server.Requests()[0].ToolNames(), " "); got != test.shown {
				t.Errorf("the model was shown %s", got)
			}
			if got := lastShown(server)[2].Content; !strings.Contains(got, test.want) {
				t.Errorf("the model got %s, want %s", got, test.want)
			}
		})
	}
}

func TestFailedCallsGoBackToTheModel(t *testing.T) {
	for _, test := range []struct {
		name, tool, args string
		code             tools.Code
		want             string
	}{
		{"misspelt tool", "analog_reed", `{}`, tools.UnknownTool, "did you mean"},
		{"no name", "", `{}`, tools.UnknownTool, "names no tool"},
		{"escape in the name", "\x1b[2J", `{}`, tools.UnknownTool, "no tool named"},
		{"missing argument", "analog_read", ``, tools.InvalidArgs, "is missing"},
		{"broken JSON", "analog_read", `{"pin": "A`, tools.InvalidArgs, "must be a JSON object"},
		{"a list", "analog_read", `["A0"]`, tools.InvalidArgs, "must be a JSON object"},
		{"the tool fails", "broken", `{}`, tools.Failed, "plug it in"},
		{"nested prompt", "prompt", `{"prompt":"again","session":"s"}`, tools.Denied, "inside a prompt"},
		{"prompt through another tool", "relay", `{}`, tools.Denied, "inside a prompt"},
	} {
		t.Run(test.name, func(t *testing.T) {
			rig, server := scripted(t, model.Call(test.tool, test.args), readA0(), model.Say("417"))
			relay := simpleTool("relay", tools.Read, func(ctx context.Context) (any, error) {
				return nil, rig.prompt(ctx, person(), "", "again").Error
			})
			if err := rig.registry.Add(relay); err != nil {
				t.Fatal(err)
			}
			logs := rig.answer(t.Context(), "s", "go").ToolLogs
			if len(logs) != 2 || logs[0].Success || logs[0].Error.Code != test.code || !logs[1].Success || strings.Contains(logs[0].Tool, "\x1b") {
				t.Fatalf("the logs are %+v", logs)
			}
			shown := lastShown(server)
			if call := shown[1].ToolCalls[0].Function; call.Name == "" || call.Arguments[0] != '{' {
				t.Errorf("the call went back as %+v", call)
			}
			var reply tools.Reply
			if err := json.Unmarshal([]byte(shown[2].Content), &reply); err != nil {
				t.Fatal(err)
			}
			wantFailure(t, reply, test.code, test.want)
		})
	}
}

func TestLongResultsAreClipped(t *testing.T) {
	for _, tool := range []string{"dump", "broken"} {
		rig, server := scripted(t, model.Call(tool, ""), model.Say("ok"))
		reply := rig.prompt(t.Context(), person(), "", "go")
		got := lastShown(server)[2].Content
		if len(got) > 4096 || len(got) < 3000 || !json.Valid([]byte(got)) || !strings.Contains(got, `"clipped":true`) || len(reply.Result) > 5000 {
			t.Errorf("%s: the caller got %d bytes, and the model %d: %.80s", tool, len(reply.Result), len(got), got)
		}
	}
}

func TestMissingAndRepeatedCallIDsAreReplaced(t *testing.T) {
	const function = `"function":{"name":"analog_read","arguments":{"pin":"A0"}}`
	round := choice(`{"tool_calls":[{`+function+`},{"id":"call00002",`+function+`},{"id":"call00002",`+function+`}]}`, "stop")
	rig, server := scripted(t, round, round, model.Say("ok"))
	rig.answer(t.Context(), "", "go")
	ids := map[string]bool{}
	for _, message := range lastShown(server) {
		if strings.Contains(message.Content, "417") {
			ids[message.ToolCallID] = true
		}
	}
	if len(ids) != 6 {
		t.Errorf("six calls have the ids %v", ids)
	}
}

func TestHowAPromptEnds(t *testing.T) {
	cutCall := choice(`{"tool_calls":[{"function":{"name":"dump","arguments":"{}"}}]}`, "length")
	flood := model.Calls(slices.Repeat([]model.Function{{Name: "analog_read", Arguments: `{"pin":"A0"}`}}, 500)...)
	for _, test := range []struct {
		name   string
		script []model.Step
		code   tools.Code // empty for success
		want   string
		ran    int
	}{
		{"answer after the last round", []model.Step{readA0(), read("A1"), read("A2"), model.Say("ok")}, "", "ok", 3},
		{"too many rounds", []model.Step{readA0(), read("A1"), read("A2"), read("A3")}, agent.RoundLimit, "max_rounds", 3},
		{"the same call", []model.Step{readA0(), readA0(), model.Call("analog_read", `{"PIN":"A0"}`)}, agent.RepeatedCall, "analog_read in 3 rounds", 3},
		{"too many calls at once", []model.Step{flood, model.Say("ok")}, "", "ok", 16},
		{"server fails after a call", []model.Step{readA0(), model.Raw(401, "")}, tools.Unavailable, "key", 1},
		{"silence", []model.Step{model.Say(" ")}, tools.Failed, "empty answer", 0},
		{"silence after a call", []model.Step{readA0(), model.Say("")}, "", "gave no answer", 1},
		{"cut answer", []model.Step{choice(`{"content":"It is"}`, "length")}, "", "It is\n[Cut off", 0},
		{"cut thought", []model.Step{choice(`{"content":"<think>So"}`, "length")}, tools.TooLarge, "before it began", 0},
		{"cut call", []model.Step{cutCall}, tools.TooLarge, "was not run", 0},
		{"overflow with nothing to drop", []model.Step{readA0(), overflow()}, tools.TooLarge, "larger context", 1},
	} {
		t.Run(test.name, func(t *testing.T) {
			rig, _ := scripted(t, test.script...)
			reply := rig.prompt(t.Context(), person(), "", "go")
			record := string(reply.Result)
			if test.code != "" {
				wantFailure(t, reply, test.code, test.want)
				record = string(reply.Error.Details)
			} else if !reply.OK || !strings.Contains(outcomeOf(t, reply.Result).Text, test.want) {
				t.Fatalf("got %s %v", reply.Result, reply.Error)
			}
			if ran := strings.Count(record, `"success":true`); ran != test.ran {
				t.Errorf("%d calls ran, want %d", ran, test.ran)
			}
		})
	}
}

func TestOverflowShrinksResultsWithoutRepeatingCalls(t *testing.T) {
	rig, server := scripted(t, model.Call("dump", ""))
	server.Add(slices.Repeat([]model.Step{overflow()}, 4)...)
	server.Add(model.Say("ok"))
	if logs := rig.answer(t.Context(), "", "go").ToolLogs; len(logs) != 1 {
		t.Errorf("the logs are %+v", logs)
	}
	for i, request := range server.Requests()[1:] {
		if got := request.Messages[3].Content; len(got) > 4096>>i || !json.Valid([]byte(got)) {
			t.Errorf("attempt %d showed %d bytes", i, len(got))
		}
	}
}

func TestStoppingSkipsTheRemainingCalls(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	rig, server := scripted(t, model.Calls(model.Function{Name: "stop"}, model.Function{Name: "pump_on"}), model.Say("ok"))
	if err := rig.registry.Add(simpleTool("stop", tools.Read, func(context.Context) (any, error) { cancel(); return struct{}{}, nil })); err != nil {
		t.Fatal(err)
	}
	ctx = tools.WithApprover(ctx, func(context.Context, tools.Action) (bool, error) {
		t.Error("a person was asked after the stop")
		return true, nil
	})
	wantFailure(t, rig.prompt(ctx, person(), "s", "go"), tools.Cancelled, "stopped")

	rig.answer(t.Context(), "s", "what happened?")
	if got := transcript(lastShown(server)); !strings.Contains(got, "not run") || !strings.Contains(got, "Stopped before") {
		t.Errorf("the session went on with %s", got)
	}
}

func TestASlowModelMayTakeTenMinutesInEveryRound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := modelFunc(func(ctx context.Context, request agent.Request) (agent.Response, error) {
			time.Sleep(10 * time.Minute)
			if len(request.Messages) < 21 {
				return agent.Response{Calls: []agent.Call{{Tool: "analog_read", Args: fmt.Sprintf(`{"pin":"A%d"}`, len(request.Messages))}}}, ctx.Err()
			}
			return agent.Response{Text: "done"}, ctx.Err()
		})
		if got := rigWith(t, agent.Options{Model: slow}, tools.Policy{}, sensor()).answer(t.Context(), "", "go"); len(got.ToolLogs) != 10 {
			t.Errorf("got %d rounds", len(got.ToolLogs))
		}
	})
}
