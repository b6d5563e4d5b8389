package agent_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/edgeclaw/edgeclaw/agent"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	command    = `{"purpose":"soil","tool_name":"analog_read","tool_kwargs":{"pin":"A0"},"todo_suggestion":"tell"}`
	planToRead = `{"next_action":"execute","execution_commands":[` + command + `],"response":""}`
	bareCall   = `{"name":"analog_read","arguments":{"pin":"A0"}}`
)

func planToSay(text string) string {
	quoted, _ := json.Marshal(text)
	return `{"next_action":"response","execution_commands":[],"response":` + string(quoted) + `}`
}

// writtenPlans has what each text means: its calls, "=" and its answer, or "broken".
func writtenPlans() map[string]string {
	const read = `analog_read{"pin":"A0"}`
	return map[string]string{
		planToRead: read,
		"\ufeff```JSON\r\n" + planToRead + "\r\n```":                                     read,
		"<think>" + planToSay("no") + "</think>\n" + planToRead:                          read,
		"so {maybe}\n</think>\n" + planToRead:                                            read,
		"I {will} look:\n```json\n" + planToRead + "\n```\nThere.":                       read,
		`{"tool_commands":[` + command + `,{"purpose":"none"},` + command + `]}`:         read + read,
		`{"next_action":"dance","execution_commands":[],"tool_command":` + command + `}`: read,
		`{"tool_command":{"tool_name":"analog_read","tool_kwargs":"{\"pin\": \"A0\"}"}}`: read,
		`{"NEXT_ACTION":"Execute","tool_command":{"tool_name":"dump"}}`:                  "dump{}",
		`{"use_tool":false,"tool_command":` + command + `}`:                              "=",
		`{"next_action":"response","tool_command":` + command + `,"response":"no"}`:      "=no",
		`{"next_action":"execute","execution_commands":[],"response":"fine"}`:            "=fine",
		planToSay("<think>hm</think>417"):                                                "=417",
		planToSay("Write <tool_call>" + bareCall):                                        "=Write <tool_call>" + bareCall,
		`{"response":"417"}`: "=417",
		bareCall:             read,
		command:              read,
		"```\n[" + bareCall + "," + bareCall + "]\n```":                                                     read + read,
		"Looking.\n<tool_call>\n" + bareCall + "\n</tool_call><tool_call>" + bareCall:                       read + read,
		"[TOOL_CALLS] [" + bareCall + "]":                                                                   read,
		`<|python_tag|>{"name":"analog_read","parameters":{"pin":"A0"}}`:                                    read,
		`<function=analog_read>{"pin":"A0"}</function>`:                                                     read,
		"<tool_call>\n<function=analog_read>\n<parameter=pin>\nA0\n</parameter>\n</function>\n</tool_call>": read,
		"The file says " + bareCall:                                                                         "=The file says " + bareCall,
		"It has `<tool_call>" + bareCall + "`":                                                              "=It has `<tool_call>" + bareCall + "`",
		`{"name":"shed","size":3}`:                                                                          `={"name":"shed","size":3}`,
		"It is dry.\n<think>or is it":                                                                       "=It is dry.",
		"Models write <think> at times.":                                                                    "=Models write <think> at times.",
		planToRead[:len(planToRead)-3]:                                                                      "broken",
		`{'next_action': 'execute'}`:                                                                        "broken",
	}
}

func TestPlansAreReadAsModelsWriteThem(t *testing.T) {
	for text, want := range writtenPlans() {
		plan, err := agent.ParsePlan(text)
		got := ""
		for _, command := range plan.Commands {
			got += command.Tool + string(command.Args)
		}
		if err != nil {
			got = "broken"
		} else if plan.NextAction == agent.Respond {
			got += "=" + plan.Response
		}
		if got != want {
			t.Errorf("%q means %q, want %q", text, got, want)
		}
	}
}

