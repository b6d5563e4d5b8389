// Package usb lists USB devices from Linux's sysfs. It opens none of them, since
// opening an Arduino's port resets it.
package usb

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Device is one USB device.
type Device struct {
	// ID is "vendor:product" in lower-case hexadecimal.
	ID, Serial, Product string
	// Position is the socket that it is in, such as "1-1.2".
	Position string
	// Ports and Disks are the paths of its serial ports and block devices.
	Ports, Disks []string
	Hub          bool
}

// PortIndex says which of the device's ports a path leads to, or -1 for none.
func (d Device) PortIndex(path string) int {
	wanted, err := os.Stat(path)
	if err != nil {
		return -1
	}
	return slices.IndexFunc(d.Ports, func(port string) bool {
		info, err := os.Stat(port)
		return err == nil && os.SameFile(info, wanted)
	})
}

// Bus is a host's USB devices.
type Bus struct {
	// Root is the folder that holds sys and dev. The default is "/".
	Root string
}

// Devices lists what is plugged in, in order of position.
func (b Bus) Devices() []Device {
	var devices []Device
	for _, folder := range b.glob("sys/bus/usb/devices/*-*") {
		attribute := func(name string) string {
			text, _ := os.ReadFile(b.Path(folder + "/" + name))
			return strings.TrimSpace(string(text))
		}
		vendor := attribute("idVendor")
		if vendor == "" { // an interface
			continue
		}
		device := Device{
			Serial: attribute("serial"), Product: attribute("product"), Hub: attribute("bDeviceClass") == "09",
			Position: path.Base(folder),
			Ports:    b.nodes(folder+"/*:*/tty/tty*", folder+"/*:*/tty*/tty/tty*"), // CDC ACM, then usb-serial
			Disks:    b.nodes(folder + "/*:*/host*/target*/*/block/*"),
		}
		// Read last, this leaves out a device that was unplugged half-way through.
		if product := attribute("idProduct"); product != "" {
			device.ID = vendor + ":" + product
			devices = append(devices, device)
		}
	}
	return devices
}

func (b Bus) nodes(patterns ...string) (paths []string) {
	for _, pattern := range patterns {
		for _, match := range b.glob(pattern) {
			paths = append(paths, b.Path("dev/"+path.Base(match)))
		}
	}
	return paths
}

func (b Bus) glob(pattern string) []string {
	matches, _ := fs.Glob(os.DirFS(b.Path("")), pattern)
	return matches
}

// Path is where a name such as "dev/ttyACM0" is on this host.
func (b Bus) Path(name string) string { return filepath.Join(cmp.Or(b.Root, "/"), name) }

// Owner finds the device that a serial port, or a link to one, belongs to.
func (b Bus) Owner(path string) (Device, bool) {
	for _, device := range b.Devices() {
		if device.PortIndex(path) >= 0 {
			return device, true
		}
	}
	return Device{}, false
}
