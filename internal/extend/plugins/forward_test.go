package plugins

import (
	"context"
	"encoding/json"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

type pumpArgs struct {
	On    bool   `json:"on,omitempty" alias:"start"`
	Force bool   `json:"force,omitempty" grant:"true"`
	Then  bool   `json:"then,omitempty"`
	Sized bool   `json:"sized,omitempty"`
	Size  string `json:"size,omitempty"`
}

// pumpSite has the tool pump, which reads or actuates, and the plug-in water for it. A person
// takes an hour to approve anything.
func pumpSite(t *testing.T) (_ site, asked *[]string) {
	s, asked := newSite(t), new([]string)
	s.Gate = tools.NewRegistry(tools.Options{Approver: func(_ context.Context, action tools.Action) (bool, error) {
		*asked = append(*asked, action.Tool)
		time.Sleep(time.Hour)
		return true, nil
	}})
	testenv.Must(t, s.Gate.Add(tools.New(tools.Spec[pumpArgs]{
		Name: "pump", Aliases: []tools.Alias{{Name: "rune@pump-run"}}, Risk: []tools.Class{tools.Read, tools.Actuate}, Timeout: 2 * time.Hour,
		Needs: func(args pumpArgs) (tools.Needs, error) {
			if args.On {
				return tools.Needs{All: []tools.Class{tools.Read, tools.Actuate}}, nil
			}
			return tools.Needs{All: []tools.Class{tools.Read}}, nil
		},
		Pin: func(_ context.Context, args pumpArgs) (map[string]any, error) {
			if args.Sized {
				return map[string]any{"size": "large"}, nil
			}
			return nil, nil
		},
	}, func(ctx context.Context, args pumpArgs) (tools.Principal, error) {
		if args.Then {
			s.Gate.Call(ctx, tools.Caller(ctx), tools.Request{Tool: "pump", Args: json.RawMessage(`{"on": true}`)})
		}
		return tools.Caller(ctx), nil
	})))
	s.write("water.yaml", "name: water\nruntime: builtin\nmodule: rune@pump-run")
	s.write("rune.yaml", "name: rune@pump-run")
	s.load()
	return s, asked
}

func TestABuiltinGivesNobodyARight(t *testing.T) {
	s, _ := pumpSite(t)
	s.gives("pump-run", `{"start": true}`, `{"origin":"cli"}`)
	s.fails("water", `{"speed": 1}`, tools.InvalidArgs, "speed")

	s.who = tools.Principal{Origin: tools.MQTT}
	rule := func(rules tools.Rules) {
		s.Gate.SetPolicy(tools.Policy{Origins: map[tools.Origin]tools.Rules{tools.MQTT: rules}})
	}
	s.gives("water", `{}`, `{"origin":"mqtt"}`)
	s.fails("water", `{"on": true}`, tools.Denied, "actuate")
	rule(tools.Rules{Allow: []string{"plugin_*"}})
	s.fails("water", `{"on": true}`, tools.Denied, "pump", "actuate")
	rule(tools.Rules{Allow: []string{"actuate"}, Deny: []string{"pump"}})
	s.fails("water", `{}`, tools.Denied, "pump")
	rule(tools.Rules{Allow: []string{"actuate"}, Deny: []string{"plugin_water"}})
	s.fails("water", `{}`, tools.Denied, "plugin_water")
	rule(tools.Rules{Allow: []string{"actuate"}})
	s.gives("water", `{"on": true}`, `{"origin":"mqtt"}`)
	s.fails("water", `{"force": true}`, tools.Denied, "pump:force")
	s.who = s.who.Limit("plugin_*")
	s.fails("water", `{}`, tools.Denied, "pump is not among the tools")
}

// A queue that resends what only reads must see that this call does more.
func TestABuiltinNeedsWhatItsToolNeeds(t *testing.T) {
	s, _ := pumpSite(t)
	for args, want := range map[string]bool{`{}`: false, `{"on": true}`: true} {
		action, _, err := s.Gate.Preview(s.who, tools.Request{Tool: "plugin_water", Args: json.RawMessage(args)})
		if err != nil || action.Changes() != want {
			t.Errorf("%s needs %v, %v", args, action.Needs, err)
		}
	}
}

func TestAPersonIsAskedOnceForEachCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, test := range []struct {
			args  string
			model tools.Rules
			want  []string
		}{
			{`{}`, tools.Rules{}, nil},
			{`{"on": true}`, tools.Rules{}, []string{"plugin_water"}},
			{`{"on": true}`, tools.Rules{Allow: []string{"plugin_*"}}, []string{"pump"}},
			{`{"on": true, "sized": true}`, tools.Rules{}, []string{"plugin_water", "pump"}},
			{`{"on": true, "then": true}`, tools.Rules{}, []string{"plugin_water", "pump"}},
		} {
			s, asked := pumpSite(t)
			s.who.Model = true
			s.Gate.SetPolicy(tools.Policy{Model: test.model})
			if s.gives("water", test.args, `{"origin":"cli","model":true}`); !slices.Equal(*asked, test.want) {
				t.Errorf("%s: a person was asked about %v, want %v", test.args, *asked, test.want)
			}
		}
	})
}

func TestCapabilitiesAreClasses(t *testing.T) {
	s := newSite(t)
	s.script("bare.py", "", "")
	s.script("both.wasm", "", "runtime: wasm\ncapabilities: [network, filesystem]")
	s.write("a.yaml", remoteAgent)
	s.load()
	for name, want := range map[string][]tools.Class{"bare": {tools.Exec}, "both": {tools.Exec, tools.Write, tools.Net}, "a": {tools.Net}} {
		if info, err := s.Gate.Describe(Prefix + name); err != nil || !slices.Equal(info.Risk, want) {
			t.Errorf("%s has %v, %v", name, info.Risk, err)
		}
	}
}
