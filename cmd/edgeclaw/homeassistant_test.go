package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/boards/firmware"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/homeassistant"
	"github.com/edgeclaw/edgeclaw/internal/testenv/mosquitto"
	"github.com/edgeclaw/edgeclaw/peripherals/sim"
)

// smartShed has an Uno with pins, a meter on a serial line and a broker with the manuals' ACL.
type smartShed struct {
	host
	broker *mosquitto.Broker
	uno    *sim.Board
	meter  *os.File
	config string
}

const smartShedConfig = `device = "shed"
[mqtt]
broker = %q
username = "shed"
password = "one"
[home_assistant]
enabled = true
interval = "1s"
[policy.mqtt]
allow = ["read", "gpio_write", "command_meter__vent"]
[[peripherals.boards]]
name = "uno"
board = "arduino-uno"
path = %q
pins = { pump = "D7", lamp = "D8", door = "D2", soil = "A0" }
drivable = ["pump", "lamp"]
safe_high = ["lamp"]
[[peripherals.boards]]
name = "meter"
board = "uart"
path = %q
values = { temperature = { key = "T", unit = "°C" }, supply = { key = "U" }, odd = { key = "O", unit = "{{ 6 * 7 }}" } }
stale_after = "3s"
commands = { vent = { on = "V1\n", off = "V0\n" }, feeder = { once = "F\n" } }
[[cron]]
name = "note.read"
schedule = "@every 1s"
tool = "file_read"
args = { path = "note" }
`

func newSmartShed(t *testing.T) *smartShed {
	var passwords []byte
	acl := testenv.BrokerFile(t, "mosquitto.acl") + regexp.MustCompile("(?m)^pattern [^`]*").FindString(string(testenv.Read(t, "../../docs/home-assistant.md")))
	for user, password := range map[string]string{"shed": "one", homeassistant.User: homeassistant.Password} {
		passwords = append(passwords, testenv.Read(t, mosquitto.PasswordFile(t, user, password))...)
	}
	folder := t.TempDir()
	s := &smartShed{broker: mosquitto.Start(t, "allow_anonymous false",
		"password_file "+testenv.Write(t, folder, "passwords", passwords), "acl_file "+testenv.Write(t, folder, "acl", acl))}

	entry, err := boards.Builtin().Board("arduino-uno")
	testenv.Must(t, err)
	hexFile, _ := firmware.Resident(entry.Chip.ID)
	resident, err := entry.Load(hexFile, nil)
	testenv.Must(t, err)
	s.uno, err = sim.New(sim.Options{Board: entry, Image: resident.Image})
	testenv.Must(t, err)
	t.Cleanup(func() { s.uno.Close() })
	testenv.Must(t, s.uno.ServePTY(filepath.Join(folder, "uno")))
	s.uno.SetInput("A0", 1)
	s.uno.SetInput("D8", 5) // a relay board's pull-up

	meter, line, err := pty.Open()
	testenv.Must(t, err)
	line.Close()
	t.Cleanup(func() { meter.Close() })
	s.meter, s.config = meter, fmt.Sprintf(smartShedConfig, s.broker.URL(), filepath.Join(folder, "uno"), line.Name())
	s.host = newHost(t, "%s", s.config)
	return s
}

func (s *smartShed) edit(old, replacement string) {
	s.config = strings.Replace(s.config, old, replacement, 1)
	testenv.Write(s.t, s.home, "config.toml", s.config)
}

func (s *smartShed) awaitOutput(pin string, want float64) {
	testenv.Eventually(s.t, fmt.Sprint(pin, " to be driven to ", want), func() bool {
		level, driven := s.uno.Output(pin)
		return driven && level == want
	})
}

func (s *smartShed) print(line string) {
	_, err := s.meter.WriteString(line + "\n")
	testenv.Must(s.t, err)
}

func awaitPayload(messages *mosquitto.Subscription, topic, part string) {
	messages.Until("with "+part+" on "+topic, func(m mosquitto.Message) bool {
		return m.Topic == topic && bytes.Contains(m.Payload, []byte(part))
	})
}

