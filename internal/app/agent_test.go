package app

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/model"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	plainUno = "[[peripherals.boards]]\nname = 'uno'\nboard = 'arduino-uno'\npath = '/nonexistent/uno'\n"
	wiredUno = plainUno + `pins = { pump = "D7", soil = "A0", lamp = "D9" }
values = { temperature = { key = "T", unit = "°C" }, humidity = { key = "H" } }
commands = { vent = { open = "V1\n", shut = "V0\n" }, heater = { on = "H1\n", off = "H0\n" }, horn = { sound = "X\n" } }
`
	plainNucleo = "[[peripherals.boards]]\nname = 'pump'\nboard = 'nucleo-f401re'\npath = '/nonexistent/pump'\n"
)

// prompted is the whole app, with a model that follows a script.
type prompted struct {
	*Daemon
	*model.Server
	t *testing.T
}

func withScript(t *testing.T, text string, script ...model.Step) prompted {
	t.Helper()
	server := model.Start(t, script...)
	daemon, err := load(t, modelTable(server)+text, Options{})
	testenv.Must(t, err)
	return prompted{daemon, server, t}
}

func modelTable(server *model.Server) string {
	return fmt.Sprintf("[model]\nname = 'qwen3:4b'\nbase_url = %q\n", server.URL)
}

func (p prompted) say(text string) tools.Reply {
	p.t.Helper()
	reply := p.registry.Call(p.t.Context(), tools.Principal{Origin: tools.CLI}, tools.Request{Prompt: text, Session: "shed"})
	if !reply.OK {
		p.t.Fatalf("the prompt failed: %+v", reply.Error)
	}
	return reply
}

func (p prompted) lastRequest() model.Request { return p.Requests()[len(p.Requests())-1] }

func TestTheFirstRequestIsSmall(t *testing.T) {
	const common = "tool_search result_read memory_recall memory_store hardware_memory_read hardware_flash serial_read gpio_read gpio_write hardware_board_info"
	for _, board := range []struct{ name, entry, shown string }{
		{"an Uno", plainUno, "analog_read file_read file_write shell arduino-uno"},
		{"a Nucleo", plainNucleo, "hardware_diagnose file_read shell nucleo-f401re"},
		{"a wired Uno", wiredUno, "analog_read hardware_values command_uno__heater pump=D7 soil=A0 temperature vent"},
	} {
		for _, planner := range []string{"native", "json"} {
			app := withScript(t, "[agent]\nplanner = '"+planner+"'\n"+board.entry, model.Say("Hello."))
			app.say("Flash blink.hex to the board, and put the old program back if the new one stays silent.")
			body := string(app.lastRequest().Body)
			t.Logf("%s, %s: %d bytes", board.name, planner, len(body))
			if len(body) >= 5900 {
				t.Errorf("%s, %s: the request has %d bytes: %s", board.name, planner, len(body), body)
			}
			for word := range strings.FieldsSeq(common + " " + board.shown) {
				if !strings.Contains(body, word) {
					t.Errorf("%s, %s: the model is not told of %s", board.name, planner, word)
				}
			}
		}
	}
}

func TestEachRequestBeginsWithTheOneBefore(t *testing.T) {
	const status = `{"tool_command":{"tool_name":"peripheral_list"}}`
	for planner, call := range map[string]model.Step{"native": model.Call("peripheral_list", "{}"), "json": model.Say(status)} {
		text := "[agent]\nplanner = '" + planner + "'\n" + wiredUno
		app := withScript(t, text, call, model.Say("One."), call, model.Say("Two."))
		app.say("first")
		_, restart, err := app.reload(func() (*config.Config, error) {
			return config.Parse(app.config.Home, app.config.Path, []byte(modelTable(app.Server)+text))
		})
		if err != nil || restart {
			t.Fatalf("the reload gave %v, %v", restart, err)
		}
		app.say("second")
		type sent struct {
			Messages, Tools json.RawMessage
			Format          json.RawMessage `json:"response_format"`
		}
		var before sent
		for i, request := range app.Requests() {
			var now sent
			testenv.Must(t, json.Unmarshal(request.Body, &now))
			if i > 0 && (!bytes.HasPrefix(now.Messages, bytes.TrimSuffix(before.Messages, []byte("]"))) || !bytes.Equal(now.Tools, before.Tools) || !bytes.Equal(now.Format, before.Format)) {
				t.Errorf("%s: request %d changed the prefix:\n%s\n%s", planner, i, before, now)
			}
			before = now
		}
	}
}

