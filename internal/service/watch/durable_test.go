package watch

import (
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestAPowerCutRepeatsNoEpisode(t *testing.T) {
	withRig(t, func(r *rig) {
		r.setSoil("1")
		r.want(minute, "> w fired: soil gave 1")
		r.cutPower(0)
		r.want(hour, "")
		r.setSoil("500")
		r.want(minute, "> fine")
		r.setSoil("2")
		r.cutPower(0)
		r.want(minute, "> w fired: soil gave 2")
	}, polled+`"below": 300, "message": "w fired: soil gave {{value}}", "on_clear": {"message": "fine"}, `+tell)
}

func TestAChangeDuringARestartIsSeen(t *testing.T) {
	withRig(t, func(r *rig) {
		r.restart()
		r.want(minute, "")
		r.setSoil("7")
		r.restart()
		r.want(minute, "pump")
		r.cutPower(0)
		r.want(minute, "")
	}, polled+`"changed": true, "tool": "pump"`)
}

// To a watch, a clock that steps forward is the same as a long time switched off.
func TestACooldownOutlastsRestartsWhateverTheClockSays(t *testing.T) {
	withRig(t, func(r *rig) {
		r.setSoil("1")
		r.want(70*second, "pump")
		r.cutPower(48 * hour)
		r.want(15*minute, "")
		r.restart()
		r.want(15*minute-second, "")
		r.want(second, "pump")
	}, dry)
}

func TestDailyPowerCutsLetALongCooldownEnd(t *testing.T) {
	withRig(t, func(r *rig) {
		r.setSoil("1")
		r.want(10*minute, "pump")
		for range 2 {
			r.want(20*hour, "")
			r.cutPower(0)
		}
		r.want(13*hour, "pump")
	}, `"poll": {"tool": "soil", "every": "10m"}, "below": 300, "cooldown": "48h", "tool": "pump"`)
}

func TestAnActionThatIsCutOffIsReportedAndNotRepeated(t *testing.T) {
	for _, end := range []func(*rig){(*rig).restart, func(r *rig) { r.cutPower(0) }} {
		withRig(t, func(r *rig) {
			r.setSoil("1")
			r.want(2*minute, "pump")
			end(r)
			r.has(r.take(29*minute), "> w fired, but", "edgeclaw stopped while it ran")
			r.has(r.call(cli(), "watch_list", ""), `"fired":1`, `"code":"interrupted"`)
			r.cutPower(0)
			r.want(0, "")
		}, dry+`, "args": {"seconds": 600}, `+tell)
	}
}

func TestARestoredStateStartsAWholeCooldown(t *testing.T) {
	withRig(t, func(r *rig) {
		r.setSoil("1")
		r.want(25*minute, "pump")
		r.stop()
		r.epoch++
		r.start()
		r.want(29*minute, "")
		r.want(minute, "pump")
	}, dry)
}

func TestAFullDiskPutsTheActionOffUntilItCanBeSaved(t *testing.T) {
	withRig(t, func(r *rig) {
		r.full.Store(true)
		r.setSoil("1")
		r.want(hour, "> w fired, but pump failed: pump did not start: the disk is full")
		r.has(r.call(cli(), "watch_add", `"name": "x", "event": "x", "tool": "pump"`), "unchanged")
		r.full.Store(false)
		r.want(minute, "pump; > w fired: soil gave 1")
		r.has(r.call(cli(), "watch_list", ""), `"fired":1`)
	}, dry+", "+tell)
}

func TestAFullDiskOnlyDelaysOnClear(t *testing.T) {
	withRig(t, func(r *rig) {
		r.say("1")
		r.full.Store(true)
		r.say("0")
		r.want(hour, "pump")
		r.full.Store(false)
		r.want(hour, "pump off")
	}, `"gpio": "4", "equals": 1, "tool": "pump", "on_clear": {"tool": "pump", "args": {"label": "off"}}`)
}

func TestANewThresholdStillClearsWhatTheOldOneFired(t *testing.T) {
	const heater = polled + `"tool": "pump", "on_clear": {"tool": "pump", "args": {"label": "off"}}, "below": `
	withRig(t, func(r *rig) {
		r.want(minute, "pump")
		testenv.Must(t, r.service.Configure(specs(t, heater+"400")))
		r.want(minute, "pump off")
	}, heater+"600")
}

func TestPollingEverySecondDoesNotSyncEverySecond(t *testing.T) {
	const everySecond = `"poll": {"tool": "soil", "every": "1s"}, `
	withRig(t, func(r *rig) {
		before := r.db.Commits()
		r.want(hour, "")
		r.restart()
		if commits := r.db.Commits(); commits > before {
			t.Errorf("a quiet watch made %d commits", commits-before)
		}
	}, everySecond+`"below": 300, "tool": "pump"`)
	withRig(t, func(r *rig) {
		before := r.db.Commits()
		sent := strings.Count(r.take(hour), ">")
		if commits := r.db.Commits() - before; sent < 3600 || commits > 20 {
			t.Errorf("%d messages took %d commits", sent, commits)
		}
	}, everySecond+tell)
}

func TestAQuestionIsAskedOnceAndWithdrawnWhenItsReasonGoes(t *testing.T) {
	withRig(t, func(r *rig) {
		r.setPolicy(tools.Config, tools.Rules{Ask: []string{"actuate"}})
		r.setSoil("1")
		r.want(hour, "")
		r.restart()
		r.want(hour, "")
		if len(r.asked) != 2 || r.asked[0] != r.asked[1] {
			t.Errorf("it asked as %q", r.asked)
		}
		r.setSoil("500")
		r.want(minute, "")
		r.has(r.call(cli(), "watch_list", ""), `"state":"watching"`, `"fired":0`)
		r.setSoil("1")
		r.want(2*minute, "")
		r.answers <- true
		r.want(0, "pump")
		if len(r.asked) != 3 || r.asked[2] == r.asked[0] {
			t.Errorf("it asked as %q", r.asked)
		}
	}, dry+`, "on_clear": {"tool": "shout"}`)
}

func TestAReloadDisturbsOnlyWhatChanged(t *testing.T) {
	const other = `"name": "other", ` + polled + `"below": 300, "cooldown": "1h", "tool": "pump", "args": {"seconds": 100, "label": `
	withRig(t, func(r *rig) {
		r.setSoil("1")
		r.want(45*second, "pump old")
		testenv.Must(t, r.service.Configure(specs(t, dry, other+`"new"}`)))
		r.want(25*second, "pump") // its hold went on
		r.setSoil("2")
		r.want(hour, "pump; pump")
		r.want(minute, "pump new") // the old action finished, and its cool-down counted
		testenv.Must(t, r.service.Configure(nil))
		r.want(3*hour, "")
		testenv.Must(t, r.db.View(func(tx *bolt.Tx) error {
			if left := keys(tx, stateBucket); len(left) > 0 {
				t.Errorf("state is left for %q", left)
			}
			return nil
		}))
	}, dry, other+`"old"}`)
}

func TestAWatchAddedAgainWaitsForItsLastAction(t *testing.T) {
	const add = `"name": "w", "topic": "t", "tool": "pump", "args": {"seconds": 100}`
	withRig(t, func(r *rig) {
		r.has(r.call(cli(), "watch_add", add), "ok ")
		r.say("go")
		r.has(r.call(cli(), "watch_remove", `"name": "w"`), "ok ")
		r.has(r.call(cli(), "watch_add", add), "ok ")
		r.say("go")
		r.want(98*second, "pump")
		r.want(second, "pump")
	})
}
