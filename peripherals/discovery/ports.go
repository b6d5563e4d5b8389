package discovery

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/line"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/usb"
	"github.com/edgeclaw/edgeclaw/tools"
)

// PortCheck is about one port or, with no Port, about something that threatens ports.
type PortCheck struct {
	// Configured is the board's name in the config, if it has one.
	Configured string
	Port       string
	// Obstacle is nil for a port that looks usable. Otherwise it has a code and a hint.
	Obstacle error
}

// CheckPorts looks for what would keep this process from the configured boards, and
// from any others that are plugged in.
func CheckPorts(options Options) (checks []PortCheck) {
	if options.Catalogue == nil {
		options.Catalogue = boards.Builtin()
	}
	s := scan{Options: options, bus: usb.Bus{Root: options.Root}}
	for _, name := range slices.Sorted(maps.Keys(s.Configured)) {
		if place := s.Configured[name]; place != (peripherals.Place{}) {
			port, err := (&usb.Finder{Bus: s.bus, Place: place}).Port()
			if err == nil {
				err = s.obstacle(port)
			}
			checks = append(checks, PortCheck{name, port, err})
		}
	}
	plugged, _ := Scan(options) // a host with no USB has only the ports above
	for _, device := range plugged.Devices {
		if device.Configured == "" && len(device.Ports) > 0 && (device.Board != "" || len(device.OneOf) > 0) {
			checks = append(checks, PortCheck{Port: device.Ports[0], Obstacle: s.obstacle(device.Ports[0])})
		}
		if err := s.probeDenied(device); err != nil {
			checks = append(checks, PortCheck{Obstacle: err})
		}
	}
	for _, rival := range s.rivals(plugged.Devices) {
		checks = append(checks, PortCheck{Obstacle: rival})
	}
	return checks
}

// obstacle puts a console first: it also explains why the port is held or forbidden.
func (s *scan) obstacle(port string) error {
	device, err := filepath.EvalSymlinks(port)
	if err != nil {
		return line.Inspect(port)
	}
	name := filepath.Base(device)
	active, _ := os.ReadFile(s.bus.Path("sys/class/tty/console/active"))
	getty := "serial-getty@" + name + ".service"
	switch {
	case slices.Contains(strings.Fields(string(active)), name):
		return tools.Errorf(peripherals.PortBusy, "%s is the kernel's serial console, whose messages and login prompt reach the board", port).
			WithHint("in `sudo raspi-config`, under Interface Options and Serial Port, refuse the login shell and keep the hardware; "+
				"or take console=serial0 or console=%s out of the kernel's command line; then reboot", name)
	case s.exists("run/systemd/units/invocation:"+getty, "etc/systemd/system/getty.target.wants/"+getty):
		return tools.Errorf(peripherals.PortBusy, "%s has a login prompt on it, which takes what the board sends", port).
			WithHint("`sudo systemctl disable --now %s`", getty)
	}
	return line.Inspect(port)
}

// probeDenied is about an ST-Link's own USB node, which OpenOCD opens.
func (s *scan) probeDenied(device Device) error {
	if !strings.HasPrefix(device.USBID, "0483:37") {
		return nil
	}
	number := func(attribute string) string {
		text, _ := os.ReadFile(s.bus.Path("sys/bus/usb/devices/" + device.USBPort + "/" + attribute))
		return strings.TrimSpace(string(text))
	}
	node := s.bus.Path(fmt.Sprintf("dev/bus/usb/%03s/%03s", number("busnum"), number("devnum")))
	if !errors.Is(unix.Access(node, unix.R_OK|unix.W_OK), fs.ErrPermission) {
		return nil
	}
	return tools.Errorf(peripherals.PortDenied, "this user may not open the ST-Link in USB port %s, as OpenOCD must", device.USBPort).
		WithHint("install %s in /etc/udev/rules.d, join the group dialout, and plug it in again", udevRules)
}
