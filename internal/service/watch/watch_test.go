package watch

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/service/outbox"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	polled = `"poll": {"tool": "soil", "every": "10s"}, `
	tell   = `"deliver": {"channel": "mqtt"}`
	dry    = polled + `"below": 300, "hold": "1m", "cooldown": "30m", "tool": "pump"`
	second = time.Second
	minute = time.Minute
	hour   = time.Hour
)

func TestConditions(t *testing.T) {
	for _, test := range []struct{ keys, said, want string }{
		{`"above": 30`, "30 31 35 30 31", "31 clear 31"},
		{`"above": 30, "hysteresis": 2`, "29 31 29 31 28 29 31", "31 clear 31"},
		{`"below": 0, "hysteresis": 0.5`, "-1 0.4 -2 0.5", "-1 clear"},
		{`"above": 30, "below": 5`, "20 4 20 31", "4 clear 31"},
		{`"above": 5, "below": 30`, "4 20 21 31", "20 clear"},
		{`"above": 1`, "nan inf \"2\"", "2"},
		{`"equals": "Open"`, "shut OPEN open \ufeffshut\r\n", "OPEN clear"},
		{`"equals": 1`, "0 1.0 true false", "1.0 clear"},
		{`"equals": true`, "TRUE 0", "TRUE clear"},
		{`"equals": "press", "repeat": true`, "press press", "press press"},
		{`"matches": "^E\\d"`, "ok E1 E2 ok", "E1 clear"},
		{`"field": "a.b[1]", "above": 1`, `{"a":{"B":[0,2]}} {"other":1} {"a":{"b":[9,0]}}`, "2 clear"},
		{`"changed": true`, "a a b b 1 1.0", "b 1"},
		{`"changed": true`, "9007199254740992 9007199254740993", "9007199254740993"},
		{`"changed": true, "hysteresis": 1`, "20 20.6 21.2 20.5 19", "21.2 19"},
		{`"cooldown": "2500ms"`, "a b c d e", "a d"},
	} {
		keys := `"topic": "t", "message": "{{value}}", ` + tell + ", " + test.keys
		if strings.Contains(test.want, "clear") {
			keys += `, "on_clear": {"message": "clear"}`
		}
		t.Run(test.keys, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.say(strings.Split(test.said, " ")...)
				r.want(hour, "> "+strings.ReplaceAll(test.want, " ", "; > "))
			}, keys)
		})
	}
}

func TestDrySoilIsWateredAfterTheHoldAndAgainAfterTheCooldown(t *testing.T) {
	withRig(t, func(r *rig) {
		r.setSoil("299")
		r.want(55*second, "")
		r.setSoil("300")
		r.want(10*second, "")
		r.setSoil("250")
		r.want(64*second, "")
		r.has(r.call(cli(), "watch_list", ""), `"state":"holding","value":250`)
		r.want(second, "pump; > 250 got 2 litres")
		r.want(30*minute-second, "")
		r.want(second, "pump; > 250 got 2 litres")
		r.setSoil("600")
		r.want(hour, "")
	}, dry+`, "message": "{{value}} got {{result.litres}} litres", `+tell)
}

func TestWithoutRepeatAnEpisodeFiresOnce(t *testing.T) {
	withRig(t, func(r *rig) {
		r.setSoil("1")
		r.want(3*hour, "pump")
	}, dry+`, "repeat": false`)
}

func TestAFailedPollRestartsTheHold(t *testing.T) {
	withRig(t, func(r *rig) {
		r.setSoil("1")
		r.want(65*second, "")
		r.setSoil("")
		r.want(10*second, "")
		r.setSoil("1")
		r.want(60*second, "")
		r.want(5*second, "pump")
	}, dry)
}

func TestAStaleReadingIsAFailedPoll(t *testing.T) {
	withRig(t, func(r *rig) {
		r.setSoil(`1, "stale": true`)
		r.want(hour, "> w is blind: soil says that value is stale")
	}, dry+", "+tell)
}

func TestABlindWatchSaysSoOnce(t *testing.T) {
	withRig(t, func(r *rig) {
		r.setSoil("")
		r.want(25*second, "")
		r.want(hour, "> w is blind: unplugged")
		r.cutPower(0)
		r.want(hour, "")
		r.has(r.call(cli(), "watch_list", ""), `"state":"blind"`, "unplugged")
		r.setSoil("500")
		r.want(minute, "> w can see again")
		r.has(r.call(cli(), "event_list", ""), "watch_blind", "watch_recovered")
		for range 30 { // a loose cable
			r.setSoil("")
			time.Sleep(40 * second)
			r.setSoil("500")
			time.Sleep(20 * second)
		}
		if reports := strings.Count(r.take(0), "blind"); reports != 3 {
			t.Errorf("half an hour of it was reported %d times", reports)
		}
	}, dry+", "+tell)
}

func TestASensorThatDiesSayingDryKeepsNoPumpGoing(t *testing.T) {
	for source, want := range map[string]string{`"value": "soil"`: "", `"console": "(\\d+)"`: "", `"topic": "t"`: "pump"} {
		withRig(t, func(r *rig) {
			r.say("1")
			r.want(24*hour, want)
			r.say("2")
			r.want(24*hour, "pump")
		}, source+`, "below": 300, "hold": "1m", "cooldown": "30m", "tool": "pump"`)
	}
}

