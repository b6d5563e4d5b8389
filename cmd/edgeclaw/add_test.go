package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/usbtree"
	"github.com/edgeclaw/edgeclaw/peripherals/discovery"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestAddTakesWhatIsLeftOutFromUSB(t *testing.T) {
	devices := map[string]usbtree.Device{
		"uno":      {ID: "2341:0043", Serial: "007583", Position: "1-1", Ports: map[string]string{"ttyACM0": ""}},
		"clone":    {ID: "0403:6001", Serial: "SHARED", Position: "1-2", Ports: map[string]string{"ttyUSB0": ""}},
		"twin":     {ID: "0403:6001", Serial: "SHARED", Position: "1-3", Ports: map[string]string{"ttyUSB1": ""}},
		"leonardo": {ID: "2341:8036", Serial: "HIDPC", Position: "1-4", Ports: map[string]string{"ttyACM1": ""}},
		"probe":    {ID: "0483:3753", Serial: "PROBE", Position: "1-5", Ports: map[string]string{"ttyACM2": "", "ttyACM3": ""}},
		"keyboard": {ID: "046d:c31c", Position: "1-6"},
	}
	const hasUno = "[[peripherals.boards]]\nboard = 'arduino-uno'\nserial = '007583'\n"
	for _, test := range []struct {
		plugged, config string
		wanted          addition
		want            string
	}{
		{"uno keyboard", "", addition{}, `[name = "arduino-uno" board = "arduino-uno" serial = "007583"] []`},
		{"uno leonardo", hasUno, addition{}, `board = "arduino-leonardo" usb_port = "1-4"] [it has no serial number to rely on`},
		{"uno clone", "", addition{board: "Arduino-Nano", name: "pump"}, `[name = "pump" board = "arduino-nano" serial = "SHARED"]`},
		{"clone twin", hasUno, addition{board: "arduino-uno", path: "ttyUSB1"}, `[name = "arduino-uno-2" board = "arduino-uno" usb_port = "1-3"]`},
		{"uno", "", addition{usbPort: "1-1"}, `board = "arduino-uno" usb_port = "1-1"] []`},
		{"uno", "", addition{board: "arduino-mega", path: "ttyACM0"}, "calls itself arduino-uno, not arduino-mega"},
		{"uno", "", addition{board: "arduino-nano", path: "ttyAMA0"}, `ttyAMA0"] [the board is not there now`},
		{"probe", "", addition{board: "nucleo-f401re", path: "ttyACM3"}, `ttyACM3"] []`},
		{"probe", "", addition{board: "nucleo-f401re", settings: []config.Setting{{Key: "gdb", Value: "pi:3333"}}}, `"nucleo-f401re" gdb = "pi:3333"] []`},

		{"clone", "", addition{}, "give BOARD as one of arduino-"},
		{"", "", addition{path: "ttyAMA0"}, "USB does not tell"},
		{"uno clone", "", addition{}, "2 devices fit"},
		{"uno clone", "", addition{board: "arduino-uno"}, "2 devices fit"},
		{"clone twin", "", addition{board: "arduino-nano", serial: "shared"}, "choose one with --usb-port"},
		{"uno keyboard", hasUno, addition{}, "no new board is plugged in"},
		{"uno", hasUno, addition{path: "ttyACM0"}, "already, as arduino-uno"},
	} {
		tree := usbtree.New(t)
		for name := range strings.FieldsSeq(test.plugged) {
			tree.Plug(devices[name])
		}
		if test.wanted.root = tree.Root; test.wanted.path != "" {
			test.wanted.path = tree.Port(test.wanted.path)
		}
		settings, err := config.Parse(config.Home(tree.Root), "config.toml", []byte(test.config))
		testenv.Must(t, err)
		entry, notes, err := test.wanted.entry(settings, boards.Builtin())
		got := fmt.Sprint(entry, notes)
		if err != nil {
			got = err.Error() + "; " + tools.AsError(err).Hint
		}
		if !strings.Contains(got, test.want) {
			t.Errorf("%+v with %s: got %s, want %s", test.wanted, test.plugged, got, test.want)
		}
	}
}

func TestTheLineToPasteIsSafeAndGuessesNothing(t *testing.T) {
	for want, device := range map[string]discovery.Device{
		"add arduino-uno --serial 7583 --config 'my shed.toml'":     {Board: "arduino-uno", Serial: "7583", SerialUnique: true},
		`add arduino-uno --serial '$(x)'\''' `:                      {Board: "arduino-uno", Serial: "$(x)'", SerialUnique: true},
		"add BOARD --usb-port 1-2 --config 'my shed.toml'\nwhere B": {OneOf: []string{"a", "b"}, Serial: "0001", USBPort: "1-2"},
	} {
		if got := (&cli{configPath: "my shed.toml"}).adviseAdding(device); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
