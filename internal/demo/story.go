package demo

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/boards/firmware"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/sim"
	"github.com/edgeclaw/edgeclaw/tools"
)

type story struct {
	options        Options
	person         *person
	uno            boards.Board
	folder, broker string
	steps          int
}

type object = map[string]any

func (s *story) play(ctx context.Context) error {
	s.say("Real: the edgeclaw daemon, its MQTT broker (" + s.broker + ") and every message below.\n" +
		"Simulated: the Arduino Uno. It speaks Optiboot's and the resident firmware's protocols on a pty,\n" +
		"and runs no AVR code. No model is involved, and nothing outside a temporary folder is touched.")
	file, _ := firmware.Resident(s.uno.Chip.ID)
	program, err := s.uno.Load(file, nil)
	if err != nil {
		return err
	}
	s.step("Flash a HEX file with one MQTT message: back up, write, verify, and hear it start.")
	flash := object{"data": file, "expect": "edgeclaw"}
	flashed, err := s.call(ctx, "flash", "hardware_flash", flash, "")
	if err != nil {
		return err
	}
	s.step("Send it again, as after a lost reply. The id is known, so the stored reply comes and nothing runs.")
	if again, err := s.call(ctx, "flash", "hardware_flash", flash, ""); err != nil || !sameJSON(again, flashed) {
		return cmp.Or(err, errors.New("that should have been the same reply"))
	}
	s.step("Read its first bytes back.")
	result, err := s.call(ctx, "read", "hardware_memory_read", object{"address": "0x0", "length": 16}, "")
	if err != nil {
		return err
	}
	if want := hex.EncodeToString(program.Segments[0].Data[:16]); !bytes.Contains(result, []byte(want)) {
		return fmt.Errorf("the board should hold %s", want)
	}
	s.step("Send a file that was damaged on the way. The board is not touched.")
	if _, err := s.call(ctx, "damaged", "hardware_flash", object{"data": bytes.Replace(file, []byte("0C94"), []byte("0C95"), 1)}, peripherals.BadImage); err != nil {
		return err
	}
	s.step("Flash a program that never says it is ready. The old one is put back.")
	hung := object{"data": sim.Program(s.uno, "", 1000).IntelHex(), "expect": "pump ready", "expect_seconds": 0.5}
	if _, err := s.call(ctx, "hung", "hardware_flash", hung, peripherals.Unhealthy); err != nil {
		return err
	}
	s.step("Schedule a reading of the soil sensor on pin A0, and get it with nobody asking.")
	job := object{"name": "soil", "schedule": "@every 1s", "tool": "analog_read", "args": object{"pin": "soil"}, "deliver": object{"channel": "mqtt"}}
	if _, err := s.call(ctx, "job", "cron_add", job, ""); err != nil {
		return err
	}
	if _, err := s.receive(ctx, "out/soil", ""); err != nil {
		return err
	}
	if _, err := s.call(ctx, "enough", "cron_remove", object{"name": "soil"}, ""); err != nil {
		return err
	}
	if !s.options.Keep {
		s.say("\nDone. `edgeclaw demo --keep` stays up, with commands to try.")
	}
	return nil
}

// call sends a request, and fails unless the reply has the code want, or no
// error when want is empty.
func (s *story) call(ctx context.Context, id, tool string, args object, want tools.Code) (json.RawMessage, error) {
	encoded, _ := json.Marshal(args)
	request, _ := json.Marshal(tools.Request{ID: id, Tool: tool, Args: encoded})
	s.show("->", "cmd", request)
	if err := s.person.send(request); err != nil {
		return nil, err
	}
	return s.receive(ctx, "reply/"+id, want)
}

func (s *story) receive(ctx context.Context, topic string, want tools.Code) (json.RawMessage, error) {
	payload, err := s.person.await(ctx, topic)
	if err != nil {
		return nil, err
	}
	s.show("<-", topic, payload)
	var reply tools.Reply
	switch err := json.Unmarshal(payload, &reply); {
	case err != nil:
		return nil, err
	case reply.OK && want != "":
		return nil, fmt.Errorf("that should have failed with %s", want)
	case !reply.OK && reply.Error.Code != want:
		return nil, reply.Error
	}
	return reply.Result, nil
}

func sameJSON(a, b json.RawMessage) bool {
	var first, second any
	return json.Unmarshal(a, &first) == nil && json.Unmarshal(b, &second) == nil && reflect.DeepEqual(first, second)
}

func (s *story) step(title string) {
	s.steps++
	s.say(fmt.Sprintf("\n%d. %s", s.steps, title))
}

func (s *story) say(text string) {
	if s.options.JSON {
		s.printJSON(object{"text": strings.TrimSpace(text)})
	} else {
		fmt.Fprintln(s.options.Output, text)
	}
}

func (s *story) show(arrow, topic string, payload json.RawMessage) {
	if s.options.JSON {
		s.printJSON(object{"topic": topicRoot + topic, "payload": payload})
		return
	}
	short := regexp.MustCompile(`"([\w+/=]{12})[\w+/=]{40,}"`).ReplaceAll(payload, []byte(`"$1…"`))
	fmt.Fprintf(s.options.Output, "   %s %s\n      %s\n", arrow, topicRoot+topic, short)
}

func (s *story) printJSON(line object) { _ = json.NewEncoder(s.options.Output).Encode(line) }

// invite prints commands for another terminal.
func (s *story) invite() error {
	blink := filepath.Join(s.folder, "blink.hex")
	if err := os.WriteFile(blink, sim.Program(s.uno, "blink", 2000).IntelHex(), 0o600); err != nil {
		return err
	}
	program, err := os.Executable()
	if err != nil {
		return err
	}
	broker, err := url.Parse(s.broker)
	if err != nil {
		return err
	}
	edgeclaw := "EDGECLAW_HOME=" + quote(s.folder) + " " + quote(program)
	s.say(fmt.Sprintf(`
Still running. Ctrl-C ends it and removes its folder, and so does SIGHUP: it keeps
this config. In another terminal, try:

  %[1]s call gpio_write pin=D13 value=1 for_ms=2000
  %[1]s peripheral flash %[2]s --expect blink
  %[1]s hardware read --length 64
  %[1]s peripheral rollback
  %[1]s peripheral history
  %[1]s tools

and, with Mosquitto's clients (apt install mosquitto-clients):

  mosquitto_sub -h 127.0.0.1 -p %[3]s -v -t 'edgeclaw/demo/#' &
  mosquitto_pub -h 127.0.0.1 -p %[3]s -q 1 -t edgeclaw/demo/cmd -m '{"id": "a1", "tool": "hardware_board_info"}'`,
		edgeclaw, quote(blink), broker.Port()))
	return nil
}

// quote makes a path one word to a shell.
func quote(path string) string {
	if regexp.MustCompile(`^[\w./-]+$`).MatchString(path) {
		return path
	}
	return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}
