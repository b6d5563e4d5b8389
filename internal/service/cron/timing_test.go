package cron

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/tools"
)

const unset = "1970-01-01T00:00:00Z"

// play follows a row of lengths of time that pass, readings that the clock is set
// to, steps such as +24h and -24h, and words.
func (h *host) play(script string) {
	var backup []byte
	words := map[string]func(){
		"boot": h.boot, "stop": func() { h.stop() }, "cut": h.cutPower,
		"unsettled": func() { h.locked(func() { h.unsettled = true }) },
		"ntp":       func() { h.locked(func() { h.unsettled, h.synced = false, true }) },
		"pause":     func() { h.must(cli(), "cron_update", `{"name":"water","enabled":false}`) },
		"resume":    func() { h.must(cli(), "cron_update", `{"name":"water","enabled":true}`) },
		"backup": func() {
			var err error
			backup, err = os.ReadFile(h.path)
			check(h, err)
		},
		"restore": func() { h.restore(backup) },
	}
	for step := range strings.FieldsSeq(script) {
		switch length, err := time.ParseDuration(step); {
		case words[step] != nil:
			words[step]()
		case err != nil:
			h.setClock(step)
		case step[0] == '+' || step[0] == '-':
			h.locked(func() { h.offset += length })
		default:
			h.pass(length)
		}
	}
}

func (h *host) restore(backup []byte) {
	h.stop()
	check(h, os.WriteFile(h.path, backup, 0o600))
	db, err := store.Open(h.path)
	check(h, err)
	epoch := db.Epoch() + 1
	check(h, db.Update(func(tx *bolt.Tx) error { return store.Put(tx, "meta", []byte("epoch"), epoch) }))
	check(h, db.Close())
}

// wantCodes takes how each delivered run ended.
func (h *host) wantCodes(want string) {
	h.Helper()
	var codes []string
	for _, message := range h.deliveries() {
		if message.OK {
			codes = append(codes, "ok")
		} else {
			codes = append(codes, string(message.Error.Code))
		}
	}
	if got := strings.Join(codes, " "); got != want {
		h.Errorf("delivered [%s], want [%s]", got, want)
	}
}

type story struct{ name, schedule, script, runs, codes string }

func playStories(t *testing.T, missed string, stories []story) {
	for _, test := range stories {
		t.Run(test.name, func(t *testing.T) {
			onHost(t, func(h *host) {
				h.config = []Job{pumpJob(test.schedule)}
				h.config[0].Missed = missed
				h.play(test.script)
				if h.wantRuns(test.runs); test.codes != "" {
					h.wantCodes(test.codes)
				}
			})
		})
	}
}

func TestWhenAJobRuns(t *testing.T) {
	playStories(t, "", []story{
		{"an interval", "@every 90s", "boot 5m", "06:01:30 06:03:00 06:04:30", ""},
		{"seconds", "15,45 1 * * * *", "boot 5m", "06:01:15 06:01:45", ""},
		{"once", "@at 2027-06-01T06:10:00Z", "boot 1h cut boot 1h", "06:10:00", ""},
		{"restarts do not put an interval off", "@every 1h", "boot 25m cut boot 25m cut boot 25m", "07:00:00", ""},
		{"nor a delay", "in 1h", "boot 25m cut boot 25m cut boot 3h", "07:00:00", ""},
		{"a restart does not repeat a run", "30 6 * * *", "boot 30m cut boot 1h", "06:30:00", ""},
		{"nor a frequent one", "*/2 * * * *", "boot 3m cut boot 2m cut boot 30s", "06:02:00 06:04:00", ""},
		{"missed times are made up once", "0 * * * *", "boot stop 200m boot 1h", "09:20:00 10:00:00", ""},
		{"missed intervals are made up once", "@every 1h", "boot stop 200m boot 1h", "09:20:00 10:20:00", ""},
		{"a missed single time is made up", "@at 2027-06-01T06:10:00Z", "boot stop 2h boot 1h", "08:00:00", ""},
		{"a paused job misses nothing", "0 * * * *", "boot pause 2h cut boot 30m resume 1h", "09:00:00", ""},
		{"a paused one-shot is not lost", "@at 2027-06-01T06:10:00Z", "boot pause 2h resume 1h", "08:00:00", ""},
	})
}

