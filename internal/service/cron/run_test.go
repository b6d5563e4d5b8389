package cron

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

func (h *host) fail(code tools.Code) {
	h.locked(func() {
		if h.fault = nil; code != "" {
			h.fault = tools.Errorf(code, "it is stuck")
		}
	})
}

func (h *host) history(name string) []runView {
	var list runList
	check(h, json.Unmarshal([]byte(h.must(cli(), "cron_runs", fmt.Sprintf(`{"job_id":%q,"limit":100}`, name))), &list))
	return list.Runs
}

// answerAfter is a person who approves after a while. asked gets each request's id.
func (h *host) answerAfter(delay time.Duration, asked *[]string) {
	h.asks = []string{"actuate"}
	h.approve = func(ctx context.Context, action tools.Action) (bool, error) {
		h.locked(func() { *asked = append(*asked, action.RequestID) })
		select {
		case <-time.After(delay):
			return true, nil
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
}

func TestRetriesBackOffAndNeverRepeatWhatMayHaveHappened(t *testing.T) {
	const once, all = "06:10:00", "06:10:00 06:10:05 06:10:15 06:10:35"
	for _, test := range []struct {
		tool string
		code tools.Code
		want string
	}{
		{"pump", tools.Failed, all}, {"pump", tools.Busy, all}, {"probe", tools.Timeout, all},
		{"pump", tools.Timeout, once}, {"pump", tools.Interrupted, once}, {"pump", tools.Denied, once}, {"pump", tools.Internal, once},
	} {
		t.Run(test.tool+" "+string(test.code), func(t *testing.T) {
			onHost(t, func(h *host) {
				h.config = []Job{pumpJob("10 6 * * *")}
				h.config[0].Tool, h.config[0].Retries = test.tool, 3
				h.fail(test.code)
				h.play("boot 1h")
				h.wantRuns(test.want)
				h.wantCodes(string(test.code))
			})
		})
	}
}

func TestRetryGoesOnAfterAPowerCutAndEndsWithSuccess(t *testing.T) {
	onHost(t, func(h *host) {
		h.config = []Job{pumpJob("in 10m")}
		h.config[0].Retries = 5
		h.fail(tools.Failed)
		h.play("boot 10m7s cut")
		h.fail("")
		h.play("boot 1h")
		h.wantRuns("06:10:00 06:10:05 06:10:07")
		if runs := h.history("water"); len(runs) != 1 || !runs[0].OK || runs[0].Retries != 2 {
			t.Errorf("got %+v", runs)
		}
	})
}

func TestTimeoutDoesNotCountTheWaitForApproval(t *testing.T) {
	for seconds, want := range map[int]string{20: "ok", 40: "timeout"} {
		onHost(t, func(h *host) {
			h.config = []Job{pumpJob("10 6 * * *")}
			h.config[0].Args, h.config[0].Timeout, h.config[0].Retries = fmt.Appendf(nil, `{"seconds":%d}`, seconds), "30s", 2
			h.answerAfter(20*time.Minute, new([]string))
			h.play("boot 2h")
			h.wantRuns("06:30:00")
			h.wantCodes(want)
			if took := h.history("water")[0].DurationMS; took != int64(min(seconds, 30))*1000 {
				t.Errorf("it took %d ms", took)
			}
		})
	}
}

func TestRunThatAwaitsApprovalIsTakenUpUnderTheSameID(t *testing.T) {
	for _, end := range []string{"cut", "stop"} {
		onHost(t, func(h *host) {
			var asked []string
			h.config = []Job{pumpJob("10 6 * * *")}
			h.config[0].Missed = "skip"
			h.answerAfter(30*time.Minute, &asked)
			h.play("boot 20m")
			wantParts(t, h.must(cli(), "cron_list", ""), `"state":"waiting"`)
			h.play(end + " boot 1h")
			h.wantRuns("06:50:00")
			if h.wantCodes("ok"); len(asked) != 2 || asked[0] != asked[1] || asked[0] != h.deliveries()[0].ID {
				t.Errorf("%s: it asked about %v", end, asked)
			}
		})
	}
}

func TestPausingCallsOffARunThatAwaitsApproval(t *testing.T) {
	for schedule, want := range map[string]string{"10 6 * * *": "", "in 10m": "08:50:00"} {
		onHost(t, func(h *host) {
			h.config = []Job{pumpJob(schedule)}
			h.answerAfter(30*time.Minute, new([]string))
			h.play("boot 20m pause 2h resume 1h")
			h.wantRuns(want)
		})
	}
}

func TestPowerCutNeverDoublesAFrequentRun(t *testing.T) {
	onHost(t, func(h *host) {
		h.config = []Job{pumpJob("*/10 * * * * *")}
		h.config[0].Args = []byte(`{"seconds":4}`)
		h.play("boot 22s cut boot 13s cut boot 6s")
		h.wantRuns("06:00:10 06:00:20 06:00:30 06:00:40")
		if runs := h.history("water"); len(runs) != 3 || runs[1].Error.Code != tools.Interrupted {
			t.Errorf("got %+v", runs)
		}
	})
}

func TestJobThatChangesSomethingDoesNotRunUnlessItsStartIsSaved(t *testing.T) {
	onHost(t, func(h *host) {
		h.config = []Job{pumpJob("0 * * * *"), {Name: "look", Schedule: "30 * * * *", Timezone: "UTC", Tool: "probe"}, pumpJob("in 70m")}
		h.config[2].Name = "once"
		h.boot()
		// A bucket under a record's key makes every write of it fail, as a full disk would.
		obstruct := func(do func(jobs *bolt.Bucket, key []byte) error) {
			check(t, h.options.Store.Update(func(tx *bolt.Tx) error { return do(tx.Bucket([]byte(configBucket)), []byte("water")) }))
		}
		obstruct(func(jobs *bolt.Bucket, key []byte) error {
			_ = jobs.Delete(key)
			_, err := jobs.CreateBucket(key)
			return err
		})
		h.pass(100*time.Minute + time.Second)
		h.wantRuns("06:30:00 07:30:00")
		wantError(t, h.deliveries()[0].Error, tools.Unavailable, "start could not be saved", "disk")
		wantError(t, h.call(cli(), "cron_add", `{"schedule":"@every 7m","tool":"pump"}`).Error, tools.Unavailable, "the jobs are unchanged", "disk")
		obstruct((*bolt.Bucket).DeleteBucket)
		h.pass(25 * time.Minute)
		h.wantRuns("06:30:00 07:30:00 07:41:00 08:00:00")
		if count := strings.Count(h.log.String(), "was not saved"); count != 1 {
			t.Errorf("the failure was logged %d times", count)
		}
	})
}

func TestPollingEverySecondSparesTheDisk(t *testing.T) { pollEverySecond(t, 300, 4) }

func TestSweepPollingEverySecondSparesTheDisk(t *testing.T) {
	if !testenv.Thorough() {
		t.Skip("make sweep runs it")
	}
	pollEverySecond(t, 1800, 12)
}

func pollEverySecond(t *testing.T, seconds, maxCommits int) {
	for _, when := range []string{"always", "change", "failure"} {
		onHost(t, func(h *host) {
			h.config = []Job{{Name: "look", Schedule: "@every 1s", Tool: "probe", Deliver: &Delivery{Channel: "mqtt", When: when}}}
			h.boot()
			before := h.commits()
			for second := range seconds {
				h.locked(func() { h.level = second })
				h.fail([]tools.Code{"", tools.Failed}[second%2])
				h.pass(time.Second)
			}
			commits := h.commits() - before
			if t.Logf("%s: %d commits", when, commits); len(h.runs) != seconds || len(h.deliveries()) < seconds-1 || commits > maxCommits {
				t.Errorf("%d runs and %d deliveries", len(h.runs), len(h.deliveries()))
			}
		})
	}
}

func TestHistoryIsBoundedInOrderAndGoesWithItsJob(t *testing.T) {
	onHost(t, func(h *host) {
		h.boot()
		h.must(cli(), "cron_add", `{"name":"look","schedule":"@every 1m","tool":"probe"}`)
		h.play("95m stop boot 28m")
		runs := h.history("look")
		for i, run := range runs {
			if want := h.wall().Add(-time.Duration(i) * time.Minute); !run.StartedAt.Equal(want) || run.Status != "ok" {
				t.Fatalf("run %d is %+v, want it at %v", i, run, want)
			}
		}
		stored := func() (count int) {
			check(t, h.options.Store.View(func(tx *bolt.Tx) error { count = tx.Bucket([]byte(runsBucket)).Stats().KeyN; return nil }))
			return count
		}
		kept := stored()
		if h.must(cli(), "cron_remove", `{"name":"look"}`); len(runs) != keptRuns || kept != keptRuns || stored() != 0 {
			t.Errorf("%d runs were shown and %d stored, and %d are left", len(runs), kept, stored())
		}
	})
}

func TestRunByHandOverlapsNothingAndKeepsTheSchedule(t *testing.T) {
	onHost(t, func(h *host) {
		const water = `{"job_id":"water"}`
		h.config = []Job{pumpJob("*/10 * * * *")}
		h.config[0].Args = []byte(`{"seconds":120}`)
		h.play("boot 11m")
		wantError(t, h.call(cli(), "cron_run", water).Error, tools.Busy, "running already", "")
		h.pass(8 * time.Minute)
		wantParts(t, h.must(cli(), "cron_run", water), `"status":"ok"`, `"duration_ms":120000`, `"manual":true`, `"output":"seconds: 120"`)
		h.pass(10 * time.Minute)
		h.wantRuns("06:10:00 06:19:00 06:30:00")

		// With no daemon, it first reports the run that the power cut left.
		h.cutPower()
		h.open()
		h.fail(tools.Failed)
		wantError(t, h.call(cli(), "cron_run", water).Error, tools.Failed, `job "water" failed: it is stuck`, "")
		h.boot()
		h.wantCodes("ok ok interrupted failed")
	})
}

func TestOneShotAndDeleteAfterRun(t *testing.T) {
	onHost(t, func(h *host) {
		changes := 0
		h.boot()
		h.must(cli(), "cron_add", `{"name":"kept","schedule":"*/5 * * * *","tool":"pump","one_shot":true}`)
		h.must(cli(), "cron_add", `{"name":"gone","schedule":"@every 7m","tool":"pump","delete_after_run":true,"deliver":"mqtt"}`)
		h.must(cli(), "cron_add", `{"name":"failed","schedule":"@every 9m","tool":"pump","delete_after_run":true}`)
		h.running.OnChange(func() { changes++ })
		h.pass(8 * time.Minute)
		h.fail(tools.Failed)
		h.play("1h cut boot 1h")
		h.wantRuns("06:05:00 06:07:00 06:09:00")
		if h.wantCodes("ok"); !slices.Equal(h.running.Names(), []string{"failed", "kept"}) || changes != 1 {
			t.Errorf("%v are left after %d changes", h.running.Names(), changes)
		}
	})
}

func TestReloadDisturbsNoUnchangedJob(t *testing.T) {
	onHost(t, func(h *host) {
		job := func(name, schedule string) Job { return Job{Name: name, Schedule: schedule, Tool: "pump"} }
		slow := Job{Name: "slow", Schedule: "in 20m", Tool: "pump", Args: []byte(`{"seconds":1200}`)}
		h.open()
		h.must(cli(), "cron_add", `{"name":"gone","schedule":"3 7 * * *","tz":"UTC","tool":"pump"}`)
		h.config = []Job{job("same", "@every 1h"), job("changed", "@every 50m"), job("gone", "@every 55m"), job("off", "@every 45m"), slow}
		h.play("boot 30m")
		var results []string
		h.running.OnResult(func(job string, reply tools.Reply) { results = append(results, fmt.Sprint(job, " ", reply.OK)) })
		h.config = []Job{job("same", "@every 1h"), job("changed", "@every 35m"), job("new", "@every 37m"), job("off", "@every 45m"), slow}
		h.config[3].Disabled = true
		wantError(t, tools.AsError(h.running.Reload([]Job{job("bad", "soon")})), tools.InvalidArgs, "soon", "")
		check(t, h.running.Reload(h.config))
		h.play("40m cut boot 10m")
		h.wantRuns("06:20:00 07:00:00 07:03:00 07:05:00 07:07:00")
		if got := strings.Join(results, ", "); got != "slow true, same true, gone true, changed true, new true" {
			t.Error(got)
		}
	})
}
