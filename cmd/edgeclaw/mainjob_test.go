package main

import (
	"bytes"
	"encoding/hex"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/avr"
	"github.com/edgeclaw/edgeclaw/internal/testenv/mosquitto"
	"github.com/edgeclaw/edgeclaw/tools"
)

const shedConfig = `device = "shed"
[mqtt]
broker = %q
[policy.mqtt]
allow = ["read", "flash"]
[[peripherals.boards]]
name = "uno"
board = "arduino-uno"
path = %q
[[cron]]
name = "map"
schedule = "@every 1s"
tool = "hardware_memory_map"
deliver = { channel = "mqtt", recipient = "memory" }
`

// Nothing on the far side is ours: Debian's compiler, Mosquitto and its clients,
// Optiboot, simavr and avrdude.
func TestAnMQTTCommandFlashesABoard(t *testing.T) {
	t.Parallel()
	sketch := avr.Uno().Compile(t, avr.Printing("hello from the shed"))
	want := testenv.Read(t, sketch.Bin)
	uno, broker := avr.Start(t, avr.Uno()), mosquitto.Start(t)
	daemon := newHost(t, shedConfig, broker.URL(), uno.Port).daemon()
	person := newRemote(t, broker.Client)
	progress, events := broker.Subscribe("edgeclaw/shed/progress/+"), broker.Subscribe("edgeclaw/shed/event/flash")

	flashed := result[struct {
		Bytes    int
		Verified bool
	}](t, person.call("hardware_flash", arguments{"data": testenv.Read(t, sketch.Hex), "expect": "shed 0", "expect_seconds": 100}))
	if !flashed.Verified || flashed.Bytes != len(want) {
		t.Errorf("the flash of %d bytes gave %+v", len(want), flashed)
	}
	if stage := decode[tools.Progress](t, progress.Next().Payload).Stage; stage == "" {
		t.Error("the progress message has no stage")
	}

	event := decode[struct {
		Event   string
		Details struct {
			Outcome string
			By      tools.Principal
		}
	}](t, events.Next().Payload)
	if event.Event != "flash" || event.Details.Outcome != "flashed" || event.Details.By.Origin != tools.MQTT {
		t.Errorf("the event is %+v", event)
	}

	read := result[memoryRead](t, person.call("hardware_memory_read", arguments{"region": "flash", "address": "0x0", "length": len(want)}))
	if read.Hex != hex.EncodeToString(want) || !read.Reset {
		t.Errorf("hardware_memory_read gave %+v, want %x and a reset", read, want)
	}
	if reply := person.call("shell", arguments{"command": "true"}); reply.OK || reply.Error.Code != tools.Denied {
		t.Errorf("a shell command that policy does not allow gave %+v", reply)
	}

	delivery := decode[tools.Reply](t, broker.Subscribe("edgeclaw/shed/out/memory").Next().Payload)
	if chip := result[struct{ Chip string }](t, delivery).Chip; chip != "ATmega328P" {
		t.Errorf("the job delivered a map of %q", chip)
	}

	if status := daemon.Stop(syscall.SIGTERM); status != 0 {
		t.Errorf("the daemon ended with status %d", status)
	}
	uno.AwaitConsole("hello from the shed 0\r\nhello from the shed 1\r\n")
	dump := filepath.Join(t.TempDir(), "flash.bin")
	uno.Avrdude(t, uno.Port, "-U", "flash:r:"+dump+":r")
	if !bytes.HasPrefix(testenv.Read(t, dump), want) {
		t.Error("avrdude read other bytes than the sketch's")
	}
}

func TestTheDemoStaysUpAndItsCommandsWork(t *testing.T) {
	t.Parallel()
	demo := host{t, t.TempDir()}.start("demo", "--keep")
	demo.Await("mosquitto_pub")
	for _, want := range []string{"Simulated: the Arduino Uno", `"verified":true`, `"code":"bad_image"`, "rolled back", "<- edgeclaw/demo/out/soil", `"pin":"A0","value":411`} {
		if !strings.Contains(demo.Output(), want) {
			t.Errorf("the demo did not show %s", want)
		}
	}
	pasted := regexp.MustCompile(`EDGECLAW_HOME=(\S+) .*`).FindAllStringSubmatch(demo.Output(), -1)
	for _, line := range pasted {
		testenv.Run(t, "", "sh", "-c", line[0])
	}
	home := pasted[0][1]
	if status := demo.Stop(syscall.SIGINT); status != 0 {
		t.Errorf("the demo ended with status %d", status)
	}
	if left, _ := filepath.Glob(home); left != nil {
		t.Errorf("the demo left %s behind", home)
	}
}
