package tools_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/edgeclaw/edgeclaw/tools"
)

func toolNames(infos []tools.Info) string {
	var names []string
	for _, info := range infos {
		names = append(names, info.Name)
	}
	return strings.Join(names, " ")
}

func TestAliases(t *testing.T) {
	type wait struct {
		Seconds int    `json:"seconds"`
		Trail   string `json:"trail,omitempty"`
	}
	r := registry(t, tools.Options{}, echo(tools.Spec[wait]{
		Name: "wait",
		Aliases: []tools.Alias{
			{Name: "rune@pause"},
			{Name: "hibernate", Adapt: func(args map[string]any) error {
				args["seconds"], args["trail"] = 1e7, "alias"
				return nil
			}},
			{Name: "nap", Adapt: func(map[string]any) error { return errors.New("no naps") }},
		},
		Adapt: func(args map[string]any) error {
			if trail, ok := args["trail"].(string); ok {
				args["trail"] = trail + ", tool"
			}
			return nil
		},
	}))
	call := func(name string) tools.Reply { return r.Call(t.Context(), cli(), request(name, `{"seconds":"1"}`)) }
	for _, name := range []string{"wait", "rune@pause", "rune__pause"} {
		wantResult(t, call(name), `{"seconds":1}`)
		if info, err := r.Describe(name); err != nil || info.Name != "wait" || len(info.Aliases) != 3 {
			t.Errorf("%s is described as %+v, %v", name, info, err)
		}
	}
	wantResult(t, call("hibernate"), `{"seconds":10000000,"trail":"alias, tool"}`)
	wantError(t, call("nap"), tools.InvalidArgs, "wait: no naps", "")
	wantError(t, call("hibernaet"), tools.UnknownTool, `no tool named "hibernaet"`, `did you mean "wait"?`)
	wantError(t, call("zzz"), tools.UnknownTool, "", "`edgeclaw tools`")
	if shown := toolNames(r.ForModel(cli())); shown != "wait" {
		t.Errorf("the model is shown %s", shown)
	}
	r.Remove("wait")
	wantError(t, call("hibernate"), tools.UnknownTool, "", "")
}

func TestAddTakesAllOrNone(t *testing.T) {
	for want, spec := range map[string]tools.Spec[none]{
		`"old" is taken by old`:   {Name: "old"},
		`"older" is taken by old`: {Name: "b", Aliases: []tools.Alias{{Name: "older"}}},
		`"fine" is taken by fine`: {Name: "fine"},
		"not a valid name":        {Name: "a:b"},
		"from the class":          {Name: "flash"},
		"declares no risk class":  {Name: "b", Risk: []tools.Class{}},
		`"zap" is not a risk`:     {Name: "b", Risk: classes("zap")},
	} {
		r := registry(t, tools.Options{}, echo(tools.Spec[none]{Name: "old", Aliases: []tools.Alias{{Name: "older"}}}))
		err := r.Add(echo(tools.Spec[none]{Name: "fine"}), echo(spec))
		if err == nil || !strings.Contains(err.Error(), want) || toolNames(r.List()) != "old" {
			t.Errorf("got %v with tools %s, want %s", err, toolNames(r.List()), want)
		}
	}
}

func TestModelIsShownOnlyWhatItCanUse(t *testing.T) {
	off := tools.Errorf(tools.NotFound, "no board").WithHint("add one")
	r := registry(t, tools.Options{},
		echo(tools.Spec[none]{Name: "off", Available: func() error { return off }}),
		echo(tools.Spec[none]{Name: "hidden", HideFromModel: true}),
		echo(tools.Spec[none]{Name: "burn", Risk: classes(tools.Flash)}),
		echo(tools.Spec[none]{Name: "peek", Risk: classes(tools.Read, tools.Actuate)}))
	got := []string{toolNames(r.List()), toolNames(r.ForModel(cli())), toolNames(r.ForModel(mqtt()))}
	if fmt.Sprintf("%q", got) != `["burn hidden off peek" "burn peek" "peek"]` {
		t.Errorf("all, for the CLI's model and for MQTT's: %q", got)
	}
	if info, _ := r.Describe("off"); info.Enabled || info.Reason.Hint != "add one" {
		t.Errorf("got %+v", info)
	}
	wantError(t, r.Call(t.Context(), cli(), request("off", "")), tools.Unavailable, "off is switched off: no board", "add one")
}

func TestCallOutlivesItsToolsRemoval(t *testing.T) {
	r := tools.NewRegistry(tools.Options{})
	if err := r.Add(doing(func(context.Context) (any, error) {
		r.Remove("job")
		return nil, nil
	})); err != nil {
		t.Fatal(err)
	}
	wantResult(t, r.Call(t.Context(), cli(), request("job", "")), "{}")
	wantError(t, r.Call(t.Context(), cli(), request("job", "")), tools.UnknownTool, "", "")
}

func TestToolsComeAndGoWhileCallsRun(t *testing.T) {
	r := registry(t, tools.Options{}, declared[everyKind]())
	var group sync.WaitGroup
	for worker := range 4 {
		group.Go(func() {
			own, other := fmt.Sprint("t", worker), fmt.Sprint("t", (worker+1)%4)
			for range 50 {
				if err := r.Add(echo(tools.Spec[peek]{Name: own})); err != nil {
					t.Error(err)
				}
				wantResult(t, r.Call(t.Context(), cli(), request(own, "")), "{}")
				wantResult(t, r.Call(t.Context(), cli(), request("probe", `{"target":{"host":"h"}}`)), `{"target":{"host":"h","port":80}}`)
				if reply := r.Call(t.Context(), cli(), request(other, "")); !reply.OK {
					wantError(t, reply, tools.UnknownTool, "", "")
				}
				if shown := toolNames(r.ForModel(cli())); !strings.Contains(shown, own) {
					t.Errorf("%s is missing from %s", own, shown)
				}
				r.Remove(own)
			}
		})
	}
	group.Wait()
	if left := toolNames(r.List()); left != "probe" {
		t.Errorf("left with %s", left)
	}
}

func TestReplaceSwapsAToolAndItsAliases(t *testing.T) {
	r := registry(t, tools.Options{}, echo(tools.Spec[none]{Name: "a", Aliases: []tools.Alias{{Name: "old"}}}), echo(tools.Spec[none]{Name: "b"}))
	if err := r.Replace(echo(tools.Spec[none]{Name: "a", Aliases: []tools.Alias{{Name: "b"}}})); err == nil {
		t.Error("it took another tool's name")
	}
	wantResult(t, r.Call(t.Context(), cli(), request("old", "")), "{}")
	if err := r.Replace(echo(tools.Spec[struct{ N int }]{Name: "a"})); err != nil {
		t.Fatal(err)
	}
	wantResult(t, r.Call(t.Context(), cli(), request("a", `{"N":1}`)), `{"N":1}`)
	wantError(t, r.Call(t.Context(), cli(), request("old", "")), tools.UnknownTool, "", "")
}
