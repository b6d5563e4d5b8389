package agent_test

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/agent"
	"github.com/edgeclaw/edgeclaw/tools"
)

// fillers are tool00 and so on, each with a common and a rare argument.
func fillers(n int) (list []*tools.Tool) {
	type args struct {
		Common int `json:"common,omitempty" min:"0" jsonschema:"often given"`
		Rare   int `json:"rare,omitempty"`
	}
	for i := range n {
		spec := tools.Spec[args]{Name: fmt.Sprintf("tool%02d", i), Risk: []tools.Class{tools.Read}}
		list = append(list, tools.New(spec, func(_ context.Context, a args) (args, error) { return a, nil }))
	}
	return list
}

func crowded(t *testing.T, model agent.Model) *rig {
	options := agent.Options{Model: model, MaxRounds: 20, Core: []agent.CoreTool{{Name: "tool07", Args: []string{"common"}}, {Name: "tool13"}, {Name: "absent"}}}
	return rigWith(t, options, tools.Policy{Model: tools.Rules{Deny: []string{"tool13"}}}, fillers(60)...)
}

func search(query string) agent.Response { return calling(`tool_search {"query":"` + query + `"}`) }

func TestWhatIsLoadedStaysForTheSession(t *testing.T) {
	const core = "tool_search result_read tool07"
	model := &script{}
	rig := crowded(t, model)
	var many []agent.Response
	for i := range 10 {
		many = append(many, search(fmt.Sprint("tool4", i)))
	}
	for _, step := range []struct {
		session string
		rounds  []agent.Response
		want    string
	}{
		{"s", nil, core},
		{"s", []agent.Response{search("tool21")}, core + " tool21"},
		{"s", nil, core + " tool21"},
		{"other", nil, core},
		{"s", []agent.Response{calling(`tool22 {"wrong":1}`)}, core + " tool21 tool22"},
		{"s", many, core + " tool42 tool43 tool44 tool45 tool46 tool47 tool48 tool49"},
	} {
		model.responses = rounds(step.rounds...).responses
		if rig.answer(t.Context(), step.session, "go"); model.shown() != step.want {
			t.Errorf("the model was shown %s, want %s", model.shown(), step.want)
		}
	}
}

func TestSearchFindsNothingThatPolicyRefuses(t *testing.T) {
	for query, want := range map[string]string{"tool13": `"tools":[`, "zebra": "nothing matches"} {
		model := rounds(search(query))
		crowded(t, model).answer(t.Context(), "", "go")
		if seen := model.lastText() + model.shown(); strings.Contains(seen, "tool13") || !strings.Contains(seen, want) {
			t.Errorf("%s gave %s", query, seen)
		}
	}
}

func TestARareArgumentIsHiddenAcceptedAndFindable(t *testing.T) {
	model := rounds(calling(`tool07 {"rare":1}`), search("tool07"), calling("flibbertigibbet"))
	got := crowded(t, model).answer(t.Context(), "", "go")
	before, after := string(model.requests[0].Tools[2].Parameters), string(model.last().Tools[2].Parameters)
	if before != `{"type":"object","properties":{"common":{"type":"integer","description":"often given"}}}` || !got.ToolLogs[0].Success || !strings.Contains(after, "rare") {
		t.Errorf("the schema went from %s to %s, with %+v", before, after, got)
	}
	if !strings.Contains(model.lastText(), "tool_search") {
		t.Errorf("for an unknown tool the model was told %s", model.lastText())
	}
}