func TestMissedRunsCanBeSkipped(t *testing.T) {
	playStories(t, "skip", []story{
		{"times", "0 * * * *", "boot stop 200m boot 1h", "10:00:00", "expired ok"},
		{"but not the one that has just come", "0 * * * *", "boot stop 182m boot 30m", "09:02:00", "ok"},
		{"intervals", "@every 1h", "boot stop 200m boot 1h", "10:20:00", "expired ok"},
		{"a single time, which is reported", "@at 2027-06-01T06:10:00Z", "boot stop 2h boot 1h cut boot", "", "expired"},
		{"a reboot misses nothing", "10 6 * * *", "boot 9m cut 3m boot 1h", "06:12:00", "ok"},
	})
}

func TestWrongClockLosesNoOneShotAndRunsNoneEarly(t *testing.T) {
	const noon = "@at 2027-06-01T12:00:00Z"
	playStories(t, "", []story{
		{"1970 at boot", noon, "boot cut " + unset + " boot 30h 2027-06-02T12:00:00Z 1h", "12:01:00", ""},
		{"a clock that NTP then sets back", noon, "unsettled +24h boot 2m -24h ntp 7h", "12:00:00", ""},
		{"a stale clock that NTP sets at last", noon, "-72h boot 1h +72h ntp 6h", "12:00:00", ""},
		{"a day forward and back", noon, "ntp boot 1h +24h 50m -24h 48h", "12:00:00", ""},
		{"a day forward for good", noon, "boot +24h 48h", "07:01:00", ""},
		{"a day back for good", "@at 2027-06-01T06:30:00Z", "boot -24h 23h 2h", "06:30:00", ""},
		{"a delay with no clock", "in 30m", unset + " boot 2h", "00:30:00", ""},
		{"a delay while the clock gets set", "in 30m", unset + " boot 10m " + morning + " 5m cut boot 2h", "06:20:00", ""},
		{"a delay through steps", "in 3h", "boot 10m +24h 2h -24h 2h", "09:00:00", ""},
	})
}

func TestWrongClockCausesNoBurstAndNoStall(t *testing.T) {
	playStories(t, "", []story{
		{"a day forward and back", "30 6 * * *", "boot 10m +24h 10m -24h 47h", "06:30:00 06:30:00", ""},
		{"the same, across the job's time", "30 6 * * *", "boot 10m +24h 40m -24h 47h", "06:30:00 06:30:00", ""},
		{"the same, for hours", "0 12 * * *", "boot +24h 3h -24h 30h", "07:01:00 12:00:00 12:00:00", ""},
		{"a day back and forward", "30 6 * * *", "boot 40m -24h 20m +24h 24h", "06:30:00 06:30:00", ""},
		{"a day forward for good", "30 6 * * *", "boot +24h 25h", "06:30:00 06:30:00", ""},
		{"a step forward is made up once", "0 8,9,10 * * *", "boot +4h30m 12h", "11:31:00", ""},
		{"NTP's first answer is believed at once", "0 12 * * *", "boot 2027-06-01T11:50:00Z ntp 1h", "12:00:00", ""},
		{"a step back repeats no time of day", "30 6 * * *", "boot 40m -2h 5h", "06:30:00", ""},
		{"nor does a slow clock at boot", "30 6 * * *", "boot 40m cut 2027-06-01T06:17:00Z boot 2h", "06:30:00", ""},
		{"a step back stalls no rhythm", "*/30 * * * *", "boot 10m -3h 2h", "03:30:00 04:00:00 04:30:00 05:00:00", ""},
		{"a clock that was years ahead", "30 6 * * *", "2037-06-01T06:00:00Z boot 1h " + morning + " ntp 1h", "06:30:00 06:30:00", ""},
		{"an interval ignores steps", "@every 1h", "boot 30m 2027-06-01T02:00:00Z 1h 2027-06-01T20:00:00Z 45m", "02:30:00 20:30:00", ""},
		{"a calendar waits for the clock", "*/30 * * * *", unset + " boot 2h 2027-06-01T06:10:00Z 30m", "06:30:00", ""},
		{"what was due meanwhile is made up", "5 6 * * *", "boot cut " + unset + " boot 1h 2027-06-01T08:00:00Z 1h", "08:01:00", ""},
		{"an interval needs no clock", "@every 1h", unset + " boot 2h", "01:00:00 02:00:00", ""},
	})
}