func TestSilenceEndsAHold(t *testing.T) {
	withRig(t, func(r *rig) {
		r.say("open")
		r.want(hour, "> w is blind: its source has given no value for 30s")
		r.say("open")
		r.want(20*second, "> w can see again")
	}, `"topic": "t", "equals": "open", "hold": "1m", "stale_after": "30s", `+tell)
}

func TestAPinNeedsNoFurtherEdge(t *testing.T) {
	withRig(t, func(r *rig) {
		r.send(Sample{Data: []byte("1"), Old: true})
		r.want(59*second, "")
		r.want(second, "pump")
		r.want(2*hour, "pump; pump")
		r.say("0")
		r.want(2*hour, "pump off")
	}, `"gpio": "17", "equals": 1, "hold": "1m", "cooldown": "1h", "tool": "pump", "on_clear": {"tool": "pump", "args": {"label": "off"}}`)
}

func TestAPinsFirstLevelIsNoEdgeAndALostPinIsAskedForAgain(t *testing.T) {
	withRig(t, func(r *rig) {
		r.send(Sample{Data: []byte("1"), Old: true})
		r.say("0")
		r.want(0, "> w fired: src gave 0")
		r.refuse = errors.New("still gone")
		r.send(Sample{Err: errors.New("gone")})
		r.want(hour, "> w is blind: gone")
		r.mu.Lock()
		r.refuse = nil
		r.mu.Unlock()
		r.want(minute, "")
		r.say("1")
		r.want(0, "> w can see again; > w fired: src gave 1")
	}, `"gpio": "17", `+tell)
}

func TestARetainedMessageCountsOnlyWhenAskedForAndNeverRepeats(t *testing.T) {
	for retained, want := range map[string]string{"false": "", "true": "pump"} {
		withRig(t, func(r *rig) {
			for range 3 {
				r.send(Sample{Data: []byte("1"), Old: true})
				time.Sleep(hour)
			}
			r.want(0, want)
		}, `"topic": "t", "equals": 1, "cooldown": "1m", "tool": "pump", "retained": `+retained)
	}
}

func TestAConsoleLineGivesItsGroup(t *testing.T) {
	withRig(t, func(r *rig) {
		r.say("boot", "tank at 81%", "noise", "tank at 85%")
		r.want(0, "> 81 from tank at 81%")
	}, `"console": "tank at (\\d+)%", "above": 80, "message": "{{value}} from {{data}}", `+tell)
}

func TestEachMatchingEventFires(t *testing.T) {
	withRig(t, func(r *rig) {
		r.events.Add("board_unplugged", object{"board": "uno"})
		r.events.Add("flash", object{"board": "uno"})
		r.events.Add("board_plugged", object{"board": "uno"})
		r.want(minute, "> board_unplugged; > board_plugged")
	}, `"event": "Board_*", "field": "board", "equals": "uno", "message": "{{source}}", `+tell)
}

func TestActionsNeverOverlapAndTheirQueueIsBounded(t *testing.T) {
	withRig(t, func(r *rig) {
		r.setPolicy(tools.MQTT, tools.Rules{Allow: []string{"actuate"}})
		r.say("a", "b", "c")
		r.want(0, "pump a")
		r.want(100*second, "pump b")
		r.want(hour, "pump c")
		r.say(strings.Fields(strings.Repeat("x ", 50))...)
		if runs := strings.Count(r.take(24*hour), "pump"); runs != maxWaiting {
			t.Errorf("it ran %d times", runs)
		}
		r.has(r.call(cli(), "watch_list", ""), `"dropped":34`)
	}, `"topic": "t", "tool": "pump", "args": {"seconds": 100, "label": "{{value}}"}`)
}

func TestAWatchCannotSpinOnItsOwnDoing(t *testing.T) {
	withRig(t, func(r *rig) {
		r.events.Add("shout", object{})
		if runs := strings.Count(r.take(hour), "shout"); runs != 20 {
			t.Errorf("its own events ran it %d times", runs)
		}
		r.want(hour, "")
	}, `"event": "*", "tool": "shout"`)
	withRig(t, func(r *rig) {
		r.onSend = func(m outbox.Message) { r.send(Sample{Data: m.Payload}) }
		r.say("hello")
		r.want(hour, "> heard")
	}, `"topic": "#", "message": "heard", `+tell)
	withRig(t, func(r *rig) { // a sender that answers each message
		r.onSend = func(outbox.Message) { r.send(Sample{Data: []byte("1")}) }
		r.say("1")
		if runs := strings.Count(r.take(hour), ">"); runs > 21 {
			t.Errorf("an echo ran it %d times", runs)
		}
		r.want(hour, "")
	}, `"topic": "t", "equals": 1, "repeat": true, `+tell)
}

func TestASlowLoopThroughItsOwnEventsEnds(t *testing.T) {
	withRig(t, func(r *rig) {
		publish := func() { r.has(r.call(cli(), "event_publish", `"event_type": "again"`), "ok ") }
		r.has(r.call(cli(), "watch_add", `"name": "w", "event": "again", "tool": "pump", "args": {"seconds": 10}`), "ok ")
		publish()
		runs := 0
		for ; runs < 100 && r.take(5*second) != ""; runs++ {
			publish() // as the action would
			time.Sleep(5 * second)
		}
		if runs != maxGenerations {
			t.Errorf("it ran %d times", runs)
		}
	})
}