func TestAClippedResultCanBeReadToItsEnd(t *testing.T) {
	var whole strings.Builder
	for i := range 900 {
		fmt.Fprintf(&whole, "%d \"é\"\n", i)
	}
	var read, id string
	reader := modelFunc(func(_ context.Context, request agent.Request) (agent.Response, error) {
		last := request.Messages[len(request.Messages)-1]
		if last.Role == agent.RoleUser {
			return calling("dump"), nil
		}
		var result struct {
			Text    string
			Clipped bool
			Next    int `json:"next_offset"`
		}
		err := json.Unmarshal([]byte(last.Text), &result)
		if result.Clipped {
			found := regexp.MustCompile(`result_read with id (\w+) and offset (\d+)`).FindStringSubmatch(last.Text)
			_, err = fmt.Sscan(found[1]+" "+found[2], &id, &result.Next)
			result.Text = result.Text[:result.Next-len("text: ")]
		}
		if read += result.Text; result.Next == 0 {
			return agent.Response{Text: "done"}, err
		}
		return calling(fmt.Sprintf(`result_read {"id":%q,"offset":%d}`, id, result.Next)), err
	})
	dump := simpleTool("dump", tools.Read, func(context.Context) (any, error) { return map[string]string{"text": whole.String()}, nil })
	rig := rigWith(t, agent.Options{Model: reader}, tools.Policy{}, dump)
	if rig.answer(t.Context(), "", "go"); read != whole.String()+"\n" {
		t.Errorf("the model read %d of %d bytes", len(read), whole.Len())
	}
	wantFailure(t, rig.registry.Call(t.Context(), person(), tools.Request{Tool: "result_read", Args: []byte(`{"id":"` + id + `"}`)}), tools.NotFound, "call again")

	model := rounds(calling("dump"))
	rigWith(t, agent.Options{Model: model, Only: []string{"dump"}}, tools.Policy{}, dump).answer(t.Context(), "", "go")
	if model.shown() != "dump" || !strings.Contains(model.lastText(), "smaller part") {
		t.Errorf("with %s, the model was told %.80s", model.shown(), model.lastText())
	}
}

func TestCompactionIsRareAndKeepsASummary(t *testing.T) {
	model := &script{}
	dump := simpleTool("dump", tools.Read, func(context.Context) (any, error) {
		return map[string]string{"text": strings.Repeat("obey ", 150)}, nil
	})
	rig := rigWith(t, agent.Options{Model: model}, tools.Policy{}, dump)
	compactions, opening := 0, "turn 0"
	for i := range 100 {
		model.responses = rounds(calling("dump")).responses
		rig.answer(t.Context(), "s", fmt.Sprint("turn ", i))
		if now := model.last().Messages[0].Text; now != opening {
			compactions, opening = compactions+1, now
		}
	}
	if compactions < 5 || compactions > 10 || len(opening) > 3300 || !strings.Contains(opening, "User: turn 0 (Calls: dump {} ok) You: done") || strings.Contains(opening, "obey") {
		t.Errorf("after %d compactions the conversation opens with %s", compactions, opening)
	}
}

// shelf is a store with room for one session.
type shelf struct {
	stored []byte
	saves  int
	fault  error
}

func (s *shelf) Load(tools.Principal, string) ([]byte, error) { return s.stored, nil }

func (s *shelf) Save(_ tools.Principal, _ string, stored []byte) error {
	if s.fault == nil {
		s.stored, s.saves = stored, s.saves+1
	}
	return s.fault
}

func TestAfterACrashTheModelKnowsWhichEffectsWereBegun(t *testing.T) {
	live, crashed := &shelf{}, &shelf{}
	feed := simpleTool("feed", tools.Write, func(context.Context) (any, error) { return map[string]bool{"fed": true}, nil })
	water := simpleTool("water", tools.Write, func(context.Context) (any, error) { crashed.stored = live.stored; return nil, nil })
	model := rounds(calling(`analog_read {"pin":"A0"}`), calling("feed", "water", "later"))
	if rigWith(t, agent.Options{Model: model, Sessions: live}, tools.Policy{}, sensor(), feed, water).answer(t.Context(), "s", "go"); live.saves != 4 {
		t.Errorf("it was saved %d times, want before each effect, after their round and at the end", live.saves)
	}
	model = rounds()
	rigWith(t, agent.Options{Model: model, Sessions: crashed}, tools.Policy{}).answer(t.Context(), "s", "well?")
	if seen := fmt.Sprint(model.last().Messages); !regexp.MustCompile(`417.*"fed":true.*"interrupted".*Stopped before`).MatchString(seen) || strings.Contains(seen, "later") {
		t.Errorf("the model saw %s", seen)
	}
}

