package cron

import (
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/tools"
)

func TestUpdateChangesOnlyWhatItIsGiven(t *testing.T) {
	onHost(t, func(h *host) {
		h.boot()
		h.must(cli(), "cron_add", `{"name":"a","schedule":"@every 1h","tool":"pump","args":{"label":"x"},"deliver":"mqtt:me","when":"change","retries":2}`)
		h.pass(30 * time.Minute)
		for _, test := range [][2]string{
			{`"args":{"label":"y"}`, `"tool":"pump","args":{"label":"y"},"deliver":{"channel":"mqtt","recipient":"me","when":"change"},"retries":2`},
			{`"patch":{"name":"Water the beds","delivery":{"mode":"none"}}`, `"name":"Water the beds","schedule":"@every 1h","tool":"pump","args":{"label":"y"},"description"`},
			{`"retries":0,"tool":"probe"`, `"tool":"probe","description":"Water the beds","job_id":"a","origin":"cli","state":"scheduled","next_run":"2027-06-01T07:00:00Z"`},
			{`"patch":{"schedule":{"kind":"every","every_ms":600000}}`, `"next_run":"2027-06-01T06:40:00Z"`},
		} {
			wantParts(t, h.must(cli(), "cron_update", `{"job_id":"a",`+test[0]+`}`), test[1])
		}
		for args, want := range map[string]string{
			`"patch":{}`: "changes nothing", `"tool":"pmup"`: "could not run", `"schedule":"@at 2026-01-01T00:00:00Z"`: "has passed", `"patch":{"model":"big"}`: "its model",
		} {
			if reply := h.call(cli(), "cron_update", `{"job_id":"a",`+args+`}`); reply.OK {
				t.Errorf("%s was accepted", args)
			} else {
				wantParts(t, reply.Error.Message, want)
			}
		}
		h.play("cut boot 15m")
		h.wantRuns("06:40:00")
	})
}

func TestWhoeverRunsOrEditsAJobGetsOnlyTheRightsThatBothHave(t *testing.T) {
	onHost(t, func(h *host) {
		model := tools.Principal{Origin: tools.CLI, Model: true}
		h.allowed, h.config = []string{"write", "model"}, []Job{pumpJob("@daily")}
		h.boot()
		h.must(cli(), "cron_add", `{"name":"pump","schedule":"@daily","tool":"pump"}`)
		h.must(cli(), "cron_add", `{"name":"ask","schedule":"@daily","prompt":"secret"}`)
		h.must(mqtt(), "cron_add", `{"name":"remote","schedule":"@daily","prompt":"hi"}`)
		for _, name := range []string{"pump", "water"} {
			for _, who := range []tools.Principal{mqtt(), model} {
				wantError(t, h.call(who, "cron_run", `{"name":"`+name+`"}`).Error, tools.Denied, "", "")
				wantError(t, h.call(who, "cron_update", `{"name":"`+name+`","schedule":"@every 1s"}`).Error, tools.Denied, "", "")
			}
			h.must(cli(), "schedule", `{"action":"pause","id":"`+name+`"}`)
			for _, who := range []tools.Principal{mqtt(), model} {
				wantError(t, h.call(who, "schedule", `{"action":"resume","id":"`+name+`"}`).Error, tools.Denied, "", "")
			}
		}
		wantError(t, h.call(cli(), "cron_update", `{"name":"remote","tool":"pump"}`).Error, tools.Denied, "not allowed for mqtt", "")
		h.must(cli(), "schedule", `{"action":"pause","id":"remote"}`)
		h.must(cli(), "schedule", `{"action":"resume","id":"remote"}`)
		wantParts(t, h.must(cli(), "cron_run", `{"name":"remote"}`), `"by":{"origin":"mqtt","also":"cli"}`)

		wantParts(t, h.must(mqtt(), "cron_run", `{"name":"ask"}`), `"output":"done"`)
		wantParts(t, h.must(mqtt(), "cron_runs", `{"name":"ask"}`), `"ok":true,"job_id"`)
		wantParts(t, h.must(cli(), "cron_runs", `{"name":"ask"}`), `"by":{"origin":"mqtt","also":"cli"}`)
		h.must(model, "cron_update", `{"name":"ask","prompt":"other"}`)
		wantParts(t, h.must(cli(), "cron_run", `{"name":"ask"}`), `"by":{"origin":"cli","model":true}`)
		h.pass(48 * time.Hour)
		h.wantRuns("")
		h.wantCodes("")
	})
}

func TestScheduleListsWithReadAlone(t *testing.T) {
	onHost(t, func(h *host) {
		h.config = []Job{pumpJob("@daily")}
		h.open()
		wantParts(t, h.must(mqtt(), "schedule", `{"action":"list"}`), `"id":"water"`)
		wantParts(t, h.must(mqtt(), "schedule", `{"action":"get","id":"water"}`), `"enabled":true`)
		for _, action := range []string{"create", "add", "once", "cancel", "remove", "pause", "resume"} {
			wantError(t, h.call(mqtt(), "schedule", `{"action":"`+action+`","id":"water"}`).Error, tools.Denied, `needs "write"`, "")
		}
	})
}
