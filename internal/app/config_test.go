package app

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/tomlfile"
	"github.com/edgeclaw/edgeclaw/tools"
)

// load builds a daemon from a config, and connects to nothing.
func load(t *testing.T, text string, options Options) (*Daemon, error) {
	home := config.Home(t.TempDir())
	settings, err := config.Parse(home, home.Config(), []byte(text))
	if err != nil {
		return nil, err
	}
	daemon, err := OpenDaemon(t.Context(), settings, options)
	if err == nil {
		t.Cleanup(func() { testenv.Must(t, daemon.Close()) })
	}
	return daemon, err
}

func TestAFaultInTheConfigHasItsLineAndFix(t *testing.T) {
	const uno, job = "[[peripherals.boards]]\nboard = 'arduino-uno'\npath = '/dev/a'\n", "[[cron]]\nname = 'a'\nschedule = '@daily'\n"
	for _, test := range []struct{ text, cause, fix string }{
		{"\ndevise = 'shed'", `line 2: unknown key "devise" before the first table`, `"device"`},
		{"[mqtt]\n\nborker = 'x'", `line 3: unknown key "borker" in [mqtt]`, `"broker"`},
		{"[policy.mqt]", `line 1: unknown key "mqt" in [policy]`, `"mqtt"`},
		{uno + uno + "speed = 1", `line 7: unknown key "speed" in [peripherals.boards]`, "baud"},
		{job + "deliver = { chanel = 'mqtt' }", `line 4: unknown key "chanel" in [cron.deliver]`, `"channel"`},
		{"device = 'a'\ndevice = 'b'", "line 2: ", "once"},
		{"device = 'a'\nDevice = 'b'", "the same key", "keep one"},
		{"\n\ndevice = “shed”", "line 3: ", "straight quotes"},
		{"device = 7", "line 1: device cannot be this number", "text in quotes"},
		{"device = 'a/b'", `line 1: device: "a/b" is not a valid name`, "topic"},
		{"groups = [\n'a',\n'@b']", "line 3: groups", "no @"},
		{"[peripherals.boards]\nboard = 'arduino-uno'", "line 1: peripherals.boards cannot be a table", "[[peripherals.boards]]"},
		{"[peripherals]\nenabled = 'yes'", "line 2: ", "true or false"},
		{"[[peripherals.boards]]\nboard = 'uno'", `line 2: the catalogue has no board "uno"`, `"arduino-uno"`},
		{"\n[[peripherals.boards]]\nboard = 'arduino-uno'", "line 2: arduino-uno has no path", "hardware discover"},
		{uno + "baud = '9600'", "line 4: peripherals.boards.baud cannot be this text", "no quotes"},
		{uno + "baud = 96", "line 4: baud cannot be 96", "300 to"},
		{uno + "transport = 'serail'", "line 4: ", `"serial"`},
		{uno + uno, "line 6: arduino-uno and arduino-uno-2 have the same path", "own port"},
		{"[mqtt]\nbroker = 'http://host'", "line 2: ", "tcp://"},
		{"[mqtt]\nbroker = 'host'\nkeep_alive = 60", "line 3: ", `"30s"`},
		{"[mqtt]\nbroker = 'tls://host'\nca_file = 'missing.pem'", "line 3: ", "check the path"},
		{"[mqtt]\nbroker = 'host'\npassword_env = 'EDGECLAW_UNSET'", "line 3: ", "environment"},
		{"[mqtt]\nbroker = 'host'\nlisten = '1883'", "line 3: ", "keep broker"},
		{"[mqtt]\nlisten = '0.0.0.0:1883'", "line 2: ", "[mqtt.users]"},
		{"[model]\nname = 'm'", "line 1: [model] has a name but no base_url", "http://"},
		{"[model]\nname = 'm'\nbase_url = 'ftp://host'", "line 3: ", "http"},
		{"[model]\napi_key_env = 'sk-secret'", "line 2: model.api_key_env is not a variable's name", "environment variable"},
		{"[sandbox]\nbackend = 'bwrap'", "line 2: ", "bubblewrap"},
		{"[policy.mqtt]\ndeny = [\n'read',\n'flsh']", `line 4: "flsh" is neither a class nor a tool`, `"flash"`},
		{"[policy.mqtt]\ndeny = ['fs_write']", "line 2: ", `"file_write"`},
		{"[policy.mqtt]\ndeny = ['hardwre_*']", `line 2: "hardwre_*" matches no tool`, "hardware_"},
		{"[policy.mqtt]\ndeny = ['shell:network']", "line 2: ", "hardware_flash:force"},
		{"[model]\nmax_rounds = 0", "line 2: ", "1 to 100"},
		{uno + "identify = '('", "line 4: identify", "meant as text"},
		{uno + "usb_port = 'left'", "line 4: ", "1-1.2"},
		{uno + "gdb = 'host:3333'", "line 4: gdb is for STM32s", "take it out"},
		{"[[peripherals.boards]]\nboard = 'nucleo-f401re'\nway = 'swd'", "line 3: ", "gdb"},
		{"[policy.mqtt]\ndeny = ['[']", "line 2: ", "glob"},
		{"[[cron]]\nname = 'a'\nschedule = '61 * * * *'\ntool = 'cron_list'", "line 3: ", ""},
		{job + "tool = 'cron_list'\ntimezone = 'Mars/Olympus'", "line 5: ", ""},
		{job + "tool = 'cron_lsit'", "line 4: ", `"cron_list"`},
		{job + "tool = 'glob_search'\nargs = { patern = '*' }", "line 5: ", `"pattern"`},
		{job + "tool = 'cron_list'\ndeliver = { channel = 'mqtt' }", "line 5: ", "set broker or listen"},
		{job + "tool = 'cron_list'\n" + job + "tool = 'cron_list'", `line 6: two jobs are named "a"`, "own name"},
		{strings.Repeat("#", 1<<20), "larger than the limit", "right file"},
	} {
		for _, text := range []string{test.text, "\ufeff" + strings.ReplaceAll(test.text, "\n", "\r\n")} {
			_, err := load(t, text, Options{})
			if err == nil {
				t.Errorf("%.200q loaded", text)
				continue
			}
			got := tools.AsError(err)
			if got.Code != config.BadConfig || !strings.Contains(got.Message, test.cause) || got.Hint == "" || !strings.Contains(got.Hint, test.fix) {
				t.Errorf("%.200q gave %s: %s (%s), want %s (%s)", text, got.Code, got.Message, got.Hint, test.cause, test.fix)
			}
		}
	}
}

