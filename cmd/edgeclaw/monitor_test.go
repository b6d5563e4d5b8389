package main

import (
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/avr"
	"github.com/edgeclaw/edgeclaw/internal/testenv/mosquitto"
)

// greenhouse knows nothing of edgeclaw. It hangs on "H", and echoes the rest.
const greenhouse = `void setup() { Serial.begin(115200); Serial.println("\033[2Jgreenhouse"); }
void loop() {
  while (Serial.available()) {
    int c = Serial.read();
    while (c == 'H') {}
    Serial.print("got "); Serial.println(c);
  }
  Serial.print("T: "); Serial.print(21.5); Serial.print("C, H: "); Serial.print(NAN); Serial.println("%");
  Serial.println("soil is 412");
  delay(100);
}
`

func TestSweepAPlainSketchYieldsValuesAndThenAStaleEventWhenItHangs(t *testing.T) {
	onlyInSweep(t)
	t.Parallel()
	sketch := avr.Uno().Compile(t, greenhouse)
	uno, broker := avr.Start(t, avr.Uno(), testenv.Read(t, sketch.Bin)...), mosquitto.Start(t)
	h := newHost(t, `device = "shed"
[mqtt]
broker = %q
[policy.mqtt]
allow = ["read", "command_uno__halt"]
[[peripherals.boards]]
name = "uno"
board = "arduino-uno"
path = %q
values = { temperature = { key = "T" }, soil = { pattern = 'soil is (\d+)' } }
stale_after = "3s"
commands = { halt = { now = "H" } }
`, broker.URL(), uno.Port)
	if alone := h.run("hardware", "values", "--wait-seconds", "100"); !strings.Contains(alone, "21.5 C") || !strings.Contains(alone, "restarted") {
		t.Errorf("with no daemon it printed %s", alone)
	}

	h.daemon()
	person := newRemote(t, broker.Client)
	got := result[boardValues](t, person.call("hardware_values", arguments{"wait_seconds": 100})).Values
	if *got["temperature"].Value != 21.5 || *got["soil"].Value != 412 || got["soil"].Stale {
		t.Errorf("got %+v", got)
	}
	events := broker.Subscribe("edgeclaw/shed/event/values_stale")
	result[struct{}](t, person.call("command_uno__halt", arguments{"action": "now"}))
	if event := string(events.Next().Payload); !strings.Contains(event, `"values":["soil","temperature"]`) {
		t.Errorf("the event is %s", event)
	}
	testenv.Eventually(t, "stale values", func() bool { return strings.Count(h.run("hardware", "values"), "STALE") == 2 })
}

func TestSweepTheMonitorShowsAndSendsAndLetsAFlashBy(t *testing.T) {
	t.Parallel()
	first, second := avr.Uno().Compile(t, greenhouse), avr.Uno().Compile(t, avr.Printing("second"))
	sampledWays(t, "alone", func(t *testing.T, prepare func(host) host) {
		h := prepare(newHost(t, unoConfig, avr.Start(t, avr.Uno(), testenv.Read(t, first.Bin)...).Port))
		command := h.command("peripheral", "monitor", "--line-end", "cr")
		keyboard, err := command.StdinPipe()
		testenv.Must(t, err)
		monitor := testenv.Start(t, command)
		monitor.Await("greenhouse") // an emulator that lags is still in its bootloader when a real board would not be
		fmt.Fprintln(keyboard, "a")
		monitor.Await("got 97\ngot 13\n")
		h.run("peripheral", "flash", second.Hex)
		monitor.Await("second 1\nsecond 2\n")
		if shown := monitor.Output(); strings.Contains(shown, "\x1b") || !strings.Contains(shown, `\x1b[2Jgreenhouse`) {
			t.Errorf("it showed %q", shown)
		}

		// A second monitor outlives the first, in whose process it may have begun.
		timed := h.start("peripheral", "monitor", "--times")
		timed.Await(" second 2\n")
		if status := monitor.Stop(syscall.SIGINT); status != 0 {
			t.Errorf("it ended with status %d", status)
		}
		seen := len(timed.Output())
		timed.Until("more lines", func() bool { return strings.Count(timed.Output()[seen:], " second ") > 3 })
	})
}

func TestTheMonitorEndsWithItsReader(t *testing.T) {
	t.Parallel()
	port, firmware := simulatedUno(t)
	h := newHost(t, unoConfig, port)
	h.run("peripheral", "flash", firmware)
	pipeline := exec.Command("sh", "-c", "edgeclaw peripheral monitor --json | head -n 1")
	pipeline.Env = h.command().Env
	if process := testenv.Start(t, pipeline); process.Wait() != 0 || !strings.Contains(process.Output(), `"text":"blink"}`) {
		t.Errorf("it printed %s", process.Output())
	}
}
