package discovery

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/stlink"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/usb"
	"github.com/edgeclaw/edgeclaw/tools"
)

const udevRules = "60-edgeclaw.rules"

func (s *scan) linkTo(device usb.Device) string {
	folder := s.bus.Path("dev/serial/by-id")
	links, _ := os.ReadDir(folder)
	for _, link := range links {
		if path := filepath.Join(folder, link.Name()); device.PortIndex(path) == 0 {
			return path
		}
	}
	return ""
}

// mountPoint is where the device's drive is mounted, or "".
func (s *scan) mountPoint(device usb.Device) (folder string) {
	for _, disk := range device.Disks {
		folder = cmp.Or(folder, stlink.MountPoint(s.bus, disk), stlink.MountPoint(s.bus, disk+"1"))
	}
	return folder
}

// driveCode is the board code in the drive's MBED.HTM, or "".
func driveCode(drive string) string {
	entries, _ := os.ReadDir(drive)
	for _, entry := range entries {
		if !strings.EqualFold(entry.Name(), "MBED.HTM") || !entry.Type().IsRegular() {
			continue
		}
		file, err := os.Open(filepath.Join(drive, entry.Name()))
		if err != nil {
			return ""
		}
		defer file.Close()
		page, _ := io.ReadAll(io.LimitReader(file, 4096))
		return stlink.BoardCode(page)
	}
	return ""
}

// rivals are the programs that take boards' ports.
func (s *scan) rivals(devices []Device) (found []*tools.Error) {
	if s.running("ModemManager") && !s.exists("etc/udev/rules.d/"+udevRules, "usr/lib/udev/rules.d/"+udevRules, "lib/udev/rules.d/"+udevRules) {
		found = append(found, tools.Errorf(peripherals.PortBusy, "ModemManager is running, and may talk to a board as its port appears").
			WithHint("install %s in /etc/udev/rules.d to keep it off", udevRules))
	}
	for _, device := range devices {
		switch {
		case device.Bridge == "" || len(device.Ports) > 0:
		case s.running("brltty"):
			found = append(found, tools.Errorf(peripherals.PortMissing,
				"the %s in USB port %s has no serial port, and brltty is running, which takes such chips for braille displays", device.Bridge, device.USBPort).
				WithHint("unless you use one, `sudo apt remove brltty` and plug the board in again"))
		default:
			found = append(found, tools.Errorf(peripherals.PortMissing, "the %s in USB port %s has no serial port", device.Bridge, device.USBPort).
				WithHint("its driver may be missing, or brltty may have taken it; `sudo dmesg` says which"))
		}
	}
	return found
}

func (s *scan) exists(anyOf ...string) bool {
	return slices.ContainsFunc(anyOf, func(name string) bool {
		_, err := os.Lstat(s.bus.Path(name))
		return err == nil
	})
}

func (s *scan) running(program string) bool {
	processes, _ := os.ReadDir(s.bus.Path("proc"))
	return slices.ContainsFunc(processes, func(process os.DirEntry) bool {
		name, _ := os.ReadFile(s.bus.Path("proc/" + process.Name() + "/comm"))
		return strings.TrimSpace(string(name)) == program
	})
}
