package watch

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestAWatchHasNoMoreRightsThanItsMaker(t *testing.T) {
	const subscribe = "watch_add:subscribe"
	for _, test := range []struct {
		rules      tools.Rules
		keys, want string
	}{
		{tools.Rules{}, polled + tell, "ok "},
		{tools.Rules{}, polled + `"tool": "pump"`, "denied: "},
		{tools.Rules{}, polled + `"above": 1, "on_clear": {"tool": "pump"}`, "denied: "},
		{tools.Rules{}, polled + `"deliver": {"channel": "WebHook"}`, "denied: "},
		{tools.Rules{Allow: []string{"actuate"}}, `"poll": {"tool": "pump"}, ` + tell, "may only read"},
		{tools.Rules{Deny: []string{"soil"}}, polled + tell, "denied: "},
		{tools.Rules{Deny: []string{"soil"}}, `"console": "x", ` + tell, "denied: "},
		{tools.Rules{Ask: []string{"soil"}}, `"value": "x", ` + tell, "every sample"},
		{tools.Rules{Deny: []string{"event_list"}}, `"event": "x", ` + tell, "denied: "},
		{tools.Rules{}, `"gpio": "4", ` + tell, "actuate"},
		{tools.Rules{}, `"topic": "garden/soil", ` + tell, subscribe},
		{tools.Rules{}, `"Topic": "garden/soil", "subscribe": false, ` + tell, subscribe},
		{tools.Rules{Allow: []string{subscribe}}, `"topic": "garden/#", ` + tell, "ok "},
		{tools.Rules{Allow: []string{subscribe}}, `"topic": "edgeclaw/shed/approve", ` + tell, "only the host's user"},
		{tools.Rules{Allow: []string{subscribe}}, `"topic": "+/+/cmd", ` + tell, "only the host's user"},
		{tools.Rules{Allow: []string{subscribe}}, `"topic": "#", ` + tell, "only the host's user"},
		{tools.Rules{Allow: []string{subscribe}}, `"topic": "$share/g/edgeclaw/#", ` + tell, "only the host's user"},
	} {
		withRig(t, func(r *rig) {
			test.rules.Allow = append(test.rules.Allow, "write")
			r.setPolicy(tools.MQTT, test.rules)
			r.has(test.keys+" "+r.call(remote(), "watch_add", `"name": "w", `+test.keys), test.want)
		})
	}
}

func TestAStoredWatchIsJudgedAfresh(t *testing.T) {
	withRig(t, func(r *rig) {
		r.setPolicy(tools.MQTT, tools.Rules{Allow: []string{"write", "watch_add:subscribe"}})
		r.has(r.call(remote(), "watch_add", `"name": "w", "topic": "t", `+tell), "ok ")
		r.cutPower(0)
		r.say("one")
		r.want(0, "> w fired: src gave one")
		r.setPolicy(tools.MQTT, tools.Rules{Allow: []string{"write"}})
		r.say("secret")
		r.want(0, "")
		if listed := r.call(remote(), "watch_list", ""); strings.Contains(listed, "secret") || !strings.Contains(listed, "watch_add:subscribe") {
			t.Errorf("it is listed as %s", listed)
		}
	})
}

func TestAnActionWithASendersWordsHasOnlyTheirRights(t *testing.T) {
	withRig(t, func(r *rig) {
		r.say("eco")
		r.want(0, "pump fixed")
		r.has(r.call(cli(), "watch_list", `"name": "fed"`), `"code":"denied"`, "only their rights")
		r.setPolicy(tools.MQTT, tools.Rules{Allow: []string{"actuate"}})
		r.say("eco")
		r.has(r.take(0), "pump fixed", "pump eco")
		r.say(`{"mode": "x", "command": "y"}`)
		r.want(0, "pump fixed")
	}, `"name": "fed", "topic": "t", "tool": "pump", "args": {"mode": "{{value}}"}`, `"topic": "t", "tool": "pump", "args": {"mode": "fixed"}`)
}

