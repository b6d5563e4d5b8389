package cron

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestJobRunsAndDelivers(t *testing.T) {
	const exact = `{"label":"a > b","serial":9007199254740993}`
	for name, test := range map[string]struct {
		config            []Job
		add               string
		recipient, result string
	}{
		"a tool from the config": {
			config:    []Job{{Name: "soil", Schedule: "@every 5m", Tool: "pump", Args: []byte(exact), Deliver: &Delivery{"mqtt", "bed"}}},
			recipient: "bed", result: exact,
		},
		"a prompt from the config": {
			config:    []Job{{Name: "soil", Schedule: "5 * * * *", Timezone: "UTC", Prompt: "dry?", Deliver: &Delivery{Channel: "mqtt"}}},
			recipient: "soil", result: `{"asked":"dry?","by":{"origin":"config"}}`,
		},
		"an added tool": {
			add:       `{"name":"soil","schedule":"@at 2027-06-01T07:05:00+01:00","tool":"pump","args":` + exact + `,"deliver":"mqtt:bed"}`,
			recipient: "bed", result: exact,
		},
		"an added prompt": {
			add:       `{"name":"soil","schedule":"5 7 * * *","timezone":"Europe/London","prompt":"dry?","deliver":{"channel":"mqtt"}}`,
			recipient: "soil", result: `{"asked":"dry?","by":{"origin":"cli"}}`,
		},
	} {
		for _, restart := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", power cut ", restart), func(t *testing.T) {
				onHost(t, func(h *host) {
					h.config = test.config
					h.boot()
					if test.add != "" {
						h.must(cli(), "cron_add", test.add)
					}
					if h.pass(2 * time.Minute); restart {
						h.cutPower()
						h.boot()
					}
					h.pass(4 * time.Minute)
					got, job := h.deliveries(), h.jobs(cli())[0]
					if len(got) != 1 || job.LastRun == nil || !job.LastDelivery.OK || names.CheckID(got[0].ID) != nil {
						h.Fatalf("delivered %+v for %+v", got, job)
					}
					want := fmt.Sprintf(`{"job":"soil","time":"2027-06-01T06:05:00Z","id":%q,"ok":true,"result":%s}`, job.LastRun.ID, test.result)
					if got[0].payload != want || got[0].recipient != test.recipient {
						h.Errorf("%s got %s, want %s", got[0].recipient, got[0].payload, want)
					}
				})
			})
		}
	}
}

func TestWhenAJobRuns(t *testing.T) {
	// A script is a row of lengths of time that pass, readings that the clock is
	// set to, and the words boot, stop and cut.
	const unset = "1970-01-01T00:00:00Z"
	for _, test := range []struct{ name, schedule, script, want string }{
		{"an interval", "@every 90s", "boot 5m", "06:01:30 06:03:00 06:04:30"},
		{"seconds", "15,45 1 * * * *", "boot 5m", "06:01:15 06:01:45"},
		{"once", "@at 2027-06-01T06:10:00Z", "boot 1h cut boot 1h", "06:10:00"},
		{"restarts do not put an interval off", "@every 1h", "boot 25m cut boot 25m cut boot 25m", "07:00:00"},
		{"a restart does not repeat a run", "30 6 * * *", "boot 30m cut boot 1h", "06:30:00"},
		{"a clean stop does not repeat a frequent run", "*/2 * * * *", "boot 3m stop boot 30s", "06:02:00"},
		{"missed times are made up once", "0 * * * *", "boot stop 200m boot 1h", "09:20:00 10:00:00"},
		{"missed intervals are made up once", "@every 1h", "boot stop 200m boot 1h", "09:20:00 10:20:00"},
		{"a missed single time is made up", "@at 2027-06-01T06:10:00Z", "boot stop 2h boot 1h", "08:00:00"},
		{"a step forward is made up once", "0 * * * *", "boot 2027-06-01T09:30:00Z 45m", "09:31:00 10:00:00"},
		{"a step towards the time is noticed", "0 12 * * *", "boot 2027-06-01T11:50:00Z 1h", "12:00:00"},
		{"a step back repeats no time of day", "30 6 * * *", "boot 40m 2027-06-01T06:00:00Z 2h", "06:30:00"},
		{"nor does a slow clock at boot", "30 6 * * *", "boot 40m cut 2027-06-01T06:17:00Z boot 2h", "06:30:00"},
		{"a step back stalls no rhythm", "*/10 * * * *", "boot 10m 2027-06-01T05:00:00Z 15m", "06:10:00 05:10:00"},
		{"a clock that was years ahead stalls nothing", "30 6 * * *", "2037-06-01T06:00:00Z boot 1h " + morning + " 1h", "06:30:00 06:30:00"},
		{"an interval ignores steps", "@every 1h", "boot 30m 2027-06-01T02:00:00Z 1h 2027-06-01T20:00:00Z 45m", "02:30:00 20:30:00"},
		{"a calendar waits for the clock", "*/30 * * * *", unset + " boot 2h 2027-06-01T06:10:00Z 30m", "06:30:00"},
		{"what was due meanwhile is made up", "5 6 * * *", "boot cut " + unset + " boot 1h 2027-06-01T08:00:00Z 1h", "08:01:00"},
		{"an interval needs no clock", "@every 1h", unset + " boot 2h", "01:00:00 02:00:00"},
	} {
		t.Run(test.name, func(t *testing.T) {
			onHost(t, func(h *host) {
				h.config = []Job{pumpJob(test.schedule)}
				for step := range strings.FieldsSeq(test.script) {
					if action := map[string]func(){"boot": h.boot, "stop": h.stop, "cut": h.cutPower}[step]; action != nil {
						action()
					} else if length, err := time.ParseDuration(step); err == nil {
						h.pass(length)
					} else {
						h.setClock(step)
					}
				}
				h.wantRuns(test.want)
			})
		})
	}
}