func checkPlan(t *testing.T, text string) {
	plan, err := agent.ParsePlan(text)
	if err != nil {
		return
	}
	if _, err := json.Marshal(plan); err != nil || (plan.NextAction == agent.Execute) != (len(plan.Commands) > 0) || strings.HasPrefix(plan.Response, "<think>") {
		t.Errorf("%q gives %+v, %v", text, plan, err)
	}
}

func FuzzParsePlan(f *testing.F) {
	for text := range writtenPlans() {
		f.Add(text)
	}
	f.Fuzz(checkPlan)
}

func TestNoPartOfACutPlanIsRunAndEveryWholeOneIs(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	pieces := []string{"{", "}", `"`, `\`, "```", "<think>", "</think>", "<tool_call>", "\n", "é", " ", "next_action", bareCall}
	for range 500 {
		noise := ""
		for range random.IntN(8) {
			noise += pieces[random.IntN(len(pieces))]
		}
		checkPlan(t, noise)
		args, _ := json.Marshal(map[string]string{"text": noise})
		whole := fmt.Sprintf(`{"next_action":"execute","execution_commands":[%s,{"tool_name":"say","tool_kwargs":%s}]}`, command, args)
		if plan, err := agent.ParsePlan(whole); err != nil || len(plan.Commands) != 2 || string(plan.Commands[1].Args) != string(args) {
			t.Fatalf("%s gives %+v, %v", whole, plan, err)
		}
		cut := whole[:random.IntN(len(whole))]
		if plan, _ := agent.ParsePlan(cut); len(plan.Commands) > 0 {
			t.Fatalf("%s gives %+v", cut, plan)
		}
	}
}

func TestTheJSONPlannerInjectsActionResults(t *testing.T) {
	bad := `{"purpose":"soil","tool_name":"analog_read","tool_kwargs":{}}`
	model := saying(`{"execution_commands":[`+command+","+bad+`]}`, planToSay("It is 417."))
	reply := rigWith(t, agent.Options{Model: model, Planner: agent.JSONPlanner{}}, tools.Policy{}, sensor()).prompt(t.Context(), person(), "", "go")

	const record = `{"purpose":"soil","tool_name":"analog_read","kwargs":{"pin":"A0"},"todo_suggestion":"tell","next":"tell","success":true,`
	if !strings.HasPrefix(string(reply.Result), `{"text":"It is 417.","tool_logs":[`+record) {
		t.Errorf("got %s %v", reply.Result, reply.Error)
	}
	if told := model.lastText(); !strings.HasPrefix(told, `{"action_results":{"soil":{"pin":"A0","value":417},"soil (2)":{"ok":false,`) ||
		!strings.Contains(told, "is missing") || !strings.HasSuffix(told, `"round_index":1}`) {
		t.Errorf("the model was told %s", told)
	}
	if request := model.last(); request.Tools != nil || !strings.HasSuffix(request.System, "\nanalog_read(pin) Read an analog pin.") {
		t.Errorf("the request is %+v", request)
	}
}

func TestTheSchemaHoldsNamesAlwaysAndArgumentsWhileFew(t *testing.T) {
	for _, extra := range []int{0, 15} {
		model := saying("hi")
		rig := rigWith(t, agent.Options{Model: model, Planner: agent.JSONPlanner{}}, tools.Policy{}, append(fillers(extra), sensor())...)
		rig.answer(t.Context(), "", "go")
		var schema jsonschema.Schema
		if err := json.Unmarshal(model.last().Schema, &schema); err != nil {
			t.Fatal(err)
		}
		validator, err := schema.Resolve(nil)
		if err != nil {
			t.Fatal(err)
		}
		for text, valid := range map[string]bool{
			planToRead: true, planToSay("hi"): true, `{}`: false,
			strings.Replace(planToRead, `"execute"`, `"response"`, 1):      false,
			strings.Replace(planToSay("hi"), `"response"`, `"execute"`, 1): false,
			strings.Replace(planToRead, "analog_read", "invented", 1):      false,
			strings.Replace(planToRead, `"pin"`, `"pen"`, 1):               extra > 0,
		} {
			var plan any
			if _ = json.Unmarshal([]byte(text), &plan); (validator.Validate(plan) == nil) != valid {
				t.Errorf("with %d more tools, want valid to be %v for %s", extra, valid, text)
			}
		}
	}
}

func TestTheSchemaHoldsEveryArgumentOnceOneWasWrong(t *testing.T) {
	model := saying(strings.Replace(planToRead, `"pin"`, `"pen"`, 1), planToSay("hi"))
	rigWith(t, agent.Options{Model: model, Planner: agent.JSONPlanner{}}, tools.Policy{}, append(fillers(15), sensor())...).answer(t.Context(), "", "go")
	if schema := string(model.last().Schema); !strings.Contains(schema, `"required":["pin"]`) {
		t.Errorf("the schema was %s", schema)
	}
}

func TestHowAJSONPlanEnds(t *testing.T) {
	cut := func(text string) *script { return &script{responses: []agent.Response{{Text: text, Truncated: true}}} }
	for name, test := range map[string]struct {
		model *script
		want  string
		calls int
	}{
		"broken, then mended": {saying(planToRead[:40], planToRead, planToSay("417")), "417", 1},
		"broken twice":        {saying(planToRead[:40], planToRead[:40]), "twice wrote", 0},
		"no answer in it":     {saying(planToRead, `{"next_action":"response"}`, "417"), "417", 1},
		"a cut answer":        {cut(strings.TrimSuffix(planToSay("It is"), `"}`)), "It is\n[Cut off", 0},
		"a cut command":       {cut(planToRead[:120]), "ran out of tokens", 0},
	} {
		rig := rigWith(t, agent.Options{Model: test.model, Planner: agent.JSONPlanner{}}, tools.Policy{}, sensor())
		got, err := rig.agent.Ask(t.Context(), agent.Task{Who: person(), Prompt: "go"})
		if !strings.Contains(fmt.Sprint(got.Text, err), test.want) || len(got.ToolLogs) != test.calls {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestOnlyTheDefaultPlannerRunsACallWrittenAsText(t *testing.T) {
	for planner, calls := range map[agent.Planner]int{nil: 1, agent.NativePlanner{}: 0} {
		model := saying("<tool_call>"+bareCall+"</tool_call>", "417")
		if got := rigWith(t, agent.Options{Model: model, Planner: planner}, tools.Policy{}, sensor()).answer(t.Context(), "", "go"); len(got.ToolLogs) != calls {
			t.Errorf("%T: got %+v", planner, got)
		}
	}
}

func TestAServerThatSilentlyDropsTheToolsIsAskedForJSONPlans(t *testing.T) {
	for counted, want := range map[int]string{0: "a guess", 5: "417", 900: "a guess"} {
		plans := saying(planToRead, planToSay("417"))
		model := modelFunc(func(ctx context.Context, request agent.Request) (agent.Response, error) {
			if request.Tools != nil {
				return agent.Response{Text: "a guess", Usage: agent.Usage{Input: counted}}, nil
			}
			return plans.Complete(ctx, request)
		})
		if got := rigWith(t, agent.Options{Model: model}, tools.Policy{}, sensor()).answer(t.Context(), "", "go"); got.Text != want {
			t.Errorf("with %d tokens counted: %+v", counted, got)
		}
	}
}

func TestAFilteredResponseIsReportedAsThatAndRunsNothing(t *testing.T) {
	model := &script{responses: []agent.Response{{Calls: []agent.Call{{Tool: "analog_read", Args: `{"pin":"A0"}`}}, Withheld: true}}}
	got, err := rigWith(t, agent.Options{Model: model}, tools.Policy{}, sensor()).agent.Ask(t.Context(), agent.Task{Who: person(), Prompt: "go"})
	if !strings.Contains(fmt.Sprint(err), "content filter") || len(got.ToolLogs) > 0 {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestAServerWithNoToolCallsIsAskedAgainOnlyAfterAnHour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		refusals, plans := 0, saying(planToRead, planToSay("417"), planToSay("ok"), planToSay("ok"))
		model := modelFunc(func(ctx context.Context, request agent.Request) (agent.Response, error) {
			if request.Tools != nil {
				refusals++
				return agent.Response{}, tools.Errorf(agent.NoToolCalls, "no tools")
			}
			return plans.Complete(ctx, request)
		})
		rig := rigWith(t, agent.Options{Model: model}, tools.Policy{}, sensor())
		for _, want := range []int{1, 1, 2} {
			if rig.answer(t.Context(), "s", "go"); refusals != want {
				t.Errorf("it was refused %d times, want %d", refusals, want)
			}
			time.Sleep(40 * time.Minute)
		}
		native := rigWith(t, agent.Options{Model: model, Planner: agent.NativePlanner{}}, tools.Policy{}, sensor())
		wantFailure(t, native.prompt(t.Context(), person(), "", "go"), agent.NoToolCalls, "no tools")
	})
}

func TestOnlyTheAnswerIsStreamedAndStored(t *testing.T) {
	const thought, answer = " <think>secret</think>\n", "It is 21 °C,\n\"warm\" <b> 🌱."
	for name, test := range map[string]struct {
		planner agent.Planner
		texts   []string
		pieces  int
	}{
		"prose":            {nil, []string{thought + answer + "\n<think>secret"}, 10},
		"a written call":   {nil, []string{thought + "<tool_call>" + bareCall, answer}, 10},
		"a fenced call":    {nil, []string{"```json\n" + bareCall + "\n```", answer}, 10},
		"a plan, unasked":  {nil, []string{planToSay(answer)}, 1},
		"a plan":           {agent.JSONPlanner{}, []string{thought + planToRead, planToSay(thought + answer)}, 10},
		"escapes in plans": {agent.JSONPlanner{}, []string{strings.Replace(planToSay(answer), "🌱", `\ud83c\udf31`, 1)}, 10},
	} {
		model := saying(append(test.texts, "bye")...)
		rig := rigWith(t, agent.Options{Model: model, Planner: test.planner}, tools.Policy{}, sensor())
		var pieces []string
		ctx := tools.WithProgress(t.Context(), func(p tools.Progress) {
			if p.Stage == "text" && utf8.ValidString(p.Note) {
				pieces = append(pieces, p.Note)
			}
		})
		reply := rig.registry.Call(ctx, person(), tools.Request{Tool: "prompt", Args: []byte(`{"prompt":"go","session":"s","stream":true}`)})
		rig.answer(ctx, "s", "not streamed")
		if strings.Join(pieces, "") != answer || len(pieces) < test.pieces || outcomeOf(t, reply.Result).Text != answer || strings.Contains(fmt.Sprint(model.last().Messages), "secret") {
			t.Errorf("%s: streamed %q, gave %s and kept %v", name, pieces, reply.Result, model.last().Messages)
		}
	}
}

func TestPlanOnlyRunsAndRemembersNothing(t *testing.T) {
	model := rounds(calling(`tool_search {"query":"pump"}`), calling("pump_on"))
	rig := rigWith(t, agent.Options{Model: model}, tools.Policy{}, simpleTool("pump_on", tools.Write, func(context.Context) (any, error) {
		t.Error("the pump ran")
		return nil, nil
	}))
	reply := rig.registry.Call(t.Context(), person(), tools.Request{Tool: "prompt", Args: []byte(`{"prompt":"go","session":"s","plan_only":true}`)})
	if !strings.Contains(string(reply.Result), `"plan":{"next_action":"execute","execution_commands":[{"purpose":"Use pump_on","tool_name":"pump_on","tool_kwargs":{}}]}`) {
		t.Errorf("got %s %v", reply.Result, reply.Error)
	}
	if rig.answer(t.Context(), "s", "hi"); len(model.last().Messages) != 1 {
		t.Errorf("the session has %v", model.last().Messages)
	}
}