func TestZeroClawsPeripheralsLoadAsTheyAre(t *testing.T) {
	var log bytes.Buffer
	daemon, err := load(t, `[peripherals]
enabled = true
datasheet_dir = "docs/datasheets"
[[peripherals.boards]]
board = "arduino-uno"
transport = "serial"
path = "/dev/ttyACM0"
baud = 115200
[[peripherals.boards]]
board = "rpi-gpio"
transport = "native"
[[peripherals.boards]]
board = "esp32"
transport = "serial"
path = "/dev/ttyUSB0"
`, Options{Logger: slog.New(slog.NewTextHandler(&log, nil))})
	testenv.Must(t, err)
	if list := daemon.boards.Peripherals(); len(list) != 2 || list[0].Name() != "arduino-uno" || list[1].Board().ID != "host" {
		t.Errorf("the boards are %v", list)
	}
	if strings.Contains(log.String(), "rpi-gpio") || !strings.Contains(log.String(), "esp32") {
		t.Errorf("the log should name the skipped board alone: %s", &log)
	}
}

func TestTheExampleConfig(t *testing.T) {
	example := string(testenv.Read(t, "../../config.toml.example"))
	if _, err := load(t, example, Options{}); err != nil {
		t.Errorf("it does not load: %v", err)
	}
	// Not all of its settings go together, but each must be a key with a fitting value.
	var all config.Config
	switchedOn := regexp.MustCompile(`(?m)^#([a-z\[])`).ReplaceAllString(example, "$1")
	if _, err := tomlfile.Decode("example", []byte(switchedOn), &all); err != nil {
		t.Errorf("with every setting on: %v", err)
	}
	var check func(reflect.Type)
	check = func(table reflect.Type) {
		for table.Kind() == reflect.Slice || table.Kind() == reflect.Pointer {
			table = table.Elem()
		}
		if table.Kind() != reflect.Struct {
			return
		}
		for field := range table.Fields() {
			if key := field.Tag.Get("toml"); key != "" {
				if !regexp.MustCompile(`\b` + key + `\b`).MatchString(example) {
					t.Errorf("it lacks the key %s", key)
				}
				check(field.Type)
			}
		}
	}
	check(reflect.TypeOf(all))
}

func TestEveryToolIsWellDeclared(t *testing.T) {
	daemon, err := load(t, "", Options{})
	testenv.Must(t, err)
	for _, tool := range daemon.registry.List() {
		if tool.Description == "" || strings.Contains(tool.Description, "\n") || !bytes.Contains(tool.Parameters, []byte(`"type":"object"`)) {
			t.Errorf("%s has the description %q and the schema %s", tool.Name, tool.Description, tool.Parameters)
		}
	}
}

func TestWithNoSandboxOnlyLocalCallersRunPrograms(t *testing.T) {
	const open = "[policy.mqtt]\nallow = ['exec']\n[sandbox]\nbackend = 'none'\n"
	request := tools.Request{Tool: "shell", Args: []byte(`{"command": "true"}`)}
	for _, test := range []struct {
		config  string
		origin  tools.Origin
		allowed bool
	}{{open, tools.MQTT, false}, {open, tools.CLI, true}, {open + "allow_remote_unconfined = true", tools.MQTT, true}} {
		daemon, err := load(t, test.config, Options{})
		testenv.Must(t, err)
		if reply := daemon.registry.Call(t.Context(), tools.Principal{Origin: test.origin}, request); reply.OK != test.allowed {
			t.Errorf("%s with %q got %+v", test.origin, test.config, reply.Error)
		}
	}
}

func TestEveryArgumentHasASchemaThatServersTake(t *testing.T) {
	daemon, err := load(t, "", Options{})
	testenv.Must(t, err)
	for _, tool := range daemon.registry.List() {
		var schema struct{ Properties map[string]map[string]any }
		if err := json.Unmarshal(tool.Parameters, &schema); err != nil {
			t.Errorf("%s: %v", tool.Name, err)
		}
	}
}
