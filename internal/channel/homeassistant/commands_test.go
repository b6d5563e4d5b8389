package homeassistant

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/tools"
)

func TestASwitchsCommandsRunInOrder(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start(true)
		w.send("ON", "off", "\ufeffOn\r\n", `{"action":"OFF"}`, "ON")
		w.wantRan("10101")
		w.wantState("pin-uno-pump", `"ON"`)
		w.wantState("outcome-uno", `"pump on: done"`)
	})
}

func TestASwitchIsOffAtItsSafeLevel(t *testing.T) {
	inWorld(t, func(w *world) {
		w.panel.Pins[0].SafeHigh = true
		w.start(true)
		w.send("OFF")
		w.wantRan("1")
		w.wantState("pin-uno-pump", `"OFF"`)
	})
}

func TestARefusedSwitchStaysPutAndNamesTheConfigLine(t *testing.T) {
	inWorld(t, func(w *world) {
		w.policy = tools.Policy{}
		w.start(true)
		w.send("ON")
		w.wantRan("")
		w.wantState("pin-uno-pump", `"OFF"`)
		w.wantState("outcome-uno", `"state":"pump on: gpio_write needs`, "under [policy.mqtt] in config.toml", `"code":"denied"`)
	})
}

func TestABadOrStaleCommandNeverRuns(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start(true)
		stamped := func(age time.Duration) string {
			return fmt.Sprintf(`{"action":"ON","sent":%d}`, time.Now().Add(-age).Unix())
		}
		for payload, why := range map[string]string{
			"PRESS": "send off or on", `{"action":`: "is not a command", strings.Repeat("x", 257): "the limit is 256", stamped(time.Hour): "was sent 1h0m",
		} {
			w.send(payload)
			w.wantState("outcome-uno", why)
		}
		w.turn <- struct{}{} // as in a flash
		w.send("ON", "OFF")
		pass(freshFor)
		<-w.turn
		pass(time.Second)
		w.wantState("outcome-uno", "uno was busy for 1m0s")
		w.wantRan("")

		w.bridge.options.ClockSettled = func() bool { return false }
		w.send(stamped(time.Hour))
		w.wantRan("1")
	})
}

func TestAnOnThatOnlyJustRanIsFollowedByItsOff(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start(true)
		w.turn <- struct{}{}
		w.send("ON", "OFF")
		pass(freshFor - 2050*time.Millisecond)
		<-w.turn
		pass(time.Second)
		w.wantRan("10")
	})
}

func TestAFloodOfCommandsEndsWithTheLast(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start(true)
		w.send(append(slices.Repeat([]string{"ON"}, 100), "OFF")...)
		w.wantRan(strings.Repeat("1", maxWaiting) + "0")
	})
}

func TestACommandThatWaitsForApprovalGivesWayToALaterOne(t *testing.T) {
	inWorld(t, func(w *world) {
		w.policy.Origins[tools.MQTT] = tools.Rules{Ask: []string{"actuate"}}
		w.start(true)
		w.send("ON", "ON")
		w.wantState("outcome-uno", "pump on: waiting for approval")
		pass(30 * time.Minute)
		w.answers <- true
		w.send()
		w.wantRan("1")

		w.send("ON", "OFF")
		w.answers <- true
		w.send()
		w.send("ON")
		w.stop()
		w.wantRan("10")
		if want := []string{"shutdown=false", "shutdown=false"}; !slices.Equal(w.stopped, want) {
			t.Errorf("the approvals ended with %v, want two cancels", w.stopped)
		}
	})
}

func TestACommandIsASwitchOnlyWithBothOnAndOff(t *testing.T) {
	for actions, want := range map[string]string{"ON off": "vent", "on": "vent on", "half off on": "vent half,vent", "open shut": "vent open,vent shut"} {
		var got []string
		for _, control := range (Command{Name: "vent", Actions: strings.Fields(actions)}).controls("uno") {
			got = append(got, control.name)
		}
		if strings.Join(got, ",") != want {
			t.Errorf("%s gave %q, want %s", actions, got, want)
		}
	}
}

func TestAStampedCommandIsReadAsItWasWritten(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		word, stamp := []string{"ON", "OFF", "PRESS"}[random.IntN(3)], random.Uint32()
		payload := strings.NewReplacer("{{ value }}", word, "{{ now().timestamp() | int }}", fmt.Sprint(stamp)).Replace(commandTemplate)
		if action, sent, err := parseCommand([]byte(payload)); err != nil || action != strings.ToLower(word) || sent.Unix() != int64(stamp) {
			t.Fatalf("%s gave %q, %v, %v", payload, action, sent, err)
		}
	}
}

func FuzzParseCommand(f *testing.F) {
	f.Add([]byte("ON"))
	f.Add([]byte(`{"action":"OFF","sent":1767225600}`))
	f.Fuzz(func(t *testing.T, payload []byte) {
		if action, _, err := parseCommand(payload); err != nil && (action != "" || tools.AsError(err).Hint == "") {
			t.Errorf("%q gave %q and %v", payload, action, err)
		}
	})
}
