package usb

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/tools"
)

// Finder follows one board, whatever its port is called now. It is safe for
// concurrent use.
type Finder struct {
	Bus   Bus
	Place peripherals.Place
	// Twins are the ids under which the board can come back with another serial
	// number, as a Leonardo's bootloader does.
	Twins []string

	mu   sync.Mutex
	last Device
	// port is which of the device's ports the path led to when it was first seen.
	port int
	// cloned is set once the place has been seen to fit several devices. From then
	// on only the position tells the board from its clones.
	cloned bool
}

// Device finds the board on the bus. It never picks among several.
func (f *Finder) Device() (Device, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.find()
}

func (f *Finder) find() (Device, error) {
	devices := f.Bus.Devices()
	fitting := f.fitting(devices)
	// The kernel hands a port's name, and udev a clone's link, to whichever device
	// comes next, so a path counts for less than the board's last position.
	if i := slices.IndexFunc(devices, f.isLast); i >= 0 && (len(fitting) == 0 || f.byPath()) {
		f.cloned = f.cloned || len(fitting) > 1
		f.last = devices[i]
		return f.last, nil
	}
	switch {
	case len(fitting) == 0 && runtime.GOOS != "linux":
		return Device{}, tools.Errorf(peripherals.PortMissing, "%s was not found, and looking on USB needs Linux", f.String()).
			WithHint("set the board's path in config.toml to its port: `ls /dev/cu.*` lists them")
	case len(fitting) == 0:
		return Device{}, tools.Errorf(peripherals.PortMissing, "%s is not there", f.String()).
			WithHint("check the board's cable (some only charge); `edgeclaw hardware discover` shows what is plugged in")
	case len(fitting) > 1:
		f.cloned = true
		return Device{}, tools.Errorf(peripherals.WrongBoard, "%s could be any of %d devices", f.String(), len(fitting)).
			WithHint("name it by usb_port in config.toml: %q and %q both fit", fitting[0].Position, fitting[1].Position)
	case f.cloned && fitting[0].Position != f.last.Position:
		return Device{}, tools.Errorf(peripherals.WrongBoard, "%s has a clone, which may be the one in USB port %s", f.String(), fitting[0].Position).
			WithHint("name it by usb_port in config.toml")
	}
	if fitting[0].Position != f.last.Position || len(f.last.Ports) == 0 {
		f.port = max(0, fitting[0].PortIndex(f.Place.Path))
	}
	f.last = fitting[0]
	return f.last, nil
}

func (f *Finder) byPath() bool { return f.Place.Serial == "" && f.Place.USBPort == "" }

// fitting keeps the devices that the place describes.
func (f *Finder) fitting(devices []Device) []Device {
	place := f.Place
	fits := func(d Device) bool {
		return (place.Serial == "" || strings.EqualFold(d.Serial, place.Serial)) && (place.USBPort == "" || d.Position == place.USBPort)
	}
	if f.byPath() {
		i := slices.IndexFunc(devices, func(d Device) bool { return d.PortIndex(place.Path) >= 0 })
		if i < 0 {
			return nil
		}
		owner, byID := devices[i], filepath.Base(filepath.Dir(place.Path)) == "by-id"
		fits = func(d Device) bool {
			return d.Position == owner.Position || byID && d.ID == owner.ID && d.Serial == owner.Serial && d.Product == owner.Product
		}
	}
	return slices.DeleteFunc(slices.Clone(devices), func(d Device) bool { return !fits(d) })
}

func (f *Finder) isLast(d Device) bool {
	same := d.ID == f.last.ID && d.Serial == f.last.Serial
	twin := d.ID != f.last.ID && slices.Contains(f.Twins, d.ID)
	return d.Position == f.last.Position && (same || twin)
}

// Port is the path of the board's serial port, which need not be on USB.
func (f *Finder) Port() (string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	device, err := f.find()
	if err != nil && f.byPath() && tools.AsError(err).Code == peripherals.PortMissing {
		if _, missing := os.Stat(f.Place.Path); !os.IsNotExist(missing) {
			return f.Place.Path, nil
		}
	}
	switch {
	case err != nil:
		return "", err
	case f.port >= len(device.Ports):
		return "", tools.Errorf(peripherals.PortMissing, "the device in USB port %s has no serial port", device.Position).
			WithHint("if it is a CH340, brltty may have taken it: `sudo apt remove brltty`")
	case device.PortIndex(f.Place.Path) == f.port:
		return f.Place.Path, nil
	}
	return device.Ports[f.port], nil
}

// String names the board's place for a person.
func (f *Finder) String() string {
	switch {
	case f.Place.Serial != "":
		return "the USB device with serial number " + f.Place.Serial
	case f.Place.USBPort != "":
		return "the device in USB port " + f.Place.USBPort
	}
	return "the port " + cmp.Or(f.Place.Path, "of this board")
}