func TestHomeAssistantsTopicsWorkUnderTheManualsACL(t *testing.T) {
	t.Parallel()
	s := newSmartShed(t)
	const pump = "edgeclaw/shed/ha/pin-uno-pump/"
	client := s.broker.With("-u", homeassistant.User, "-P", homeassistant.Password)
	client.With("-r").Publish("edgeclaw/shed/ha/pin-uno-lamp/set", []byte("ON"))
	states, configs := client.Subscribe("edgeclaw/shed/ha/+/state"), client.Subscribe("homeassistant/switch/+/+/config")
	daemon := s.daemon()
	daemon.Await("it was retained")
	awaitPayload(states, pump+"state", `"OFF"`)

	client.Publish("edgeclaw/shed/cmd", []byte(`{"id":"a1","tool":"gpio_write","args":{"board":"uno","pin":"lamp","value":0}}`))
	s.broker.With("-u", "shed", "-P", "one").Publish("edgeclaw/shed/ha/pin-uno-lamp/set", []byte("ON"))
	client.Publish(pump+"set", []byte("ON"))
	awaitPayload(states, pump+"state", `"ON"`)
	s.awaitOutput("D7", 1)
	if _, driven := s.uno.Output("D8"); driven {
		t.Error("a retained command ran, or one that the ACL should have stopped")
	}
	if log := s.run("call", "audit_list", "--json"); strings.Count(log, `"tool":`) != 1 || !strings.Contains(log, `"origin":"mqtt"`) {
		t.Errorf("the audit log should have the one write, by mqtt: %s", log)
	}

	const config = "homeassistant/switch/shed/edgeclaw-pin-uno-pump/config"
	configs.NextOn(config)
	client.Publish("homeassistant/status", []byte("online"))
	configs.NextOn(config)

	daemon.Stop(syscall.SIGKILL)
	s.edit("enabled = true", "enabled = false")
	s.daemon()
	configs.Until("that removes the switch", func(m mosquitto.Message) bool { return m.Topic == config && len(m.Payload) == 0 })
}

func TestHomeAssistantsSwitchWaitsForAPerson(t *testing.T) {
	t.Parallel()
	s := newSmartShed(t)
	s.edit(`"gpio_write", "command_meter__vent"]`, "]\nask = ['actuate']")
	client := s.broker.With("-u", homeassistant.User, "-P", homeassistant.Password)
	states := client.Subscribe("edgeclaw/shed/ha/pin-uno-pump/state")
	s.daemon()
	awaitPayload(states, "edgeclaw/shed/ha/pin-uno-pump/state", `"OFF"`)
	var list string
	for _, command := range [][2]string{{"OFF", `"value":0`}, {"ON", `"value":1`}} {
		client.Publish("edgeclaw/shed/ha/pin-uno-pump/set", []byte(command[0]))
		testenv.Eventually(t, "only "+command[0]+" to wait", func() bool {
			list = s.run("approvals", "list", "--json")
			return strings.Contains(list, command[1]) && strings.Count(list, `"value":`) == 1
		})
	}
	if _, driven := s.uno.Output("D7"); driven {
		t.Error("the pin was driven with no approval")
	}
	_, id, _ := strings.Cut(list, `"approval_id":"`)
	id, _, _ = strings.Cut(id, `"`)
	s.run("approvals", "approve", id)
	s.awaitOutput("D7", 1)
}

func TestHomeAssistantsSettingsAreChecked(t *testing.T) {
	t.Parallel()
	for setting, want := range map[string]string{
		"enabled = true":            "needs MQTT",
		"interval = '10ms'":         `use "1s" to "24h"`,
		"discovery_prefix = 'ha/#'": `cannot be "ha/#"`,
		"discovery_prefix = ''":     `cannot be ""`,
	} {
		command := newHost(t, "[home_assistant]\n%s", setting).start("tools")
		if status := command.Wait(); status != 2 || !strings.Contains(command.Output(), want) || !strings.Contains(command.Output(), "line 2") {
			t.Errorf("%s gave status %d and %s", setting, status, command.Output())
		}
	}
}