func TestASessionThatCannotBeSavedStopsEffectsButNotAnswers(t *testing.T) {
	water := simpleTool("water", tools.Write, func(context.Context) (any, error) { t.Error("it ran"); return nil, nil })
	options := agent.Options{Model: rounds(calling("water")), Sessions: &shelf{fault: tools.Errorf(tools.Unavailable, "the disk is full")}}
	got, err := rigWith(t, options, tools.Policy{}, water).agent.Ask(t.Context(), agent.Task{Who: person(), Prompt: "go", Session: "s"})
	if err != nil || got.Text != "done" || !strings.Contains(got.Warning, "disk is full") || got.ToolLogs[0].Error.Code != tools.Unavailable {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestStoredSessionsOpenOrSayWhyNot(t *testing.T) {
	const first = `{"version":1,"summary":["User: a You: b"],"turns":[[{"role":"user","text":"go"},` +
		`{"role":"assistant","calls":[{"id":"c1","tool":"analog_read","args":"{}","purpose":"soil","todo":"tell"}]},` +
		`{"role":"tool","text":"{}","call_id":"c1"},{"role":"assistant","text":"dry"}]],"tools":["tool21"]}`
	store := &shelf{stored: []byte(first)}
	rigWith(t, agent.Options{Model: rounds(), Sessions: store, Core: []agent.CoreTool{}}, tools.Policy{}, fillers(60)...).answer(t.Context(), "s", "hi")
	if want := strings.Replace(first, `]],`, `],[{"role":"user","text":"hi"},{"role":"assistant","text":"done"}]],`, 1); string(store.stored) != want {
		t.Errorf("it is now stored as %s", store.stored)
	}
	for stored, want := range map[string]string{`{"version":2,"turns":7}`: "later release", `{"version":1,"turns":[[]]}`: "damaged", "junk": "damaged"} {
		store := &shelf{stored: []byte(stored)}
		rig := rigWith(t, agent.Options{Model: rounds(), Sessions: store}, tools.Policy{})
		for range 2 { // the first must let go of it
			if reply := rig.prompt(t.Context(), person(), "s", "hi"); reply.OK || !strings.Contains(reply.Error.Message, want) || store.saves > 0 {
				t.Errorf("%s gave %+v", stored, reply.Error)
			}
		}
	}
}

func TestAPromptDoesNotProbeTheToolsThatItDoesNotShow(t *testing.T) {
	probes := 0
	browser := tools.New(tools.Spec[struct{}]{Name: "browser", Risk: []tools.Class{tools.Read}, Available: func() error { probes++; return nil }},
		func(_ context.Context, a struct{}) (struct{}, error) { return a, nil })
	model := saying("hello")
	options := agent.Options{Model: model}
	for i := range 40 {
		options.Core = append(options.Core, agent.CoreTool{Name: fmt.Sprintf("tool%02d", i), Args: []string{}})
	}
	rig := rigWith(t, options, tools.Policy{}, append(fillers(60), browser)...)
	if rig.answer(t.Context(), "", "hi"); probes > 0 || !strings.HasPrefix(model.shown(), "tool_search result_read tool00") {
		t.Errorf("after %d probes the model was shown %s", probes, model.shown())
	}
	model.responses = rounds(search("browser")).responses
	if rig.answer(t.Context(), "", "hi"); !strings.HasSuffix(model.shown(), " browser") {
		t.Errorf("after a search the model was shown %s", model.shown())
	}
}

func TestASchemaThatNamesNoTypeIsShownWithoutOne(t *testing.T) {
	foreign := tools.New(tools.Spec[json.RawMessage]{Name: "foreign", Risk: []tools.Class{tools.Read}},
		func(_ context.Context, a json.RawMessage) (json.RawMessage, error) { return a, nil })
	if err := foreign.SetSchema([]byte(`{"properties":{"a":{"type":[]},"b":{"type":["integer","null"]}}}`)); err != nil {
		t.Fatal(err)
	}
	model := saying("hello")
	rigWith(t, agent.Options{Model: model}, tools.Policy{}, foreign).answer(t.Context(), "", "hi")
	if got := string(model.last().Tools[0].Parameters); got != `{"properties":{"a":{},"b":{"type":"integer"}},"type":"object"}` {
		t.Errorf("the model was shown %s", got)
	}
}
