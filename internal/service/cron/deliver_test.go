package cron

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/tools"
)

// follow runs the probe once for each level, or failure x, and returns what was delivered.
func (h *host) follow(period time.Duration, when, script string) string {
	h.config = []Job{{Name: "soil", Schedule: "@every " + period.String(), Tool: "probe", Deliver: &Delivery{Channel: "mqtt", When: when}}}
	h.boot()
	for step := range strings.FieldsSeq(script) {
		if h.fail(""); len(step) > 1 {
			h.play(step + " boot")
			continue
		}
		if h.locked(func() { h.level = int(step[0] - '0') }); step == "x" {
			h.fail(tools.Failed)
		}
		h.pass(period)
	}
	var heard []string
	for _, message := range h.deliveries() {
		text, _, _ := strings.Cut(message.text, ", time")
		heard = append(heard, message.subject+"/"+strings.TrimPrefix(text, "level: "))
	}
	return strings.Join(heard, ", ")
}

func TestDeliveryOnChangeOrFailure(t *testing.T) {
	const failure = "soil failed/it is stuck"
	for _, test := range []struct{ when, script, want string }{
		{"always", "1 1", "soil/1, soil/1"},
		{"change", "1 1 2 2 x x 2", "soil/1, soil/2, " + failure + ", soil works again/2"},
		{"change", "1 1 stop 1 2 stop 2 1", "soil/1, soil/2, soil/1"},
		{"change", "1 cut 1 1", "soil/1"},
		{"failure", "1 x x 2 3", failure + ", " + failure + ", soil works again/2"},
		{"failure", "1 x cut 2 3", failure + ", soil works again/2"},
	} {
		for _, period := range []time.Duration{time.Second, time.Hour} {
			t.Run(fmt.Sprint(test.when, " ", test.script, " ", period), func(t *testing.T) {
				onHost(t, func(h *host) {
					if got := h.follow(period, test.when, test.script); got != test.want {
						t.Errorf("got %s, want %s", got, test.want)
					}
				})
			})
		}
	}
}

func TestChangeThatWasNotSavedIsNotMissedAfterAPowerCut(t *testing.T) {
	onHost(t, func(h *host) {
		if got := h.follow(time.Second, "change", "1 2 3 2 3 cut 2"); !strings.HasSuffix(got, "soil/3, soil/2") {
			t.Error(got)
		}
	})
}

func TestRepliesOutlastAnOutageAndAPowerCutInOrder(t *testing.T) {
	onHost(t, func(h *host) {
		h.config, h.offline = []Job{pumpJob("* * * * *")}, true
		h.play("boot 10m30s cut boot 10m")
		job := h.jobs(cli())[0]
		if wantError(t, job.LastDelivery.Error, tools.Failed, "the broker is down", ""); !job.LastRun.OK || job.Undelivered != 20 {
			t.Errorf("got %+v", job)
		}
		h.locked(func() { h.offline = false })
		h.pass(20 * time.Minute)
		got := h.deliveries()
		for i, message := range got {
			if message.Time.Minute() != i+1 || len(got) != 40 {
				t.Fatalf("delivery %d of %d is from %v", i, len(got), message.Time)
			}
		}
	})
}

func TestDeliveryIsNoWayRoundThePolicy(t *testing.T) {
	onHost(t, func(h *host) {
		const job = `{"name":"a","schedule":"@every 1h","tool":"probe","deliver":%q}`
		h.allowed = []string{"write"}
		h.boot()
		wantError(t, h.call(mqtt(), "cron_add", fmt.Sprintf(job, "webhook")).Error, tools.Denied, `"net"`, "[policy.mqtt]")
		h.must(mqtt(), "cron_add", fmt.Sprintf(job, "mqtt"))
		wantError(t, h.call(mqtt(), "cron_update", `{"name":"a","deliver":"webhook"}`).Error, tools.Denied, `"net"`, "")
		h.allowed = []string{"write", "net"}
		h.boot()
		h.must(mqtt(), "cron_update", `{"name":"a","deliver":"webhook"}`)
		h.pass(time.Hour)
		h.allowed = []string{"write"}
		h.play("boot 1h")
		h.wantRuns("07:00:00 08:00:00")
		h.wantCodes("ok")
		wantError(t, h.jobs(cli())[0].LastDelivery.Error, tools.Denied, "may not deliver to webhook", "")
		wantError(t, h.call(mqtt(), "cron_run", `{"name":"a"}`).Error, tools.Denied, `"net"`, "")
		h.must(mqtt(), "cron_update", `{"name":"a","enabled":false}`)
	})
}

func TestOnlyAJobThatAsksIsPausedByFailures(t *testing.T) {
	onHost(t, func(h *host) {
		h.boot()
		h.fail(tools.Failed)
		h.must(cli(), "cron_add", `{"name":"ours","schedule":"@every 1m","tool":"probe"}`)
		h.must(cli(), "cron_create", `{"name":"theirs","schedule":"@every 1m","tool":"probe","deliver":"mqtt","when":"change"}`)
		h.play("20m cut boot 1m")
		jobs, got := h.jobs(cli()), h.deliveries()
		if !jobs[0].Enabled || jobs[1].State != "paused" || jobs[1].Failures != 5 || len(got) != 2 || got[1].subject != "theirs is paused" {
			t.Errorf("got %+v and %+v", jobs, got)
		}
		if events := strings.Join(h.events, " "); events != `job_paused{"job":"theirs","reason":"it failed 5 times in a row"}` {
			t.Error(events)
		}
		wantParts(t, h.must(cli(), "schedule", `{"action":"resume","id":"theirs"}`), `"enabled":true`, `"consecutive_errors":0`)
	})
}
