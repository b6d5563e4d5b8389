package homeassistant

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/tools"
)

func TestLiveValuesAreThinnedAndNeverStored(t *testing.T) {
	inWorld(t, func(w *world) {
		w.jobs = []string{"soil"}
		w.start(true)
		for i := range 6001 { // ten a second, for ten minutes
			w.set(func() { w.panel.Values[0].Value = float64(i) })
			w.bridge.PanelChanged()
			w.bridge.JobRan("soil", tools.Reply{OK: true, Result: fmt.Appendf(nil, `{"value":%d}`, i)})
			pass(100 * time.Millisecond)
		}
		pass(30 * time.Second)
		for _, object := range []string{"value-uno-air", "job-soil"} {
			if w.wantState(object, `"state":6000`); len(w.states(object)) > 25 {
				t.Errorf("%s was sent %d times", object, len(w.states(object)))
			}
		}
		w.start(true)
		if w.stop(); w.commits != 1 {
			t.Errorf("%d commits, want the one list of entities", w.commits)
		}
		for topic := range w.retained {
			if !strings.HasSuffix(topic, "/config") {
				t.Errorf("%s is retained", topic)
			}
		}
	})
}

func TestAvailabilityIsNotThinned(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start(true)
		pass(time.Minute)
		for _, fresh := range []bool{false, true, false} {
			w.set(func() { w.panel.Values[0].Fresh, w.panel.Leased = fresh, !fresh })
			w.bridge.PanelChanged()
			pass(breath)
			w.wantState("value-uno-air", fmt.Sprint(`"available":`, fresh))
			w.wantState("pin-uno-pump", fmt.Sprint(`"available":`, fresh))
		}
	})
}

func TestAQuietDeviceSaysLittleAndAnOfflineOneRests(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start(true)
		pass(time.Hour + time.Minute)
		if sent, polls := len(w.states("pin-uno-pump")), get(w, func() int { return w.polls }); sent != 4+4 || polls != 1+122 {
			t.Errorf("%d messages and %d polls in an hour", sent, polls)
		}
		w.set(func() { w.offline, w.polls = true, 0 })
		pass(72 * time.Hour)
		w.set(func() { clear(w.retained) })
		w.connect()
		if polls := get(w, func() int { return w.polls }); polls != 1 || w.config("switch", "pin-uno-pump") == "" {
			t.Errorf("after three days, %d polls, and the broker has %v", polls, w.retained)
		}
		w.set(func() { w.pollError, w.polls = errors.New("silent"), 0 })
		pass(time.Hour)
		if polls := get(w, func() int { return w.polls }); polls > 70 {
			t.Errorf("a silent board was polled %d times in an hour", polls)
		}
	})
}

func TestWhatLeavesTheConfigLeavesHomeAssistant(t *testing.T) {
	inWorld(t, func(w *world) {
		w.jobs, w.full = []string{"a", "b"}, true
		w.start(true)
		if w.config("sensor", "job-b") == "" {
			t.Error("a full disk kept a job from being shown")
		}
		w.set(func() { w.jobs, w.full = []string{"a"}, false })
		w.bridge.JobsChanged()
		pass(time.Second)
		w.stop()
		w.panel.Pins[0].Drivable = false
		w.start(true)
		if w.config("sensor", "job-b")+w.config("switch", "pin-uno-pump") != "" || w.config("binary_sensor", "pin-uno-pump") == "" {
			t.Errorf("the broker has %v", w.retained)
		}
		w.set(func() { w.offline = true })
		w.start(false)
		pass(time.Hour)
		w.connect()
		if w.stop(); len(w.retained)+len(w.shelf)+len(w.listeners) > 0 {
			t.Errorf("switched off, it left %v and %s", w.retained, w.shelf)
		}
	})
}

func TestAValueKeepsItsPrintedUnitAcrossARestart(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start(true)
		w.set(func() { w.panel.Values[0].Unit = "" })
		w.bridge.PanelChanged()
		pass(time.Second)
		w.stop()
		w.panel.Values[0] = Value{Name: "air"}
		w.start(true)
		if config := w.config("sensor", "value-uno-air"); !strings.Contains(config, `"unit_of_measurement":"°C","device_class":"temperature"`) {
			t.Errorf("it is described as %s", config)
		}
	})
}

func TestIdentifiersNeverCollideOrChange(t *testing.T) {
	if id := identifier("job", "a_b-c.d:e"); id != "job-a__b_2dc_2ed_3ae" {
		t.Errorf("got %s", id)
	}
	random, seen, allowed := rand.New(rand.NewPCG(3, 4)), map[string][]string{}, regexp.MustCompile(`^[\w-]+$`)
	for range 20000 {
		parts := make([]string, 1+random.IntN(3))
		for i := range parts {
			for range 1 + random.IntN(3) {
				parts[i] += string("_-2d.{/"[random.IntN(7)])
			}
		}
		id := identifier(parts...)
		if other, met := seen[id]; met && !slices.Equal(other, parts) || !allowed.MatchString(id) {
			t.Fatalf("%q and %q gave %s", parts, other, id)
		}
		seen[id] = parts
	}
}

func TestAJobsStateIsTheHeartOfItsResult(t *testing.T) {
	for result, want := range map[string]any{
		`{"value":0,"text":"x"}`: 0.0, `{"stdout":"a\r\nb\n"}`: "a b", `{"value":null,"stdout":""}`: "ok", `[]`: "ok",
		`{"text":"` + strings.Repeat("é", 256) + `"}`: strings.Repeat("é", 254) + "…",
	} {
		if got := headline([]byte(result)); got != want {
			t.Errorf("%s gave %v, want %v", result, got, want)
		}
	}
}

func TestAPisHealthIsShownAndWhatAHostCannotTellIsNot(t *testing.T) {
	var h health
	show := func(status string) (shown string) {
		h.hostStatus = hostStatus{}
		if err := json.Unmarshal([]byte(status), &h.hostStatus); err != nil {
			t.Fatal(err)
		}
		for _, e := range h.entities(device{})[1:] {
			shown += fmt.Sprintf("%s=%v ", strings.TrimPrefix(e.object, "host-"), e.state.State)
		}
		return shown
	}
	for _, step := range [][2]string{
		{`{"uptime_seconds":5400}`, "uptime=1.5 "},
		{`{"celsius":48.3,"throttling":{"now":[],"since_boot":["under_voltage"]}}`, "temperature=48.3 uptime=<nil> undervoltage=ON throttled=OFF "},
	} {
		if got := show(step[0]); got != step[1] {
			t.Errorf("%s gave %q, want %q", step[0], got, step[1])
		}
	}
}
