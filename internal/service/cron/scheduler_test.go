package cron

import (
	"bytes"
	"fmt"
	"os"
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
			config:    []Job{{Name: "soil", Schedule: "@every 5m", Tool: "pump", Args: []byte(exact), Deliver: &Delivery{Channel: "mqtt", Recipient: "bed"}}},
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
		h.pass(160 * time.Second)
		h.wantRuns("06:01:00 06:04:00 06:07:00")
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
				wantError(t, h.deliveries()[0].Error, tools.Interrupted, "stopped during this run", "not been repeated")
			})
		})
	}
}

func TestJobKeepsItsMakerAndIsJudgedAfresh(t *testing.T) {
	onHost(t, func(h *host) {
		h.allowed = []string{"write", "model"}
		h.boot()
		h.must(tools.Principal{Origin: tools.MQTT, Key: "ops", Model: true}, "cron_add", `{"schedule":"@every 1h","prompt":"hi","deliver":"mqtt"}`)
		for _, allowed := range [][]string{{"write", "model"}, {"write"}, {"write", "model"}} {
			h.allowed = allowed
			h.boot()
			h.pass(time.Hour)
		}
		got := h.deliveries()
		if len(got) != 3 {
			h.Fatalf("delivered %+v", got)
		}
		wantError(t, got[1].Error, tools.Denied, "not allowed for mqtt", `"model"`)
		wantParts(t, got[2].payload, `"by":{"origin":"mqtt","key":"ops","model":true}`)
		wantParts(t, h.log.String(), "could not run", "job failed", "job works again")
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
