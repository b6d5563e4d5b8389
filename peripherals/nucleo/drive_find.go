package nucleo

import (
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/stlink"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/usb"
	"github.com/edgeclaw/edgeclaw/tools"
)

// probe finds the board's ST-Link. It never picks among several.
func (w *driveWay) probe() (usb.Device, error) {
	if w.options.Place != (peripherals.Place{}) {
		return w.finder.Device()
	}
	probes := slices.DeleteFunc(w.finder.Bus.Devices(), func(d usb.Device) bool { return !w.isProbe(d) })
	switch len(probes) {
	case 0:
		return usb.Device{}, tools.Errorf(peripherals.PortMissing, "no ST-Link is plugged in").
			WithHint("check the board's cable (some only charge), or set drive in config.toml to where its drive is mounted")
	case 1:
		return probes[0], nil
	}
	return usb.Device{}, tools.Errorf(peripherals.WrongBoard, "%d ST-Links are plugged in", len(probes)).
		WithHint("set serial in config.toml to the one that is meant, such as %q or %q", probes[0].Serial, probes[1].Serial)
}

func (w *driveWay) isProbe(device usb.Device) bool {
	return strings.HasPrefix(device.ID, "0483:37") || slices.Contains(w.options.Board.USB, device.ID)
}

// disk is the block device of the board's ST-Link.
func (w *driveWay) disk() (string, error) {
	probe, err := w.probe()
	switch {
	case err != nil:
		return "", err
	case !w.isProbe(probe):
		return "", tools.Errorf(peripherals.WrongBoard, "%s is not an ST-Link: its USB id is %s", w.finder, probe.ID).
			WithHint("set drive in config.toml to where the ST-Link's drive is mounted, or correct the board's serial or usb_port")
	case len(probe.Disks) == 0:
		return "", tools.Errorf(peripherals.PortMissing, "the ST-Link in USB port %s shows no drive", probe.Position).
			WithHint(`some have none, and it needs the usb-storage module; way = "gdb" does without`)
	}
	return probe.Disks[0], nil
}

func (w *driveWay) mountPoint(disk string) string { return stlink.MountPoint(w.finder.Bus, disk) }
