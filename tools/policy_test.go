package tools_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/tools"
)

type forced struct {
	Force bool `json:"force,omitempty" grant:"true"`
}

type peek struct {
	Reset bool `json:"reset,omitempty"`
}

// guarded has a tool do_CLASS for each class, and some that need more.
func guarded(t testing.TB, policy tools.Policy) *tools.Registry {
	list := []*tools.Tool{
		echo(tools.Spec[forced]{Name: "burn", Risk: classes(tools.Flash), Aliases: []tools.Alias{{Name: "upload"}}}),
		echo(tools.Spec[none]{Name: "build", Risk: classes(tools.Exec, tools.Flash)}),
		echo(tools.Spec[peek]{Name: "peek", Risk: classes(tools.Read, tools.Actuate), Needs: func(args peek) (tools.Needs, error) {
			needs := tools.Needs{All: classes(tools.Read)}
			if args.Reset {
				needs.OneOf = classes(tools.Actuate, tools.Flash)
			}
			return needs, nil
		}}),
		echo(tools.Spec[none]{Name: "forgetful", Risk: classes(tools.Write), Needs: func(none) (tools.Needs, error) { return tools.Needs{}, nil }}),
	}
	for _, class := range tools.Classes() {
		list = append(list, echo(tools.Spec[none]{Name: "do_" + string(class), Risk: classes(class)}))
	}
	return registry(t, tools.Options{Policy: policy}, list...)
}

// rules reads "mqtt allow read flash; model deny exec".
func rules(text string) tools.Policy {
	tables := map[tools.Origin]tools.Rules{}
	for line := range strings.SplitSeq(text, ";") {
		if words := strings.Fields(line); len(words) > 0 {
			table := tables[tools.Origin(words[0])]
			*map[string]*[]string{"allow": &table.Allow, "ask": &table.Ask, "deny": &table.Deny}[words[1]] = words[2:]
			tables[tools.Origin(words[0])] = table
		}
	}
	return tools.Policy{Origins: tables, Model: tables["model"]}
}

// verdict finds out by making the call, with a person who agrees.
func verdict(t *testing.T, r *tools.Registry, who tools.Principal, call string) string {
	t.Helper()
	result := "allow"
	ctx := tools.WithApprover(t.Context(), func(context.Context, tools.Action) (bool, error) {
		result = "ask"
		return true, nil
	})
	tool, args, _ := strings.Cut(call, " ")
	if reply := r.Call(ctx, who, request(tool, args)); !reply.OK {
		wantError(t, reply, tools.Denied, "", "")
		return "deny"
	}
	return result
}

func TestDefaultRights(t *testing.T) {
	const everything = "read write net exec model capture actuate flash"
	r := guarded(t, tools.Policy{})
	for who, want := range map[tools.Principal]struct{ allow, ask string }{
		cli():                             {allow: everything},
		{Origin: tools.Config}:            {allow: everything},
		mqtt():                            {allow: "read"},
		{Origin: tools.MCP}:               {allow: "read"},
		{Origin: tools.MQTT, Key: "ops"}:  {allow: "read"},
		{Origin: "pigeon"}:                {},
		{}:                                {},
		byModel(cli()):                    {"read write net model", "exec capture actuate flash"},
		{Origin: tools.MQTT, Model: true}: {allow: "read"},
	} {
		got := map[string][]string{}
		for _, class := range tools.Classes() {
			result := verdict(t, r, who, "do_"+string(class))
			got[result] = append(got[result], string(class))
		}
		if strings.Join(got["allow"], " ") != want.allow || strings.Join(got["ask"], " ") != want.ask {
			t.Errorf("%+v: got %v, want %+v", who, got, want)
		}
	}
}