func TestTheRealHomeAssistantShowsAndDrivesTheShed(t *testing.T) {
	homeassistant.Python(t)
	s := newSmartShed(t)
	ha := homeassistant.Start(t, s.broker.Address())
	daemon := s.daemon()
	want := func(entity homeassistant.Entity, parts ...string) {
		t.Helper()
		for _, part := range parts {
			if got := fmt.Sprintf("%+v", entity); !strings.Contains(got, part) {
				t.Errorf("%s lacks %s", got, part)
			}
		}
	}

	t.Log("the host and its jobs")
	ha.Await("binary_sensor.shed_online", "on")
	want(ha.Await("binary_sensor.shed_disk_read_only", "off"), "Device:shed Via:}")
	ha.Await("binary_sensor.shed_note_read_failed", "on")
	want(ha.Await("sensor.shed_note_read", "unknown"), "code:not_found")
	note := "{{ 6 * 7 }} " + strings.Repeat("é", 300)
	testenv.Write(t, s.home, "workspace/note", note)
	want(ha.Await("sensor.shed_note_read", string([]rune(note)[:254])+"…"), "content:"+note)
	ha.Await("binary_sensor.shed_note_read_failed", "off")
	s.run("cron", "add", "look", "@every 1h", "--tool", "analog_read", "pin=soil")

	t.Log("pins")
	want(ha.Await("binary_sensor.shed_uno_present", "on"), "Device:shed uno Via:shed}")
	ha.Await("sensor.shed_uno_soil", "204")
	s.run("call", "cron_run", "name=look")
	ha.Await("sensor.shed_look", "204")
	ha.Await("binary_sensor.shed_uno_door", "off")
	s.uno.SetInput("D2", 5)
	ha.Await("binary_sensor.shed_uno_door", "on")
	for id, levels := range map[string]struct {
		pin string
		on  float64
	}{"switch.shed_uno_pump": {"D7", 1}, "switch.shed_uno_lamp": {"D8", 0}} {
		ha.Await(id, "off")
		ha.Call("turn_on", id)
		s.awaitOutput(levels.pin, levels.on)
		ha.Await(id, "on")
		ha.Call("turn_off", id)
		s.awaitOutput(levels.pin, 1-levels.on)
		ha.Await(id, "off")
	}
	s.run("call", "gpio_write", "pin=pump", "value=1", "for_ms=2500")
	ha.Await("switch.shed_uno_pump", "on")
	ha.Await("switch.shed_uno_pump", "off")

	t.Log("values and commands")
	ha.Await("sensor.shed_meter_temperature", "unavailable")
	s.print("T=21.5 U=4.9V O=1")
	want(ha.Await("sensor.shed_meter_temperature", "21.5"), "device_class:temperature", "state_class:measurement", "unit_of_measurement:°C")
	want(ha.Await("sensor.shed_meter_odd", "1"), "unit_of_measurement:{{ 6 * 7 }}")
	ha.Await("sensor.shed_meter_temperature", "unavailable")
	s.print("U=4.8V")
	want(ha.Await("sensor.shed_meter_supply", "4.8"), "device_class:voltage")
	ha.Await("switch.shed_meter_vent", "unknown")
	ha.Call("turn_on", "switch.shed_meter_vent")
	ha.Await("switch.shed_meter_vent", "on")
	(&screen{File: s.meter, t: t}).await("V1\n")
	ha.Call("press", "button.shed_meter_feeder_once")
	testenv.Eventually(t, "the refusal", func() bool {
		return strings.Contains(ha.Entities()["sensor.shed_meter_last_command"].State, "under [policy.mqtt] in config.toml")
	})

	t.Log("Home Assistant restarts, and then the broker, which forgets")
	ha.Restart()
	ha.Await("switch.shed_meter_vent", "on")
	s.broker.Stop()
	ha.Await("sensor.shed_uno_soil", "unavailable")
	s.broker.Restart()
	ha.Await("sensor.shed_uno_soil", "204")

	t.Log("the daemon is killed, and comes back with one pin fewer")
	daemon.Stop(syscall.SIGTERM) // which saves the job's result
	ha.Await("sensor.shed_uno_soil", "unavailable")
	daemon = s.daemon()
	ha.Await("sensor.shed_uno_soil", "204")
	daemon.Stop(syscall.SIGKILL)
	ha.Await("binary_sensor.shed_online", "off")
	for id := range ha.Entities() {
		if id != "binary_sensor.shed_online" {
			ha.Await(id, "unavailable")
		}
	}
	s.edit(`door = "D2", `, "")
	daemon = s.daemon()
	ha.Await("binary_sensor.shed_uno_door", "")
	ha.Await("sensor.shed_uno_soil", "204")
	ha.Await("sensor.shed_look", "204")

	t.Log("a job is renamed, a board is unplugged, and it is all switched off")
	s.edit("note.read", "memo")
	daemon.Signal(syscall.SIGHUP)
	ha.Await("binary_sensor.shed_memo_failed", "off")
	ha.Await("sensor.shed_note_read", "")
	s.uno.Close()
	ha.Await("binary_sensor.shed_uno_present", "off")
	ha.Await("switch.shed_uno_pump", "unavailable")
	s.edit("enabled = true", "enabled = false")
	daemon.Signal(syscall.SIGHUP)
	testenv.Eventually(t, "every entity to go", func() bool { return len(ha.Entities()) == 0 })
}