func TestRestoredStateRepeatsNoRun(t *testing.T) {
	playStories(t, "", []story{
		{"a single time", "@at 2027-06-01T06:10:00Z", "boot backup 1h restore boot 1h cut boot", "06:10:00", "ok interrupted"},
		{"a delay", "in 10m", "boot backup 1h restore " + unset + " boot 1h 2027-06-01T08:00:00Z 1h", "06:10:00", "ok interrupted"},
		{"a daily job, which goes on", "30 6 * * *", "boot backup 1h restore boot 24h", "06:30:00 06:30:00", "ok interrupted ok"},
		{"a time still to come runs", "@at 2027-06-01T09:00:00Z", "boot backup 1h restore boot 1h cut 2h boot", "10:00:00", "ok"},
		{"the config alone", "@at 2027-06-01T06:10:00Z", "boot 1h restore boot 1h", "06:10:00", "ok interrupted"},
	})
}

func TestDelayGivenWithNoClock(t *testing.T) {
	onHost(t, func(h *host) {
		h.play(unset + " boot")
		h.must(cli(), "cron_add", `{"name":"tea","schedule":"in 30m","tool":"pump"}`)
		h.play("10m " + morning + " 2h cut boot 1h")
		h.wantRuns("06:20:00")
	})
}

func TestIdleSchedulerSleepsAndWritesNothing(t *testing.T) {
	for schedule, most := range map[string]int{"": 0, "@yearly": 28} {
		onHost(t, func(h *host) {
			var stepped func()
			h.steps = func(ctx context.Context, notify func()) error {
				h.locked(func() { stepped = notify })
				<-ctx.Done()
				return ctx.Err()
			}
			if schedule != "" {
				h.config = []Job{pumpJob(schedule)}
			}
			h.boot()
			commits := h.commits()
			h.locked(func() { h.readings = 0 })
			if h.pass(7 * 24 * time.Hour); h.readings > most || h.commits() != commits {
				t.Errorf("%q: a week took %d wake-ups and %d commits", schedule, h.readings, h.commits()-commits)
			}
			h.play("2027-12-31T23:59:00Z ntp")
			stepped()
			if h.pass(time.Minute); schedule != "" {
				h.wantRuns("00:00:00")
			}
		})
	}
}

func TestClockIsPolledWhereStepsCannotBeWatched(t *testing.T) {
	onHost(t, func(h *host) {
		h.steps = func(context.Context, func()) error { return errors.ErrUnsupported }
		h.config = []Job{pumpJob("0 12 * * *")}
		h.play("boot 2027-06-01T11:50:00Z ntp 1h")
		h.wantRuns("12:00:00")
	})
}

func TestHostClockLetsSimulatedTimePass(t *testing.T) {
	onHost(t, func(h *host) {
		h.steps, h.config = HostClock().Steps, []Job{pumpJob("0 12 * * *")}
		h.play("boot 7h")
		h.wantRuns("12:00:00")
	})
}

func TestHostClockWatchesUntilStopped(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	calls := 0
	err := HostClock().Steps(ctx, func() {
		calls++
		time.AfterFunc(20*time.Millisecond, cancel)
	})
	if errors.Is(err, errors.ErrUnsupported) {
		t.Skip(err)
	}
	if tools.AsError(err).Code != tools.Cancelled || calls != 1 {
		t.Errorf("got %v after %d calls", err, calls)
	}
}
