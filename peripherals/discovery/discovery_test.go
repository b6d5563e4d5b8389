package discovery

import (
	"encoding/json"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/usbtree"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/tools"
)

func scanned(t *testing.T, tree *usbtree.Tree, configured map[string]peripherals.Place) Result {
	t.Helper()
	result, err := Scan(Options{Root: tree.Root, Configured: configured})
	testenv.Must(t, err)
	return result
}

func TestTheToolDescribesAnUnoWithoutOpeningItsPort(t *testing.T) {
	tree, port := usbtree.New(t), filepath.Join(t.TempDir(), "port")
	testenv.Must(t, syscall.Mkfifo(port, 0o600)) // opening it would never return
	tree.Plug(usbtree.Device{ID: "0424:9514", Product: "USB Hub", Position: "1-1"})
	tree.Plug(usbtree.Device{ID: "2341:0043", Manufacturer: "Arduino", Product: "Uno", Serial: "7583", Position: "1-1.2", Ports: map[string]string{"ttyACM0": port}})
	registry := tools.NewRegistry(tools.Options{})
	testenv.Must(t, registry.Add(New(Options{Root: tree.Root, Configured: map[string]peripherals.Place{"pump": {Serial: "7583"}, "away": {USBPort: "1-4"}}})...))

	reply := registry.Call(t.Context(), tools.Principal{Origin: tools.MQTT}, tools.Request{Tool: "hardware_discover"})
	var got Result
	testenv.Must(t, json.Unmarshal(reply.Result, &got))
	want := Result{Devices: []Device{{
		USBID: "2341:0043", Product: "Uno", Serial: "7583", SerialUnique: true, USBPort: "1-1.2", Ports: []string{tree.Port("ttyACM0")},
		ByID: tree.Port("serial/by-id/usb-Arduino_Uno_7583-if00"), Configured: "pump", Board: "arduino-uno",
	}}}
	if !reflect.DeepEqual(got, want) || len(registry.ForModel(tools.Principal{Origin: tools.CLI})) != 0 {
		t.Errorf("got  %+v\nwant %+v, hidden from the model", got, want)
	}
}

func TestABoardIsNamedOnlyWhenCertain(t *testing.T) {
	page := func(code string) string {
		return "<head>\r\n<meta http-equiv=\"refresh\" content=\"0; url=http://mbed.org/device/?code=" + code + "0221AB\"/>"
	}
	for name, test := range map[string]struct {
		id, file, page     string
		board, note        string
		among, butNotAmong string
	}{
		"a Mega":                       {id: "2a03:0042", board: "arduino-mega"},
		"a Leonardo in its bootloader": {id: "2341:0036", board: "arduino-leonardo"},
		"a clone":                      {id: "1a86:7523", among: "arduino-nano", butNotAmong: "arduino-leonardo"},
		"a keyboard":                   {id: "046d:c31c"},
		"an ST-Link with no drive":     {id: "0483:374b", among: "nucleo-f411re", butNotAmong: "qemu-stm32f405"},
		"an ST-Link with its drive":    {id: "0483:374b", file: "MBED.HTM", page: page("0720"), board: "nucleo-f401re"},
		"a drive in lower case":        {id: "0483:374e", file: "mbed.htm", page: page("0836"), board: "nucleo-h743zi"},
		"a drive with no code":         {id: "0483:374b", file: "MBED.HTM", page: "\x00\xff", among: "nucleo-f401re"},
		"a Nucleo that is not known":   {id: "0483:374b", file: "MBED.HTM", page: page("0705"), note: "board code 0705"},
	} {
		t.Run(name, func(t *testing.T) {
			tree := usbtree.New(t)
			device := usbtree.Device{ID: test.id, Position: "1-1", Ports: map[string]string{"ttyACM0": ""}, Disk: "sda"}
			if test.file != "" {
				device.Mount = filepath.Dir(testenv.Write(t, t.TempDir(), "my board/"+test.file, test.page))
			}
			tree.Plug(device)
			result := scanned(t, tree, nil)
			got := result.Devices[0]
			if got.Board != test.board || slices.Contains(got.OneOf, test.butNotAmong) || got.Drive != device.Mount ||
				len(got.OneOf) > 0 != (test.among != "") || test.among != "" && !slices.Contains(got.OneOf, test.among) ||
				!strings.Contains(strings.Join(result.Notes, ""), test.note) {
				t.Errorf("got %+v", result)
			}
		})
	}
}

