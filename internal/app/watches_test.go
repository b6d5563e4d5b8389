package app

import (
	"bytes"
	"context"
	"encoding/json"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

const watchedBoards = `[mqtt]
broker = "tcp://127.0.0.1:1"
[[peripherals.boards]]
name = "uno"
board = "arduino-uno"
path = "/dev/a"
pins = { pump = "D7" }
values = { temperature = { key = "T" } }
[[peripherals.boards]]
board = "host"
`

func TestAFaultInAWatchHasItsLineAndFix(t *testing.T) {
	const tell, event = "\ndeliver = { channel = 'console' }", "event = 'a'\n"
	for _, test := range []struct{ keys, cause, fix string }{
		{tell, "line 1: watch \"a\" has nothing to watch", "poll, value"},
		{event, "line 1: watch \"a\" does nothing", "a tool"},
		{event + "topic = 'b'" + tell, "line 4: watch \"a\" has both event and topic", "for each"},
		{event + "bellow = 3", `line 4: unknown key "bellow"`, `"below"`},
		{event + "below = '3'", "line 4: below must be a number", "no quotes"},
		{event + "below = nan", "line 1: this watch cannot be read", "finite"},
		{event + "below = 3\nhold = '1'" + tell, `line 5: hold cannot be "1"`, "unit"},
		{event + "hold = '1m'" + tell, "line 4: hold needs a condition", "above"},
		{event + "equals = 1\nhysteresis = 2" + tell, "line 5: hysteresis means nothing", "above"},
		{event + "above = 9\nbelow = 8\nhysteresis = 2" + tell, "line 6: with this hysteresis", "half"},
		{event + "bias = 'none'" + tell, "line 4: bias means nothing with event", "gpio"},
		{event + "matches = '('" + tell, "line 4: matches: error parsing", "regular expression"},
		{event + "message = 'hi'", "line 4: watch \"a\" has a message and nowhere", "deliver"},
		{event + "message = '{{valeu}}'" + tell, `line 4: "{{valeu}}" stands for nothing`, "{{value}}"},
		{event + "deliver = { channel = 'consle' }", "line 4: deliver: ", `"console"`},
		{event + "tool = 'gpio_writ'", "line 4: there is no tool", `"gpio_write"`},
		{event + "tool = '{{value}}'", "line 4: what triggers a watch cannot choose its tool", "name"},
		{event + "tool = 'gpio_write'\nargs = { board = 'uno', pin = 'pmup', value = 1 }", "line 5: ", `"pump"`},
		{event + "tool = 'gpio_write'\nargs = { pin = '{{data.pin}}', valeu = 1 }", "line 5: gpio_write: unknown argument", `"value"`},
		{event + "tool = 'shell'\nargs = { command = 'echo {{value}}' }", "line 5: {{value}} cannot stand in", "file"},
		{event + "steps = [{ tool = 'shell', args = { command = 'echo {{value}}' } }]", "cannot stand in", "file"},
		{event + "steps = [{ tool = 'host_stats' }]", "line 4: ", `"host_status"`},
		{event + "equals = 1\non_clear = { tool = 'nope' }", "line 5: there is no tool", ""},
		{"poll = { tool = 'gpio_write', args = { board = 'uno', pin = 'D7', value = 1 } }" + tell, "line 3: a poll may only read", "cron"},
		{"poll = { tool = 'host_status', every = '1ms' }" + tell, "line 3: poll.every cannot be", "100ms"},
		{"value = 'temprature'" + tell, "line 3: uno has no value", `"temperature"`},
		{"console = 'x'\nboard = 'un'" + tell, `there is no board named "un"`, `"uno"`},
		{"gpio = 'D7'" + tell, `line 3: "D7" is not one of the host's pins`, "GPIO17"},
		{"gpio = '4'\nbias = 'pullup'" + tell, "line 4: bias cannot be", `"pull-up"`},
		{"topic = 'a/#/b'" + tell, "line 3: ", ""},
		{event + tell + "\n[[watch]]\nname = 'a'", "line 7: two watches", "own name"},
	} {
		_, err := load(t, "[[watch]]\nname = 'a'\n"+test.keys+"\n"+watchedBoards, Options{})
		if err == nil {
			t.Errorf("%q was taken", test.keys)
		} else if fault := tools.AsError(err); fault.Code != config.BadConfig || !strings.Contains(fault.Message, test.cause) || !strings.Contains(fault.Hint, test.fix) {
			t.Errorf("%q: got %q (%s), want %q (%s)", test.keys, fault.Message, fault.Hint, test.cause, test.fix)
		}
	}
}

func TestTheWatchesInTheManualLoad(t *testing.T) {
	examples := regexp.MustCompile("(?s)```toml\n(\\[\\[watch.*?)```").FindAllSubmatch(testenv.Read(t, "../../docs/watches.md"), -1)
	if len(examples) < 2 {
		t.Fatalf("the manual has %d examples", len(examples))
	}
	for _, example := range examples {
		if _, err := load(t, string(example[1])+watchedBoards, Options{}); err != nil {
			t.Errorf("%s: %v", example[1], err)
		}
	}
}

func TestAWatchRunsStepsAndIsReloaded(t *testing.T) {
	const watches = `[[watch]]
name = "files"
poll = { tool = "glob_search", args = { pattern = "*" }, every = "1m" }
field = "paths"
changed = true
steps = [{ name = "find", tool = "glob_search", args = { pattern = "{{value.0}}" } }]
message = "{{result.steps.0.output.paths.0}} came"
deliver = { channel = "console" }
`
	synctest.Test(t, func(t *testing.T) {
		var console bytes.Buffer
		daemon, err := load(t, watches, Options{Console: &console})
		testenv.Must(t, err)
		ctx, stop := context.WithCancel(t.Context())
		defer synctest.Wait()
		defer stop()
		for _, part := range daemon.parts {
			if part.run != nil {
				go func() { testenv.Must(t, part.run(ctx)) }()
			}
		}
		for _, turn := range [][2]string{{"b", "b came"}, {"a", "a arrived"}} {
			time.Sleep(time.Hour + time.Second)
			console.Reset()
			testenv.Write(t, daemon.config.Home.Workspace(), turn[0], "")
			time.Sleep(time.Hour)
			synctest.Wait()
			var report struct{ Message string }
			if err := json.Unmarshal(console.Bytes(), &report); err != nil || report.Message != turn[1] {
				t.Errorf("the console has %s", &console)
			}
			_, _, err := daemon.reload(func() (*config.Config, error) {
				return config.Parse(daemon.config.Home, daemon.config.Path, []byte(strings.Replace(watches, "came", "arrived", 1)))
			})
			testenv.Must(t, err)
		}
	})
}