func TestRules(t *testing.T) {
	const force, reset = `burn {"force":true}`, `peek {"reset":true}`
	for _, test := range []struct {
		name, policy string
		who          tools.Principal
		call, want   string
	}{
		{"a class", "mqtt allow flash", mqtt(), "burn", "allow"},
		{"a tool's name covers all its classes", "mqtt allow build", mqtt(), "build", "allow"},
		{"a glob", "mqtt allow do_*", mqtt(), "do_exec", "allow"},
		{"a glob matches tools and not classes", "mqtt allow fl*", mqtt(), "burn", "deny"},
		{"allow adds to the default", "mqtt allow flash", mqtt(), "do_read", "allow"},
		{"the default can be denied", "mqtt deny read", mqtt(), "do_read", "deny"},
		{"another origin's rules do not count", "mcp allow *", mqtt(), "burn", "deny"},
		{"every class is needed", "mqtt allow flash", mqtt(), "build", "deny"},
		{"the strictest class decides", "mqtt allow flash; mqtt ask exec", mqtt(), "build", "ask"},
		{"ask beats allow", "mqtt allow burn; mqtt ask flash", mqtt(), "burn", "ask"},
		{"deny beats ask", "mqtt allow *; mqtt ask flash; mqtt deny b*", mqtt(), "burn", "deny"},
		{"the CLI can be restricted", "cli deny flash", cli(), "burn", "deny"},
		{"an alias does not get round deny", "cli deny burn", cli(), "upload", "deny"},
		{"an alias grants nothing", "mqtt allow upload", mqtt(), "upload", "deny"},
		{"a claim of approval grants nothing", "mqtt ask flash", mqtt(), `burn {"approved":true}`, "ask"},
		{"needs follow the arguments", "", mqtt(), "peek", "allow"},
		{"needs follow the normalised arguments", "", mqtt(), `peek {"RESET":"yes"}`, "deny"},
		{"the first of two classes is enough", "mqtt allow actuate", mqtt(), reset, "allow"},
		{"the milder of two classes counts", "mqtt ask actuate; mqtt allow flash", mqtt(), reset, "allow"},
		{"empty needs mean the whole risk", "", mqtt(), "forgetful", "deny"},
		{"a model needs its origin's rights", "model allow *", byModel(mqtt()), "burn", "deny"},
		{"a model needs its own rights", "mqtt allow *", byModel(mqtt()), "burn", "ask"},
		{"a model with both", "mqtt allow flash; model allow flash", byModel(mqtt()), "burn", "allow"},
		{"a model can be denied", "model deny write", byModel(cli()), "do_write", "deny"},
		{"the model's rules do not bind a person", "model deny *", cli(), "burn", "allow"},
		{"the CLI has every grant", "", cli(), force, "allow"},
		{"a star is no grant", "mqtt allow * burn flash", mqtt(), force, "deny"},
		{"another spelling needs the grant too", "mqtt allow *", mqtt(), `upload {"Force":"1"}`, "deny"},
		{"false needs no grant", "mqtt allow flash", mqtt(), `burn {"force":false}`, "allow"},
		{"a grant", "mqtt allow flash burn:force", mqtt(), force, "allow"},
		{"a grant by glob", "mqtt allow flash *:force", mqtt(), force, "allow"},
		{"a grant is not the class", "mqtt allow *:*", mqtt(), force, "deny"},
		{"a grant can be denied", "cli deny *:*", cli(), force, "deny"},
		{"a denied grant leaves the tool", "cli deny *:*", cli(), "burn", "allow"},
		{"a model asks before it widens a guard", "model allow *", byModel(cli()), force, "ask"},
	} {
		t.Run(test.name, func(t *testing.T) {
			if got := verdict(t, guarded(t, rules(test.policy)), test.who, test.call); got != test.want {
				t.Errorf("got %s, want %s", got, test.want)
			}
		})
	}
}

func TestRefusalNamesTheConfigLine(t *testing.T) {
	const under = "under [policy.mqtt] in config.toml, "
	for _, test := range []struct {
		name, policy        string
		who                 tools.Principal
		call, message, hint string
	}{
		{"default", "", mqtt(), "upload", `burn needs "flash", which is not allowed for mqtt`, under + `set allow = ["flash"]`},
		{"keeps what is allowed", "mqtt allow read net", mqtt(), "burn", "", under + `set allow = ["read", "net", "flash"]`},
		{"every missing class", "", mqtt(), "build", `needs "exec"`, under + `set allow = ["exec", "flash"] (or, for this tool alone, "build" in place of a class)`},
		{"grant", "mqtt allow *", mqtt(), `burn {"force":true}`, `needs "burn:force"`, under + `set allow = ["*", "burn:force"]`},
		{"ask", "mqtt ask flash", mqtt(), "burn", "mqtt must ask, and there is nobody", under + `take "flash" out of ask and set allow = ["flash"]`},
		{"every entry in the way", "mqtt allow *; mqtt ask burn; mqtt deny flash net b*", mqtt(), "burn", "not allowed",
			under + `take "flash", "b*" out of deny and take "burn" out of ask`},
		{"model", "", byModel(cli()), "do_exec", "a model must ask", `under [policy.model] in config.toml, set allow = ["exec"] (or, for this tool alone, "do_exec" in place of a class)`},
		{"both tables", "", byModel(mqtt()), "burn", "not allowed for mqtt",
			under + `set allow = ["flash"]; under [policy.model] in config.toml, set allow = ["flash"]`},
	} {
		t.Run(test.name, func(t *testing.T) {
			tool, args, _ := strings.Cut(test.call, " ")
			r := guarded(t, rules(test.policy))
			reply := r.Call(t.Context(), test.who, request(tool, args))
			wantError(t, reply, tools.Denied, test.message, "")
			if reply.Error.Hint != test.hint {
				t.Errorf("got the hint %s, want %s", reply.Error.Hint, test.hint)
			}
			wantError(t, tools.Failure("", r.Check(test.who, request(tool, args))), tools.Denied, reply.Error.Message, test.hint)
		})
	}
}