func TestDaylightSavingRunsAJobOnceANight(t *testing.T) {
	for start, want := range map[string]string{
		"2027-03-26T12:00:00Z": "01:30:00 01:00:00 00:30:00",
		"2027-10-29T12:00:00Z": "00:30:00 00:30:00 01:30:00",
	} {
		onHost(t, func(h *host) {
			h.config = []Job{{Name: "water", Schedule: "30 2 * * *", Timezone: "Europe/Berlin", Tool: "pump"}}
			h.setClock(start)
			h.boot()
			h.pass(72 * time.Hour)
			h.wantRuns(want)
		})
	}
}

func TestSlowJobOverlapsNeitherItselfNorItsReplacementAndBlocksNoOther(t *testing.T) {
	onHost(t, func(h *host) {
		h.config = []Job{{Name: "quick", Schedule: "@every 1m", Prompt: "hi", Deliver: &Delivery{Channel: "mqtt"}}}
		h.boot()
		h.must(cli(), "cron_add", `{"name":"slow","schedule":"* * * * *","tool":"pump","args":{"seconds":150}}`)
		h.pass(5 * time.Minute)
		h.wantRuns("06:01:00 06:04:00")
		if state, quick := h.jobs(cli())[1].State, len(h.deliveries()); state != "running" || quick != 5 {
			t.Errorf("the slow job is %s, and the quick one ran %d times", state, quick)
		}
		h.must(cli(), "cron_add", `{"name":"slow","schedule":"@every 1m","tool":"pump"}`)
		h.pass(100 * time.Second)
		h.wantRuns("06:01:00 06:04:00 06:06:30")
	})
}

func TestInterruptedRunIsReportedAndNotRepeated(t *testing.T) {
	for name, end := range map[string]func(*host){"power cut": (*host).cutPower, "shutdown": func(h *host) { h.stop() }} {
		t.Run(name, func(t *testing.T) {
			onHost(t, func(h *host) {
				h.config = []Job{pumpJob("10 6 * * *")}
				h.config[0].Args = []byte(`{"seconds":600}`)
				h.boot()
				h.pass(15 * time.Minute)
				end(h)
				h.boot()
				h.boot()
				h.pass(time.Hour)
				h.wantRuns("06:10:00")
				if got := h.deliveries(); len(got) != 1 {
					h.Fatalf("delivered %+v", got)
				}
				wantError(t, h.deliveries()[0].Error, interrupted, "stopped during this run", "not been repeated")
			})
		})
	}
}

func TestJobKeepsItsMakerAndIsJudgedAfresh(t *testing.T) {
	onHost(t, func(h *host) {
		h.allowed = []string{"write", "model"}
		h.boot()
		h.must(tools.Principal{Origin: tools.MQTT, Key: "ops", Model: true}, "cron_add", `{"schedule":"@every 1h","prompt":"hi","deliver":"mqtt"}`)
		for _, allowed := range [][]string{{"model"}, nil, {"model"}} {
			h.allowed = allowed
			h.boot()
			h.pass(time.Hour)
		}
		got := h.deliveries()
		if len(got) != 3 {
			h.Fatalf("delivered %+v", got)
		}
		wantError(t, got[1].Error, tools.Denied, "not allowed for mqtt", `allow = ["model"]`)
		wantParts(t, got[2].payload, `"by":{"origin":"mqtt","key":"ops","model":true}`)
		wantParts(t, h.log.String(), "could not run", "job failed", "job works again")
	})
}

