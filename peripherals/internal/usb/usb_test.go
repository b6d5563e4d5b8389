package usb

import (
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/usbtree"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/tools"
)

// The paths are written out as udevadm shows them, so as not to rest on usbtree.
func TestDevicesAreReadFromTheKernelsLayout(t *testing.T) {
	bus := Bus{Root: filepath.Join(t.TempDir(), "odd [name]")}
	const hub = "sys/devices/platform/soc/20980000.usb/usb1/1-1"
	for name, text := range map[string]string{
		"../idVendor": "1d6b", "../idProduct": "0002", "idVendor": "0424", "idProduct": "9514", "bDeviceClass": "09",
		"1-1.1/idVendor": "1a86", "1-1.1/idProduct": "7523", "1-1.1/product": "USB Serial",
		"1-1.1/1-1.1:1.0/ttyUSB0/tty/ttyUSB0/dev": "188:0",
		"1-1.2/idVendor": "0483", "1-1.2/idProduct": "374b", "1-1.2/serial": "066DFF",
		"1-1.2/1-1.2:1.2/tty/ttyACM0/dev":                         "166:0",
		"1-1.2/1-1.2:1.1/host0/target0:0:0/0:0:0:0/block/sda/dev": "8:0",
		"1-1.3/idVendor": "2341", // on its way out
	} {
		testenv.Write(t, bus.Path(hub), name, text+"\n")
	}
	testenv.Must(t, os.MkdirAll(bus.Path("sys/bus/usb/devices"), 0o755))
	for _, folder := range []string{"..", "", "1-1.1", "1-1.1/1-1.1:1.0", "1-1.2", "1-1.2/1-1.2:1.2", "1-1.3"} {
		target := bus.Path(hub + "/" + folder)
		testenv.Must(t, os.Symlink(target, bus.Path("sys/bus/usb/devices/"+filepath.Base(target))))
	}
	want := []Device{
		{ID: "0424:9514", Position: "1-1", Hub: true},
		{ID: "1a86:7523", Position: "1-1.1", Product: "USB Serial", Ports: []string{bus.Path("dev/ttyUSB0")}},
		{ID: "0483:374b", Position: "1-1.2", Serial: "066DFF", Ports: []string{bus.Path("dev/ttyACM0")}, Disks: []string{bus.Path("dev/sda")}},
	}
	if got := bus.Devices(); !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func device(id, serial, position string, ports ...string) usbtree.Device {
	d := usbtree.Device{ID: id, Serial: serial, Position: position, Ports: map[string]string{}}
	for _, port := range ports {
		d.Ports[port] = ""
	}
	return d
}

func TestFinderFollowsItsBoardAndNeverGuesses(t *testing.T) {
	const (
		uno, ch340, ftdi, leonardo, caterina = "2341:0043", "1a86:7523", "0403:6001", "2341:8036", "2341:0036"
		missing, wrong                       = string(peripherals.PortMissing), string(peripherals.WrongBoard)
		link                                 = "serial/by-id/usb-1a86_7523-if00-port0"
	)
	type plugged = []usbtree.Device
	type moment struct {
		plugged plugged
		want    string // a name under dev, or an error's code
	}
	for name, test := range map[string]struct {
		place   peripherals.Place
		moments []moment
	}{
		"a serial number is followed to any port and socket": {peripherals.Place{Serial: "ab12"}, []moment{
			{plugged{device(uno, "AB12", "1-1", "ttyACM0")}, "ttyACM0"},
			{nil, missing},
			{plugged{device(uno, "CD34", "1-1", "ttyACM0")}, missing},
			{plugged{device(uno, "CD34", "1-1", "ttyACM0"), device(uno, "AB12", "1-2.4", "ttyACM1")}, "ttyACM1"},
		}},
		"a position tells clones apart": {peripherals.Place{USBPort: "1-1.2"}, []moment{
			{plugged{device(ch340, "", "1-1.1", "ttyUSB0"), device(ch340, "", "1-1.2", "ttyUSB1")}, "ttyUSB1"},
			{plugged{device(ch340, "", "1-1.1", "ttyUSB1"), device(ch340, "", "1-1.2", "ttyUSB0")}, "ttyUSB0"},
			{plugged{device(ch340, "", "1-1.1", "ttyUSB1")}, missing},
			{plugged{device(ch340, "", "1-1.2")}, missing},
		}},
		"a shared serial number is refused, also when only the clone is left": {peripherals.Place{Serial: "A5"}, []moment{
			{plugged{device(ftdi, "A5", "1-1", "ttyUSB0")}, "ttyUSB0"},
			{plugged{device(ftdi, "A5", "1-1", "ttyUSB0"), device(ftdi, "A5", "1-2", "ttyUSB1")}, wrong},
			{plugged{device(ftdi, "A5", "1-2", "ttyUSB1")}, wrong},
			{plugged{device(ftdi, "A5", "1-1", "ttyUSB2")}, "ttyUSB2"},
		}},
		"a by-id link that clones share is refused": {peripherals.Place{Path: link}, []moment{
			{plugged{device(ch340, "", "1-1", "ttyUSB0"), device(ch340, "", "1-2", "ttyUSB1")}, wrong},
		}},
		"a clone that takes over the link is not followed": {peripherals.Place{Path: link}, []moment{
			{plugged{device(ch340, "", "1-1", "ttyUSB0")}, link},
			{plugged{device(ch340, "", "1-1", "ttyUSB0"), device(ch340, "", "1-2", "ttyUSB1")}, "ttyUSB0"},
			{plugged{device(ch340, "", "1-2", "ttyUSB1")}, wrong},
		}},
		"a renumbered port is found, though another board has its old name": {peripherals.Place{Path: "ttyACM0"}, []moment{
			{plugged{device(uno, "AB12", "1-1", "ttyACM0")}, "ttyACM0"},
			{plugged{device(uno, "AB12", "1-1", "ttyACM1")}, "ttyACM1"},
			{plugged{device(uno, "AB12", "1-1", "ttyACM1"), device(uno, "CD34", "1-2", "ttyACM0")}, "ttyACM1"},
		}},
		"the second of two ports stays the second": {peripherals.Place{Path: "ttyACM1"}, []moment{
			{plugged{device("0483:3753", "S", "1-1", "ttyACM0", "ttyACM1")}, "ttyACM1"},
			{plugged{device("0483:3753", "S", "1-1", "ttyACM1", "ttyACM2")}, "ttyACM2"},
		}},
		"a Leonardo is followed into its bootloader and out": {peripherals.Place{Serial: "HIDPC"}, []moment{
			{plugged{device(leonardo, "HIDPC", "1-1", "ttyACM0")}, "ttyACM0"},
			{plugged{device(caterina, "", "1-2", "ttyACM0")}, missing},
			{plugged{device(caterina, "", "1-1", "ttyACM1")}, "ttyACM1"},
			{plugged{device(leonardo, "", "1-1", "ttyACM2")}, "ttyACM2"},
		}},
		"a port that is not on USB is itself": {peripherals.Place{Path: "../proc/self/mountinfo"}, []moment{{nil, "../proc/self/mountinfo"}}},
	} {
		t.Run(name, func(t *testing.T) {
			tree := usbtree.New(t)
			if test.place.Path != "" {
				test.place.Path = tree.Port(test.place.Path)
			}
			finder := &Finder{Bus: Bus{Root: tree.Root}, Place: test.place, Twins: []string{leonardo, caterina}}
			for i, moment := range test.moments {
				for _, d := range moment.plugged {
					tree.Plug(d)
				}
				if port, err := finder.Port(); err == nil && port != tree.Port(moment.want) || err != nil && string(tools.AsError(err).Code) != moment.want {
					t.Fatalf("moment %d: got %q and %v, want %s", i, port, err, moment.want)
				}
				for _, d := range moment.plugged {
					tree.Unplug(d.Position)
				}
			}
		})
	}
}

func TestOwnerIsFoundThroughLinks(t *testing.T) {
	tree, pty := usbtree.New(t), testenv.Write(t, t.TempDir(), "pty", "")
	tree.Plug(usbtree.Device{ID: "2341:0043", Position: "1-3", Ports: map[string]string{"ttyACM0": pty}})
	for path, want := range map[string]string{pty: "1-3", tree.Port("ttyACM0"): "1-3", tree.Root: "", "": ""} {
		if owner, ok := (Bus{Root: tree.Root}).Owner(path); owner.Position != want || ok != (want != "") {
			t.Errorf("%q belongs to %+v", path, owner)
		}
	}
}
