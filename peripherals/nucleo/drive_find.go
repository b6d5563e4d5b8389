package nucleo

import (
	"bufio"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/usb"
	"github.com/edgeclaw/edgeclaw/tools"
)

// driveMaxMountLine is far more than two paths need. Only an overlay's list of
// layers is longer, and that comes after all that is read.
const driveMaxMountLine = 64 << 10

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

// mountPoint is where disk is mounted, or "". Every mount of it shows the same.
func (w *driveWay) mountPoint(disk string) string {
	table, err := os.Open(w.finder.Bus.Path("proc/self/mountinfo"))
	if err != nil {
		return ""
	}
	defer table.Close()
	mounts := parseDriveMounts(table)
	for i, mount := range mounts {
		hidden := slices.ContainsFunc(mounts[i+1:], func(later driveMount) bool { return later.point == mount.point })
		if !hidden && driveSameFile(mount.source, disk) {
			return mount.point
		}
	}
	return ""
}

func driveSameFile(a, b string) bool {
	if !strings.HasPrefix(a, "/") || strings.HasPrefix(a, "//") { // such as tmpfs, or a server's share
		return false
	}
	first, _ := os.Stat(a)
	second, _ := os.Stat(b)
	return os.SameFile(first, second)
}

// driveMount is a file system that is mounted whole.
type driveMount struct{ source, point string }

// parseDriveMounts reads the format of /proc/PID/mountinfo, and skips what is not.
func parseDriveMounts(table io.Reader) (mounts []driveMount) {
	lines := bufio.NewReaderSize(table, driveMaxMountLine)
	for continued := false; ; {
		line, cut, err := lines.ReadLine()
		if err != nil {
			return mounts
		}
		before, after, _ := strings.Cut(string(line), " - ")
		mount, system := strings.Split(before, " "), strings.Split(after, " ")
		if !continued && len(mount) >= 6 && len(system) >= 2 && mount[3] == "/" && strings.HasPrefix(mount[4], "/") {
			mounts = append(mounts, driveMount{source: unescapeMountPath(system[1]), point: unescapeMountPath(mount[4])})
		}
		continued = cut
	}
}

// unescapeMountPath undoes the kernel's octal escapes, such as \040 for a space.
func unescapeMountPath(field string) string {
	var path []byte
	for i := 0; i < len(field); i++ {
		value := field[i]
		if value == '\\' && i+3 < len(field) {
			if escaped, err := strconv.ParseUint(field[i+1:i+4], 8, 8); err == nil {
				value, i = byte(escaped), i+3
			}
		}
		path = append(path, value)
	}
	return string(path)
}
