package peripherals_test

import (
	"strings"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/flashtest"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestSerialReadWaitsForAPattern(t *testing.T) {
	withChatty(t, peripherals.Settings{}, func(r chattyRig) {
		before := r.cursor()
		r.device.say("ready 1\n")
		flashtest.WantError(r, r.Call("serial_read", flashtest.Args{"until": "ready"}), tools.Timeout, "within 10s", "printed nothing")
		flashtest.WantResult(r, r.Call("serial_read", flashtest.Args{"until": "ready", "cursor": before}), `"ready 1"`)
		flashtest.WantError(r, r.Call("serial_read", flashtest.Args{"until": "("}), tools.InvalidArgs, "until")

		time.AfterFunc(time.Minute, func() { r.device.say("ready 2\r\nlogin> ") })
		began := time.Now()
		flashtest.WantResult(r, r.Call("serial_read", flashtest.Args{"until": "> $", "wait_seconds": 600}), `"ready 2"`, `"login> ","partial":true`)
		if waited := time.Since(began); waited > time.Minute+time.Second {
			r.Errorf("it waited %v", waited)
		}
	})
}

func TestSerialReadSaysWhatItCannotGive(t *testing.T) {
	withChatty(t, peripherals.Settings{}, func(r chattyRig) {
		earlier, before := newChattyRig(r.T, peripherals.Settings{}).cursor(), r.cursor()
		r.device.say("\x00\xff\r\n")
		flashtest.WantResult(r, r.Call("serial_read", flashtest.Args{"cursor": earlier, "hex": true}), `"hex":"00ff0d0a"`, `"old_cursor":true`)
		r.device.say(strings.Repeat("x", 32<<10))
		flashtest.WantResult(r, r.Call("serial_read", flashtest.Args{"cursor": before}), `"overflow":4}`)
	})
}

func TestWhatSerialWriteSends(t *testing.T) {
	for _, test := range []struct {
		args flashtest.Args
		want string
		code tools.Code
	}{
		{args: flashtest.Args{"text": ` 007\n `}, want: ` 007\n `},
		{args: flashtest.Args{"text": "go", "line_end": "CRLF"}, want: "go\r\n"},
		{args: flashtest.Args{"line_end": "lf"}, want: "\n"},
		{args: flashtest.Args{"hex": "0x01, FF00"}, want: "\x01\xff\x00"},
		{args: flashtest.Args{"hex": "1 2"}, code: tools.InvalidArgs},
		{args: flashtest.Args{"hex": "01", "text": "a"}, code: tools.InvalidArgs},
		{args: flashtest.Args{}, code: tools.InvalidArgs},
		{args: flashtest.Args{"text": "a", "until": "["}, code: tools.InvalidArgs},
		{args: flashtest.Args{"text": strings.Repeat("a", 4097)}, code: tools.TooLarge},
	} {
		withChatty(t, peripherals.Settings{}, func(r chattyRig) {
			if reply := r.Call("serial_write", test.args); test.code == "" {
				flashtest.WantResult(r, reply)
			} else {
				flashtest.WantError(r, reply, test.code)
			}
			if r.device.heard != test.want {
				r.Errorf("%v sent %q", test.args, r.device.heard)
			}
		})
	}
}

func TestSerialWriteTakesOnlyWhatFollowsForAnAnswer(t *testing.T) {
	withChatty(t, peripherals.Settings{}, func(r chattyRig) {
		r.device.say("OK old\n")
		r.device.answer = "ERR\n"
		flashtest.WantError(r, r.Call("serial_write", flashtest.Args{"text": "a", "until": "^OK"}), tools.Timeout, "it was sent", "ERR")
		r.device.answer = "OK new\n"
		flashtest.WantResult(r, r.Call("serial_write", flashtest.Args{"text": "a", "until": "^OK"}), `"OK new"`)
		flashtest.WantResult(r, r.Call("serial_write", flashtest.Args{"hex": "01", "wait_seconds": 1}), `"hex":"4f4b206e65770a"`)
		flashtest.WantError(r, r.CallAs(r.Context(), tools.MQTT, "serial_write", flashtest.Args{"text": "a"}), tools.Denied, "actuate")
	})
}

func TestACommandIsAToolThatPolicyCanAllowAlone(t *testing.T) {
	commands := map[string]map[string]string{"vent": {"on": "V1\n", "off": "V0\n"}, "pump": {"on": "P1\n"}}
	withChatty(t, peripherals.Settings{Commands: commands}, func(r chattyRig) {
		call := func(tool, action string) tools.Reply {
			rules := tools.Rules{Allow: []string{"command_shed__vent"}}
			return r.callUnder(r.Context(), rules, tools.Principal{Origin: tools.MQTT}, tool, flashtest.Args{"action": action})
		}
		flashtest.WantResult(r, call("command_shed__vent", "OFF"), `"command":"vent","action":"off"`)
		flashtest.WantError(r, call("command_shed__pump", "on"), tools.Denied)
		if reply := call("command_shed__vent", "on\nP1"); reply.OK || !strings.Contains(reply.Error.Message, "one of off, on") {
			r.Errorf("an action that is not listed gave %+v", reply.Error)
		}
		if r.device.heard != "V0\n" {
			r.Errorf("the board heard %q", r.device.heard)
		}
	})
}
