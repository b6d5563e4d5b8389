package tools_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/edgeclaw/edgeclaw/tools"
)

func asking(class string) tools.Policy {
	return tools.Policy{Origins: map[tools.Origin]tools.Rules{tools.MQTT: {Ask: []string{class}}}}
}

func TestAPersonApprovesWhatIsPinned(t *testing.T) {
	type image struct {
		Hash string `json:"hash,omitempty"`
	}
	var shown string
	r := registry(t, tools.Options{Policy: asking("flash"), Approver: func(_ context.Context, action tools.Action) (bool, error) {
		shown = string(action.Args)
		return true, nil
	}}, echo(tools.Spec[image]{Name: "burn", Risk: classes(tools.Flash), Pin: func(context.Context, image) (map[string]any, error) {
		return map[string]any{"hash": "abc"}, nil
	}}))
	wantResult(t, r.Call(t.Context(), cli(), request("burn", "")), `{}`)
	wantResult(t, r.Call(t.Context(), mqtt(), request("burn", "")), `{"hash":"abc"}`)
	if shown != `{"hash":"abc"}` {
		t.Errorf("the person saw %s", shown)
	}
}

func TestAnApprovalDoesNotOutliveItsPolicy(t *testing.T) {
	r := registry(t, tools.Options{Policy: asking("write")}, doing(func(context.Context) (any, error) { panic("it ran") }))
	ctx := tools.WithApprover(t.Context(), func(context.Context, tools.Action) (bool, error) {
		r.SetPolicy(tools.Policy{})
		return true, nil
	})
	wantError(t, r.Call(ctx, mqtt(), request("job", "")), tools.Denied, "not allowed", "")
}

func TestTermsComeBetweenApprovalAndEffect(t *testing.T) {
	var order []string
	r := registry(t, tools.Options{Approver: func(context.Context, tools.Action) (bool, error) {
		order = append(order, "asked")
		return true, nil
	}}, doing(func(context.Context) (any, error) {
		order = append(order, "ran")
		return nil, nil
	}))
	var failure error
	terms := tools.Terms{Ask: true, BeforeRun: func(changes bool) error {
		order = append(order, map[bool]string{true: "about to change"}[changes])
		return failure
	}}
	wantResult(t, r.CallWith(t.Context(), cli(), request("job", ""), terms), "{}")
	failure = errors.New("disk full")
	wantError(t, r.CallWith(t.Context(), cli(), request("job", ""), terms), tools.Failed, "job did not start: disk full", "")
	if want := []string{"asked", "about to change", "ran", "asked", "about to change"}; !slices.Equal(order, want) {
		t.Errorf("got %q", order)
	}
}

func TestPreviewRunsNothingAndSaysWhetherACallWouldWait(t *testing.T) {
	job := doing(func(context.Context) (any, error) { panic("it ran") })
	r := registry(t, tools.Options{Policy: asking("write"), Approver: func(context.Context, tools.Action) (bool, error) { panic("it asked") }}, job)
	for who, want := range map[tools.Principal]bool{cli(): false, mqtt(): true} {
		if action, asks, err := r.Preview(who, request("job", "")); err != nil || asks != want || !action.Changes() {
			t.Errorf("%+v: %+v, %v, %v", who, action, asks, err)
		}
	}
}

func TestTwoPrincipalsTogetherHaveOnlyTheRightsOfBoth(t *testing.T) {
	policy := tools.Policy{Origins: map[tools.Origin]tools.Rules{
		tools.Config: {Deny: []string{"net"}},
		tools.MQTT:   {Allow: []string{"write", "net", "flash"}},
		tools.MCP:    {Allow: []string{"write", "actuate"}},
	}}
	r := registry(t, tools.Options{Policy: policy})
	for _, class := range tools.Classes() {
		if err := r.Add(echo(tools.Spec[none]{Name: "do_" + string(class), Risk: classes(class)})); err != nil {
			t.Fatal(err)
		}
	}
	everyone := []tools.Principal{{}, cli(), byModel(cli()), mqtt(), {Origin: tools.Config}, {Origin: tools.MCP}, mqtt().And(tools.Principal{Origin: tools.Config})}
	for _, a := range everyone {
		for _, b := range everyone {
			both := a.And(b)
			if both.Origin.Local() != (a.Origin.Local() && b.Origin.Local()) || both.And(b) != both {
				t.Errorf("%+v and %+v are %+v", a, b, both)
			}
			for _, class := range tools.Classes() {
				may := func(who tools.Principal) bool { return r.Check(who, request("do_"+string(class), "")) == nil }
				if may(both) != (may(a) && may(b)) {
					t.Errorf("%+v may %s: %v", both, class, may(both))
				}
			}
		}
	}
}

func TestAScreenedCallIsNotAskedAbout(t *testing.T) {
	r := registry(t, tools.Options{Policy: asking("write"), Approver: func(context.Context, tools.Action) (bool, error) { panic("it asked") }},
		echo(tools.Spec[none]{Name: "job", Risk: classes(tools.Write), Screen: func(who tools.Principal, _ none) error {
			if !who.Origin.Local() {
				return tools.Errorf(tools.Denied, "not from afar")
			}
			return nil
		}}))
	wantResult(t, r.Call(t.Context(), cli(), request("job", "")), "{}")
	wantError(t, r.Call(t.Context(), mqtt(), request("job", "")), tools.Denied, "not from afar", "")
}
