package config

import (
	"math/rand/v2"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/tomlfile"
	"github.com/edgeclaw/edgeclaw/tools"
)

func parse(t *testing.T, text string) *Config {
	t.Helper()
	c, err := Parse("/home", "/etc/edgeclaw/config.toml", []byte(text))
	testenv.Must(t, err)
	c.file = tomlfile.File{}
	return c
}

func TestOnlyAConfigThatWasAskedForMustExist(t *testing.T) {
	home := Home(t.TempDir())
	if c, err := Load(home, ""); err != nil || c.Device == "" || c.MQTT.On() {
		t.Errorf("with no file: %+v, %v", c, err)
	}
	if _, err := Load(home, home.Config()); err == nil || tools.AsError(err).Code != BadConfig {
		t.Errorf("with a missing file: %v", err)
	}
}

func TestBoardsGetNamesAndAbsolutePaths(t *testing.T) {
	t.Setenv("HOME", "/pi")
	got := parse(t, `peripherals.boards = [{ board = "Arduino-Uno", path = "a" }, { board = "arduino-uno", path = "~/b", baud = 9600 }]`).Peripherals.Boards
	want := []Board{
		{Name: "arduino-uno", Board: "arduino-uno", Transport: "serial", Path: "/etc/edgeclaw/a", Baud: 115200},
		{Name: "arduino-uno-2", Board: "arduino-uno", Transport: "serial", Path: "/pi/b", Baud: 9600},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestHowAFileWasSavedMakesNoDifference(t *testing.T) {
	example := string(testenv.Read(t, "../../config.toml.example"))
	want := parse(t, example)
	keys := regexp.MustCompile(`^(\w+ =|\[.*\])`)
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
		text, end := pick("", "\ufeff"), pick("\n", "\r\n", "\r")
		for line := range strings.SplitSeq(example, "\n") {
			if !strings.HasPrefix(line, "[") && random.IntN(2) == 0 || seed%2 == 0 {
				line = keys.ReplaceAllStringFunc(line, strings.ToUpper)
			}
			text += pick("", "  ", "\t") + line + pick("", " ", end) + end
		}
		if got := parse(t, text); !reflect.DeepEqual(got, want) {
			t.Fatalf("seed %d gave %+v", seed, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	example, _ := os.ReadFile("../../config.toml.example")
	f.Add(example)
	f.Add([]byte("a = [[1], { b.c = [{}] }]\n[[cron]]\n[cron.args.x]\n[[cron.args.y]]"))
	f.Fuzz(func(t *testing.T, text []byte) {
		if _, err := Parse("/home", "config.toml", text); err != nil {
			if fault := tools.AsError(err); fault.Code != BadConfig || fault.Hint == "" {
				t.Errorf("%+v", fault)
			}
		}
	})
}
