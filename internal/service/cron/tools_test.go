package cron

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/tools"
)

func TestAddRefusesWhatCouldNotWork(t *testing.T) {
	const daily, pump = `"schedule":"@daily",`, `"schedule":"@daily","tool":"pump",`
	for _, test := range []struct {
		name, args    string
		code          tools.Code
		message, hint string
	}{
		{"no schedule", `"tool":"pump"`, tools.InvalidArgs, `"schedule" is missing`, "@every 5m"},
		{"bad schedule", `"schedule":"soon","tool":"pump"`, tools.InvalidArgs, `schedule "soon"`, "@daily"},
		{"past time", `"schedule":"@at 2027-01-01T00:00:00Z","tool":"pump"`, tools.InvalidArgs, "has passed", "clock reads " + morning},
		{"bad zone", pump + `"tz":"Mars/Base"`, tools.InvalidArgs, `no time zone named "Mars/Base"`, "Europe/London"},
		{"wildcard in the recipient", pump + `"deliver":"mqtt:+"`, tools.InvalidArgs, "recipient", ""},
		{"unknown channel", pump + `"deliver":"mqt"`, tools.InvalidArgs, `no channel named "mqt"`, `did you mean "mqtt"?`},
		{"nothing to do", daily + `"name":"a"`, tools.InvalidArgs, "one thing to do", ""},
		{"tool and prompt", pump + `"prompt":"hi"`, tools.InvalidArgs, "has prompt and tool", ""},
		{"prompt with args", daily + `"prompt":"hi","args":{"a":1}`, tools.InvalidArgs, "has args", ""},
		{"unknown tool", daily + `"tool":"pmup"`, tools.UnknownTool, "could not run", `did you mean "pump"?`},
		{"the tool's bad args", pump + `"args":{"seconds":"long"}`, tools.InvalidArgs, `"seconds" must be a whole number`, ""},
		{"too large", daily + `"prompt":"` + strings.Repeat("x", maxJobSize+1) + `"`, tools.TooLarge, "the limit is 8192", "workspace file"},
		{"unknown kind", `"schedule":{"kind":"lunar"}`, tools.InvalidArgs, "needs kind cron", ""},
		{"command and tool", pump + `"command":"ls"`, tools.InvalidArgs, "has command and tool", ""},
		{"another model", pump + `"model":"big"`, tools.InvalidArgs, "cannot choose its model", "[model]"},
		{"a shared session", pump + `"session_target":"main"`, tools.InvalidArgs, "session of its own", ""},
		{"a timeout with no unit", pump + `"timeout":30`, tools.InvalidArgs, `timeout cannot be "30"`, "30s"},
		{"too many retries", pump + `"retries":11`, tools.InvalidArgs, "retries cannot be 11", "0 to 10"},
		{"when, but not where", pump + `"when":"change"`, tools.InvalidArgs, "no channel", "deliver"},
		{"a message to nobody", daily + `"message":"hi"`, tools.InvalidArgs, "needs an address", "deliver"},
		{"a typo in deliver", pump + `"deliver":{"channel":"mqtt","wen":"change"}`, tools.InvalidArgs, `unknown key "wen"`, ""},
		{"two addresses", pump + `"deliver":"mqtt","delivery":{}`, tools.InvalidArgs, "another form of deliver", ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			onHost(t, func(h *host) {
				h.open()
				wantError(t, h.call(cli(), "cron_add", "{"+test.args+"}").Error, test.code, test.message, test.hint)
				if jobs := h.jobs(cli()); len(jobs) > 0 {
					t.Errorf("it left %+v", jobs)
				}
			})
		})
	}
}

func TestAddedWithoutTheDaemonSaysSoAndRunsLater(t *testing.T) {
	onHost(t, func(h *host) {
		h.open()
		wantParts(t, h.must(cli(), "cron_add", `{"name":"a","schedule":"@every 1h","tool":"pump"}`),
			`"state":"scheduled","next_run":"2027-06-01T07:00:00Z"`, "`edgeclaw run`")
		wantParts(t, h.must(cli(), "cron_list", ""), `"running":false`)
		h.pass(10 * time.Minute)
		h.boot()
		h.pass(time.Hour)
		h.wantRuns("07:00:00")
		wantParts(t, h.must(cli(), "cron_list", `{"name":"a"}`), `"running":true`, `"last_run":{"time":"2027-06-01T07:00:00Z"`)
		h.play(unset + " boot")
		wantParts(t, h.must(cli(), "cron_add", `{"schedule":"@daily","tool":"pump"}`), "clock is not set")
	})
}

func TestReplacingKeepsTheRhythmAndRemovingIsForGood(t *testing.T) {
	onHost(t, func(h *host) {
		const job = `{"name":"water","schedule":"@every 1h","tool":"pump"}`
		h.boot()
		h.must(cli(), "cron_add", job)
		h.pass(40 * time.Minute)
		wantParts(t, h.must(cli(), "cron_add", job), `"replaced":true`)
		h.pass(40 * time.Minute)
		wantError(t, h.call(cli(), "cron_remove", `{"name":"watre"}`).Error, tools.NotFound, "no job named", `did you mean "water"?`)
		wantParts(t, h.must(cli(), "cron_cancel", `{"job_id":"water"}`), `"removed":true`)
		h.pass(2 * time.Hour)
		h.cutPower()
		h.boot()
		h.pass(2 * time.Hour)
		h.wantRuns("07:00:00")
	})
}