func TestAnEventsPublisherFeedsTheAction(t *testing.T) {
	withRig(t, func(r *rig) {
		r.setPolicy(tools.MQTT, tools.Rules{Allow: []string{"write"}})
		for who, want := range map[tools.Principal]string{remote(): "", cli(): "pump rain"} {
			r.has(r.call(who, "event_publish", `"event_type": "rain"`), "ok ")
			r.want(minute, want)
		}
	}, `"event": "rain", "tool": "pump", "args": {"label": "{{source}}"}`)
}

func TestAPromptCarriesTheTriggerAsText(t *testing.T) {
	withRig(t, func(r *rig) {
		type question struct {
			Prompt string `json:"prompt"`
		}
		testenv.Must(t, r.gate.Add(tools.New(tools.Spec[question]{Name: tools.PromptTool, Description: "Ask.", Risk: []tools.Class{tools.Model}},
			func(_ context.Context, asked question) (object, error) {
				return object{"text": "re: " + asked.Prompt}, nil
			})))
		r.has(r.call(cli(), "watch_add", `"name": "w", "console": "^E", "prompt": "Why {{value}}?", "message": "{{result.text}}", `+tell), "ok ")
		r.say(`E1", "tool": "pump`)
		r.want(0, `> re: Why E1", "tool": "pump?`)
	})
}

func TestStepsGetTheTriggerAsInputs(t *testing.T) {
	action := specs(t, `"steps": [{"tool": "pump", "args": {"label": "{{data.a}} {{steps.0.x}}"}}]`)[0].Action
	request, err := action.request((&trigger{value: "unused", data: object{"a": "{{value}}"}}).values("w"))
	const want = `{"continue_on_error":false,"inputs":{"data":{"a":"{{value}}"}},"steps":[{"args":{"label":"{{data.a}} {{steps.0.x}}"},"tool":"pump"}]}`
	if err != nil || request.Tool != "workflow_run" || string(request.Args) != want || action.caller(cli(), new(remote())).Origin != tools.MQTT {
		t.Errorf("got %s %s, %v", request.Tool, request.Args, err)
	}
}

func TestOnlyItsMakerAndTheHostsUserSeeOrChangeAWatch(t *testing.T) {
	withRig(t, func(r *rig) {
		r.setPolicy(tools.MQTT, tools.Rules{Allow: []string{"write"}})
		const mine = `"name": "mine", ` + polled + `"above": 900, ` + tell
		r.has(r.call(cli(), "watch_add", mine), "ok ")
		r.has(r.call(remote(), "watch_add", mine), "belongs to another")
		r.has(r.call(remote(), "watch_remove", `"name": "mine"`), "belongs to another")
		if listed := r.call(remote(), "watch_list", `"name": "mine"`); strings.Contains(listed, "900") || strings.Contains(listed, `"value"`) {
			t.Errorf("a stranger sees %s", listed)
		}
		r.has(r.call(cli(), "watch_list", `"name": "mine"`), `"above":900`, `"value":500`)
		r.has(r.call(cli(), "watch_add", mine), `"replaced":true`)
		r.has(r.call(cli(), "watch_remove", `"name": "w"`), "comes from the config")
		r.has(r.call(cli(), "watch_remove", `"name": "mien"`), `did you mean "mine"`)
		for i := range maxAdded {
			r.has(r.call(remote(), "watch_add", fmt.Sprintf(`"name": "r%d", "event": "x", `, i)+tell), "ok ")
		}
		r.has(r.call(remote(), "watch_add", `"name": "more", "event": "x", `+tell), "too_large")
		r.has(r.call(cli(), "watch_add", `"name": "more", "event": "x", `+tell), "ok ")
		r.has(r.call(cli(), "watch_remove", `"name": "r0"`), "ok ")
		r.cutPower(0)
		r.has(r.call(cli(), "watch_list", `"name": "r0"`), "not_found")
	}, dry)
}