func TestRepliesWaitForTheChannelInOrder(t *testing.T) {
	for name, test := range map[string]struct{ size, waiting, dropped int }{
		"all of them":                 {0, 30, 0},
		"the newest, within the room": {8000, 8, 22},
	} {
		t.Run(name, func(t *testing.T) {
			onHost(t, func(h *host) {
				h.config, h.offline = []Job{pumpJob("@every 1m")}, true
				h.config[0].Args = fmt.Appendf(nil, `{"label":%q}`, strings.Repeat("x", test.size))
				h.boot()
				h.pass(30*time.Minute + 30*time.Second)
				job := h.jobs(cli())[0]
				wantError(t, job.LastDelivery.Error, tools.Failed, "the broker is down", "")
				if !job.LastRun.OK || job.Undelivered != test.waiting || job.Dropped != test.dropped {
					t.Errorf("got %d waiting and %d dropped", job.Undelivered, job.Dropped)
				}
				h.locked(func() { h.offline = false })
				h.pass(2 * time.Minute)
				got := h.deliveries()
				for i, message := range got {
					if want := 32 - len(got) + 1 + i; message.Time.Minute() != want {
						t.Errorf("delivery %d is from %v, want minute %d", i, message.Time, want)
					}
				}
				if job = h.jobs(cli())[0]; len(got)+job.Dropped != 32 || len(got) < test.waiting || job.Undelivered != 0 {
					t.Errorf("%d arrived, %d wait and %d were dropped", len(got), job.Undelivered, job.Dropped)
				}
				if count := strings.Count(h.log.String(), "delivery failed"); count != 1 {
					t.Errorf("the outage was logged %d times", count)
				}
			})
		})
	}
}

func TestFrequentJobSparesTheDisk(t *testing.T) {
	onHost(t, func(h *host) {
		h.config = []Job{pumpJob("@every 10s")}
		commits := func() (id int) {
			check(t, h.options.Store.View(func(tx *bolt.Tx) error { id = tx.ID(); return nil }))
			return id
		}
		h.boot()
		before := commits()
		h.pass(time.Hour)
		if runs, saves := len(h.deliveries()), commits()-before; runs != 360 || saves < 5 || saves > 18 {
			t.Errorf("%d runs took %d commits", runs, saves)
		}
	})
}

func TestJobsGoOnWhenTheStoreFails(t *testing.T) {
	onHost(t, func(h *host) {
		h.config = []Job{pumpJob("@every 1h")}
		h.boot()
		check(t, h.options.Store.Close())
		wantError(t, h.call(cli(), "cron_add", `{"schedule":"@every 7m","tool":"pump"}`).Error, tools.Unavailable, "the jobs are unchanged", "disk")
		h.pass(2 * time.Hour)
		h.wantRuns("07:00:00 08:00:00")
		wantParts(t, h.log.String(), "was not saved")
	})
}

func TestDamagedJobStopsNoOther(t *testing.T) {
	onHost(t, func(h *host) {
		h.open()
		h.must(cli(), "cron_add", `{"name":"good","schedule":"@every 1h","tool":"pump"}`)
		check(t, h.options.Store.Update(func(tx *bolt.Tx) error { return store.Put(tx, addedBucket, []byte("bad"), 7) }))
		h.boot()
		h.pass(time.Hour)
		h.wantRuns("07:00:00")
		wantParts(t, h.log.String(), "cannot be read", "job=bad")
	})
}

func TestConfigJobHidesAnAddedOneAndIsNotCopiedToTheStore(t *testing.T) {
	onHost(t, func(h *host) {
		h.open()
		h.must(cli(), "cron_add", `{"name":"water","schedule":"0 9 * * *","timezone":"UTC","tool":"pump"}`)
		h.config = []Job{{Name: "water", Schedule: "@every 1h", Tool: "pump", Args: []byte(`{"label":"secret"}`)}}
		h.boot()
		if disk, err := os.ReadFile(h.path); err != nil || bytes.Contains(disk, []byte("secret")) {
			t.Errorf("the store holds the job's arguments, or %v", err)
		}
		h.pass(time.Hour)
		h.config = nil
		h.boot()
		h.pass(3 * time.Hour)
		h.wantRuns("07:00:00 09:00:00")
	})
}

func TestFaultyConfigStopsTheStart(t *testing.T) {
	for want, config := range map[string][]Job{
		`two jobs named "water"`:                         {pumpJob("@daily"), pumpJob("@hourly")},
		`[[cron]] in the config: the schedule "someday"`: {pumpJob("someday")},
	} {
		onHost(t, func(h *host) {
			h.config = config
			wantError(t, tools.AsError(h.open().Run(h.Context())), tools.InvalidArgs, want, "")
		})
	}
}