func TestJobRemovedWhileRunningDoesNotComeBack(t *testing.T) {
	onHost(t, func(h *host) {
		h.boot()
		h.must(cli(), "cron_add", `{"name":"a","schedule":"@every 1h","tool":"pump","args":{"seconds":120},"deliver":"mqtt"}`)
		h.pass(61 * time.Minute)
		h.must(cli(), "cron_remove", `{"name":"a"}`)
		h.pass(time.Hour)
		h.boot()
		if jobs, got := h.jobs(cli()), h.deliveries(); len(jobs) > 0 || len(got) != 1 || !got[0].OK {
			t.Errorf("left %+v and delivered %+v", jobs, got)
		}
	})
}

func TestStoringGainsNoRights(t *testing.T) {
	onHost(t, func(h *host) {
		const job = `{"schedule":"@daily","tool":"pump"}`
		h.allowed = []string{"write"}
		h.open()
		wantError(t, h.call(mqtt(), "cron_add", job).Error, tools.Denied, `pump needs "actuate"`, "[policy.mqtt]")
		// Nobody will be there to ask when it runs, whoever is here now.
		ctx := tools.WithApprover(h.Context(), func(context.Context, tools.Action) (bool, error) { return true, nil })
		reply := h.options.Registry.Call(ctx, tools.Principal{Origin: tools.CLI, Model: true}, tools.Request{Tool: "cron_add", Args: []byte(job)})
		wantError(t, reply.Error, tools.Denied, "a model must ask", "[policy.model]")
	})
}

func TestWhoMaySeeAndChangeAJob(t *testing.T) {
	signed := func(key string) tools.Principal { return tools.Principal{Origin: tools.MQTT, Key: key} }
	for name, test := range map[string]struct {
		maker, other tools.Principal
		open         bool
	}{
		"the host's user, a remote job": {signed("ops"), cli(), true},
		"the same origin":               {mqtt(), mqtt(), true},
		"the same key":                  {signed("ops"), signed("ops"), true},
		"a remote caller, a local job":  {cli(), mqtt(), false},
		"another key":                   {signed("ops"), signed("guest"), false},
		"no key":                        {signed("ops"), mqtt(), false},
	} {
		t.Run(name, func(t *testing.T) {
			onHost(t, func(h *host) {
				const job = `{"name":"a","schedule":"@every 1m","prompt":"secret"}`
				h.allowed = []string{"*"}
				h.boot()
				h.must(test.maker, "cron_add", job)
				h.pass(time.Minute)
				for _, args := range []string{"", `{"name":"a"}`} {
					if listed := h.must(test.other, "cron_list", args); strings.Contains(listed, "secret") != test.open {
						t.Errorf("it is listed as %s", listed)
					}
				}
				replaced := h.call(test.other, "cron_add", job)
				if origin := h.jobs(cli())[0].Origin; replaced.OK != test.open || test.open && origin != test.other.Origin {
					t.Errorf("replacing gave %+v, and a job from %s", replaced, origin)
				}
				if removed := h.call(test.other, "cron_remove", `{"name":"a"}`); !test.open || !removed.OK {
					wantError(t, removed.Error, tools.Denied, "belongs to another caller", "edgeclaw cron remove a")
				}
			})
		})
	}
}

func TestConfigJobCannotBeChangedByATool(t *testing.T) {
	onHost(t, func(h *host) {
		h.config = []Job{pumpJob("@daily")}
		h.open()
		for tool, args := range map[string]string{"cron_remove": `{"name":"water"}`, "cron_add": `{"name":"water","schedule":"@daily","prompt":"hi"}`} {
			wantError(t, h.call(cli(), tool, args).Error, tools.Denied, "comes from the config", "[[cron]]")
		}
	})
}

func TestAddedJobsAreLimited(t *testing.T) {
	onHost(t, func(h *host) {
		job := func(n int) string { return fmt.Sprintf(`{"name":"j%d","schedule":"@every 9h","tool":"pump"}`, n) }
		h.allowed = []string{"*"}
		h.boot()
		h.must(mqtt(), "cron_add", `{"name":"once","schedule":"@at 2027-06-01T06:01:00Z","tool":"pump"}`)
		for n := 1; n < maxByOthers; n++ {
			h.must(mqtt(), "cron_add", job(n))
		}
		wantError(t, h.call(mqtt(), "cron_add", job(100)).Error, tools.TooLarge, "32 added jobs", "cron_remove")
		h.must(mqtt(), "cron_add", job(1))  // replacing takes no room
		h.must(cli(), "cron_add", job(101)) // the host's user has room of their own
		h.pass(time.Minute)
		h.must(mqtt(), "cron_add", job(100)) // the finished job makes way
		h.boot()
		if jobs := h.jobs(cli()); len(jobs) != maxByOthers+1 || jobs[maxByOthers].Name == "once" {
			t.Errorf("%d jobs are left", len(jobs))
		}
	})
}
