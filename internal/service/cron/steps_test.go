package cron

import (
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/tools"
)

func stepsJob(schedule, args string) []Job {
	job := pumpJob(schedule)
	job.Tool, job.Args = "workflow_run", []byte(args)
	return []Job{job}
}

func TestRetryRepeatsNoFinishedStep(t *testing.T) {
	const pump, probe, slowProbe = `{"tool":"pump"}`, `{"tool":"probe"}`, `{"tool":"probe","args":{"seconds":2}}`
	for _, test := range []struct {
		name, args, script, want string
		code                     tools.Code
	}{
		{"after an effect", `{"steps":[` + pump + `,` + slowProbe + `]}`, "10m1s", "06:10:00 06:10:00", tools.Failed},
		{"at the first step", `{"steps":[` + probe + `,` + pump + `]}`, "0s", "06:10:00 06:10:05", tools.Failed},
		{"only reads", `{"steps":[` + probe + `,` + slowProbe + `]}`, "10m1s", "06:10:00 06:10:00 06:10:07", tools.Failed},
		{"a time-out passed over", `{"steps":[` + pump + `],"continue_on_error":true}`, "0s", "06:10:00", tools.Timeout},
	} {
		t.Run(test.name, func(t *testing.T) {
			onHost(t, func(h *host) {
				h.config = stepsJob("10 6 * * *", test.args)
				h.config[0].Retries = 1
				h.play("boot " + test.script)
				h.fail(test.code)
				h.pass(time.Hour)
				h.wantRuns(test.want)
			})
		})
	}
}

func TestPromptIsRetriedOnlyUntilItCallsATool(t *testing.T) {
	for prompt, want := range map[string]int{"fail": 2, "pump, then fail": 0} {
		onHost(t, func(h *host) {
			h.config = []Job{{Name: "ask", Schedule: "in 1m", Prompt: prompt, Retries: 2}}
			h.play("boot 1h")
			if runs := h.history("ask"); len(runs) != 1 || runs[0].OK || runs[0].Retries != want {
				t.Errorf("%s: got %+v", prompt, runs)
			}
		})
	}
}

func TestJobWaitsForItsWorkflowAfterARestartAndReportsItsEnd(t *testing.T) {
	const steps = `{"steps":[{"tool":"pump"},{"tool":"probe","args":{"seconds":900}}]}`
	for _, end := range []string{"cut", "stop"} {
		onHost(t, func(h *host) {
			h.config = stepsJob("*/10 * * * *", steps)
			h.play("boot 11m " + end)
			h.open()
			wantError(t, h.call(cli(), "cron_run", `{"name":"water"}`).Error, tools.Busy, "has not finished", "")
			h.config = stepsJob("*/10 * * * *", `{"steps":[{"tool":"pump"}]}`)
			h.play("boot 1m " + end + " boot 20m")
			h.wantRuns("06:10:00 06:10:00 06:11:00 06:12:00 06:30:00")
			h.wantCodes("ok ok")
		})
	}
}

func TestScheduleIsNoWayRoundARuleForTheToolThatItStandsFor(t *testing.T) {
	for tool, args := range map[string]string{
		"cron_add": `"action":"once","delay":"1h","command":"ls"`, "cron_list": `"action":"get","id":"water"`,
		"cron_update": `"action":"pause","id":"water"`, "cron_remove": `"action":"cancel","id":"water"`,
	} {
		onHost(t, func(h *host) {
			h.answerAfter(0, new([]string))
			h.open()
			h.must(cli(), "cron_add", `{"name":"water","schedule":"@daily","tool":"pump"}`)
			for _, rules := range []tools.Rules{{Deny: []string{tool}}, {Ask: []string{tool}}} {
				h.options.Registry.SetPolicy(tools.Policy{Origins: map[tools.Origin]tools.Rules{tools.CLI: rules}})
				wantError(t, h.call(cli(), "schedule", "{"+args+"}").Error, tools.Denied, tool, "")
			}
			if tool != "cron_add" { // this host has no shell
				h.options.Registry.SetPolicy(tools.Policy{Origins: map[tools.Origin]tools.Rules{tools.CLI: {Ask: []string{"read", "write"}}}})
				h.must(cli(), "schedule", "{"+args+"}")
			}
		})
	}
}

func TestNameInAnotherCaseMakesNoSecondJob(t *testing.T) {
	onHost(t, func(h *host) {
		h.open()
		for _, name := range []string{"Water", "water", "The beds", "the BEDS"} {
			h.must(cli(), "cron_add", `{"name":"`+name+`","schedule":"@daily","tool":"pump"}`)
		}
		if names := h.running.Names(); len(names) != 2 {
			t.Errorf("the jobs are %q", names)
		}
	})
}

func TestUpdateDoesNotSeemToMoveAMessage(t *testing.T) {
	job := Job{Name: "tea", Schedule: "@daily", Tool: "channel_send"}
	wantError(t, tools.AsError(settings{Deliver: new("mqtt:you")}.apply(&job)), tools.InvalidArgs, "address", "message")
	check(t, settings{Deliver: new("mqtt:you"), When: "failure"}.apply(&job))
}