// follow edits a policy as a person would who reads the hint.
func follow(policy tools.Policy, hint string) tools.Policy {
	steps := regexp.MustCompile(`policy\.(\w+)|take (.*?) out of (\w+)|allow = \[(.*?)\]`)
	entries := func(list string) []string { return strings.Split(strings.Trim(list, `"`), `", "`) }
	var section tools.Origin
	for _, step := range steps.FindAllStringSubmatch(hint, -1) {
		if step[1] != "" {
			section = tools.Origin(step[1])
			continue
		}
		table := policy.Origins[section]
		if list := map[string]*[]string{"ask": &table.Ask, "deny": &table.Deny}[step[3]]; list != nil {
			*list = slices.DeleteFunc(*list, func(entry string) bool { return slices.Contains(entries(step[2]), entry) })
		} else {
			table.Allow = entries(step[4])
		}
		policy.Origins[section] = table
	}
	policy.Model = policy.Origins["model"]
	return policy
}

func TestFollowingAHintAllowsTheCall(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	entries := strings.Fields("read exec flash actuate burn build peek b* * burn:force *:*")
	calls := []tools.Request{request("build", ""), request("burn", `{"force":true}`), request("peek", `{"reset":true}`)}
	refused := 0
	for range 300 {
		var text string
		for _, line := range []string{"mqtt allow", "mqtt ask", "mqtt deny", "model allow", "model ask", "model deny"} {
			text += ";" + line
			for range random.IntN(3) {
				text += " " + entries[random.IntN(len(entries))]
			}
		}
		who, call := tools.Principal{Origin: tools.MQTT, Model: random.IntN(2) == 0}, calls[random.IntN(len(calls))]
		if err := guarded(t, rules(text)).Check(who, call); err != nil {
			refused++
			hint := tools.AsError(err).Hint
			if err := guarded(t, follow(rules(text), hint)).Check(who, call); err != nil {
				t.Errorf("with %q and after %q: %v", text, hint, err)
			}
		}
	}
	if refused < 100 {
		t.Errorf("only %d were refused, which tests little", refused)
	}
}

func TestAskRunsTheCallOnlyOnAYes(t *testing.T) {
	for name, test := range map[string]struct {
		approver tools.Approver
		code     tools.Code
		message  string
	}{
		"yes":         {approver: func(context.Context, tools.Action) (bool, error) { return true, nil }},
		"no":          {func(context.Context, tools.Action) (bool, error) { return false, nil }, tools.Denied, "job was not approved"},
		"no approver": {nil, tools.Denied, "nobody to ask"},
		"broken":      {func(context.Context, tools.Action) (bool, error) { return true, errors.New("EOF") }, tools.Failed, "job did not run: EOF"},
	} {
		t.Run(name, func(t *testing.T) {
			ran, log := false, &auditor{}
			r := registry(t, tools.Options{Policy: rules("cli ask write"), Auditor: log}, doing(func(context.Context) (any, error) {
				ran = true
				return nil, nil
			}))
			reply := r.Call(tools.WithApprover(t.Context(), test.approver), cli(), request("job", ""))
			if want := test.code == ""; ran != want || reply.OK != want || (len(log.begun) == 1) != want {
				t.Errorf("ran %v, recorded %d, replied %+v", ran, len(log.begun), reply)
			} else if !want {
				wantError(t, reply, test.code, test.message, "")
			}
		})
	}
}

func TestOnlyLocalOriginsRunProgramsWithNoSandbox(t *testing.T) {
	policy := rules("mqtt allow *; model allow *")
	policy.RemoteExec = func() error { return tools.Errorf(tools.Unavailable, "no sandbox").WithHint("install one") }
	r := guarded(t, policy)
	wantError(t, r.Call(t.Context(), mqtt(), request("build", "")), tools.Denied, "no sandbox", "install one")
	wantError(t, r.Call(t.Context(), byModel(mqtt()), request("do_exec", "")), tools.Denied, "no sandbox", "")
	wantResult(t, r.Call(t.Context(), mqtt(), request("burn", "")), "{}")
	wantResult(t, r.Call(t.Context(), cli(), request("build", "")), "{}")
	if shown := toolNames(r.ForModel(mqtt())); strings.Contains(shown, "do_exec") || !strings.Contains(shown, "burn") {
		t.Errorf("the model is shown %s", shown)
	}
}