func TestOnlyATrustworthySerialNumberIsUnique(t *testing.T) {
	for _, test := range []struct {
		id, serial string
		want       bool
	}{
		{"0403:6001", "AH06W0EQ", true}, {"0403:6001", "twin1234", false}, {"0403:6001", "A50285BI", false}, {"10c4:ea60", "0001", false},
		{"1a86:7523", "", false}, {"0483:3748", "Qÿp\x06IrU", false}, {"2341:8036", "HIDPC", false},
	} {
		tree := usbtree.New(t)
		tree.Plug(usbtree.Device{ID: test.id, Serial: test.serial, Position: "1-1"})
		tree.Plug(usbtree.Device{ID: "0403:6001", Serial: "TWIN1234", Position: "1-2"})
		if got := scanned(t, tree, nil).Devices[0]; got.SerialUnique != test.want {
			t.Errorf("got %+v", got)
		}
	}
}

func TestNotesSayWhatIsInTheWay(t *testing.T) {
	port := func(name string) map[string]string { return map[string]string{name: ""} }
	for _, test := range []struct {
		running    string
		ports      map[string]string
		configured map[string]peripherals.Place
		want       string
	}{
		{running: "brltty", ports: port("ttyUSB0")},
		{running: "ModemManager", ports: port("ttyUSB0"), want: "ModemManager is running"},
		{running: "brltty", want: "the CH340 in USB port 1-1 has no serial port, and brltty is running"},
		{running: "sshd", want: "its driver may be missing"},
		{ports: port("ttyUSB0"), configured: map[string]peripherals.Place{"pump": {Serial: "X"}}, want: "pump: the USB device with serial number X could be any of 2"},
		{ports: port("ttyUSB0"), configured: map[string]peripherals.Place{"a": {USBPort: "1-1"}, "b": {Serial: "X", USBPort: "1-1"}}, want: "a and b are the same"},
	} {
		tree := usbtree.New(t)
		tree.Run(411, test.running)
		tree.Plug(usbtree.Device{ID: "1a86:7523", Serial: "X", Position: "1-1", Ports: test.ports})
		tree.Plug(usbtree.Device{ID: "1a86:7523", Serial: "X", Position: "1-2", Ports: port("ttyUSB1")})
		notes := scanned(t, tree, test.configured).Notes
		if len(notes) != min(1, len(test.want)) || !strings.Contains(strings.Join(notes, ""), test.want) {
			t.Errorf("got %q, want %q", notes, test.want)
		}
	}
}

func TestAHostWithNoSysfsSaysWhy(t *testing.T) {
	_, err := Scan(Options{Root: t.TempDir()})
	if err == nil || tools.AsError(err).Code != tools.Unavailable || !strings.Contains(tools.AsError(err).Hint, "/sys") {
		t.Errorf("got %v", err)
	}
}

func TestTheUdevRulesCoverTheCatalogue(t *testing.T) {
	rules := string(testenv.Read(t, "../../packaging/udev/60-edgeclaw.rules"))
	covered := func(id, effect string) bool {
		vendor, product, _ := strings.Cut(id, ":")
		for rule := range strings.Lines(rules) {
			rest, ok := strings.CutPrefix(rule, `ATTRS{idVendor}=="`+vendor+`", ATTRS{idProduct}=="`)
			products, effects, _ := strings.Cut(rest, `"`)
			if ok && slices.Contains(strings.Split(products, "|"), product) && strings.Contains(effects, effect) {
				return true
			}
		}
		return false
	}
	const ignore, access = `ENV{ID_MM_DEVICE_IGNORE}="1"`, `GROUP="dialout"`
	for _, board := range boards.Builtin().Boards() {
		for _, id := range slices.Concat(board.USB, board.BootloaderUSB) {
			if !covered(id, ignore) || !board.Chip.IsAVR() && !covered(id, access) {
				t.Errorf("%s's %s has no rule", board.ID, id)
			}
		}
	}
	var bridges int
	for line := range strings.Lines(string(testenv.Read(t, "../../boards/catalogue/bridges.toml"))) {
		if id, _, _ := strings.Cut(strings.TrimPrefix(line, `"`), `"`); boards.Builtin().Bridge(id) != "" {
			if bridges++; !covered(id, ignore) {
				t.Errorf("the bridge %s has no rule", id)
			}
		}
	}
	if bridges == 0 {
		t.Error("found no bridges to check")
	}
}