func TestToolSearchKnowsAUsersWords(t *testing.T) {
	app := withScript(t, wiredUno)
	for query, want := range map[string]string{
		"every minute": "cron_add", "report A0 every minute": "cron_add", "schedule": "cron_add", "undo": "hardware_rollback",
		"go back to the previous firmware": "hardware_rollback", "alert me when the temperature drops below 3": "watch_add",
		"reboot the board": "hardware_reset", "dim the lamp": "pwm_write", "send a message": "channel_send",
		"stop the scheduled job": "cron_remove", "list jobs": "cron_list", "open the vent": "command_uno__vent",
		"how much flash is free": "hardware_memory_map", "CRON_CREATE": "cron_add", "arduino_upload": "hardware_flash",
		"rollbakc": "hardware_rollback", "send text to the serial console": "serial_write", "flash history": "hardware_flash_history",
		"google it": "web_search", "download a page": "web_fetch", "grep": "content_search", "commit my changes": "git_operations",
		"what is the date": "system_time", "replace text in a file": "file_edit", "run in the background": "process_start",
		"add a todo": "task_post",
	} {
		args, _ := json.Marshal(map[string]string{"query": query})
		reply := app.registry.Call(t.Context(), tools.Principal{Origin: tools.CLI}, tools.Request{Tool: "tool_search", Args: args})
		var found struct{ Tools []struct{ Name string } }
		testenv.Must(t, json.Unmarshal(reply.Result, &found))
		if len(found.Tools) == 0 || found.Tools[0].Name != want {
			t.Errorf("%q finds %v, want %s first", query, found.Tools, want)
		}
	}
}

func TestEveryCoreArgumentAndKeywordNamesSomething(t *testing.T) {
	app := withScript(t, wiredUno)
	for _, core := range append(coreTools(app.drivenBoards()), coreTools(nil)...) {
		tool, err := app.registry.Describe(core.Name)
		for _, argument := range append(core.Args, "type") {
			if err != nil || !bytes.Contains(tool.Parameters, []byte(`"`+argument+`":`)) {
				t.Errorf("%s has no argument %s: %v", core.Name, argument, err)
			}
		}
	}
	for name := range toolKeywords() {
		if tool, err := app.registry.Describe(name); err != nil || tool.Name != name {
			t.Errorf("there are keywords for %s: %v", name, err)
		}
	}
}

func TestMinimalModeHasFourTools(t *testing.T) {
	app := withScript(t, "[agent]\nmode = 'Minimal'\ninstructions = 'Speak Welsh.'\n"+plainUno, model.Call("host_status", "{}"), model.Say("Na."))
	reply := app.say("How warm are you?")
	if shown := app.lastRequest().ToolNames(); !slices.Equal(shown, []string{"file_read", "file_write", "glob_search", "shell"}) {
		t.Errorf("the model was shown %v", shown)
	}
	if system := app.lastRequest().Messages[0].Content; !strings.HasSuffix(system, "briefly.\nSpeak Welsh.") || !bytes.Contains(reply.Result, []byte(`"denied"`)) {
		t.Errorf("the model was told %q, and the result is %s", system, reply.Result)
	}
}

func TestAFaultInTheAgentTableHasItsLineAndFix(t *testing.T) {
	for line, fix := range map[string]string{
		"planner = 'jsno'": `"json"`, "mode = 'minimall'": `"minimal"`, "timeout = '25h'": "24h", "max_tokens = 0": "2000",
		"history_bytes = 10": "4096", "instructions = '" + strings.Repeat("x", 17000) + "'": "shorten",
	} {
		_, err := config.Parse(config.Home(t.TempDir()), "config.toml", []byte("[agent]\n"+line)) // as `peripheral add` reads it
		if err == nil || !strings.Contains(err.Error(), "line 2: ") || !strings.Contains(tools.AsError(err).Hint, fix) {
			t.Errorf("%.30s: got %v", line, err)
		}
	}
}
