package main

import (
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/avr"
	"github.com/edgeclaw/edgeclaw/internal/testenv/mosquitto"
)

type watchReport struct{ State, Message string }

// waterTheSoil runs the manual's first example on the resident firmware.
func waterTheSoil(t *testing.T, times *strings.Replacer, hold, pump time.Duration) {
	example := string(regexp.MustCompile("(?s)```toml\n(.*?)```").FindSubmatch(testenv.Read(t, "../../docs/watches.md"))[1])
	if lines := strings.Count(example, "\n"); lines > 10 {
		t.Errorf("the example has %d lines", lines)
	}
	board, broker := avr.Start(t, avr.Uno()), mosquitto.Start(t)
	h := newHost(t, "device = 'shed'\n%s[mqtt]\nbroker = %q\n"+unoConfig+"name = 'uno'\npins = { pump = 'D7' }\n", times.Replace(example), broker.URL(), board.Port)
	h.run("peripheral", "flash", "--resident", "--backup=false")
	board.SetVoltage(0, 3000)
	told, daemon := mosquitto.ClientFor(t, broker.URL()).Subscribe("edgeclaw/shed/out/me"), h.daemon()
	awaitList := func(text string) {
		testenv.Eventually(t, text, func() bool { return strings.Contains(h.run("call", "watch_list", "--json"), text) })
	}
	awaitList(`"value":613`)
	board.SetVoltage(0, 1000)
	dried := time.Now()
	board.AwaitPin("D7", avr.High)
	if waited := time.Since(dried); waited < hold {
		t.Errorf("the pump started after %v", waited)
	}
	if ran := board.AwaitPin("D7", avr.Low); (ran - pump).Abs() > pump/100 {
		t.Errorf("the pump ran for %v", ran)
	}
	report := decode[watchReport](t, told.Next().Payload)
	for report.State != "fired" { // at these speeds, three polls fit in the bootloader's wait
		report = decode[watchReport](t, told.Next().Payload)
	}
	if report.Message != "The soil read 204, so I watered it." {
		t.Errorf("it said %q", report.Message)
	}

	daemon.Stop(syscall.SIGKILL)
	h.daemon()
	awaitList(`"value":204`)
	if listed := h.run("call", "watch_list", "--json"); !strings.Contains(listed, `"state":"active"`) || !strings.Contains(listed, `"cooldown_left_seconds":17`) || !strings.Contains(listed, `"fired":1`) {
		t.Errorf("after a kill: %s", listed)
	}
}

func TestSweepDrySoilIsWateredAsTheManualSays(t *testing.T) {
	onlyInSweep(t)
	t.Parallel()
	waterTheSoil(t, strings.NewReplacer(`"10s"`, `"100ms"`, `"1m"`, `"500ms"`, "10000", "500"), 500*time.Millisecond, 500*time.Millisecond)
}

func TestSweepDrySoilIsWateredInRealTime(t *testing.T) {
	onlyInSweep(t)
	t.Parallel()
	waterTheSoil(t, strings.NewReplacer(), time.Minute, 10*time.Second)
}

func TestAWatchHearsMosquittoAndNotItself(t *testing.T) {
	t.Parallel()
	broker := mosquitto.Start(t)
	client := mosquitto.ClientFor(t, broker.URL())
	client.With("-r").Publish("garden/old", []byte(`{"t": 99}`))
	told := client.Subscribe("edgeclaw/shed/out/me")
	newHost(t, `device = "shed"
[mqtt]
broker = %q
[[watch]]
name = "heat"
topic = "garden/+"
field = "t"
above = 30
message = "{{source}} is at {{value}}"
on_clear = { message = "cool again" }
deliver = { channel = "mqtt", recipient = "me" }
[[watch]]
name = "echo"
topic = "edgeclaw/shed/out/#"
message = "heard {{data.message}}"
deliver = { channel = "mqtt", recipient = "me" }
`, broker.URL()).daemon()
	newRemote(t, client)
	for _, turn := range [][2]string{{`{"t": 31.5}`, "garden/bed is at 31.5"}, {`{"t": 20}`, "cool again"}} {
		client.Publish("garden/bed", []byte(turn[0]))
		for _, want := range []string{turn[1], "heard " + turn[1]} {
			if got := decode[watchReport](t, told.Next().Payload).Message; got != want {
				t.Fatalf("got %q, want %q", got, want)
			}
		}
	}
}
