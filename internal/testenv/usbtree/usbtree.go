// Package usbtree makes up the part of Linux's /sys and /dev that shows USB
// devices, laid out as the kernel and udev lay it out.
package usbtree

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Device is something to plug in.
type Device struct {
	// ID is "vendor:product", and Position a socket such as "1-1.2".
	ID, Serial, Manufacturer, Product, Position string
	// Ports maps names such as "ttyACM0" or "ttyUSB0" to the paths that they are
	// links to, such as ptys. An empty path makes a plain file.
	Ports map[string]string
	// Disk is the name of its drive, such as "sda", and Mount the folder where
	// that is mounted.
	Disk, Mount string
}

// Tree is a host's root folder. It is safe for concurrent use, from any goroutine.
type Tree struct {
	// Root holds sys, dev and proc.
	Root string

	t       testing.TB
	mu      sync.Mutex
	plugged map[string]plugged
}

type plugged struct {
	made  []string // in the order of making
	mount string   // its line in the mount table
}

const controller = "sys/devices/platform/soc/3f980000.usb"

// New returns a host with a root hub and nothing plugged in.
func New(t testing.TB) *Tree { return At(t, t.TempDir()) }

// At is New in a given folder.
func At(t testing.TB, root string) *Tree {
	tree := &Tree{Root: root, t: t, plugged: map[string]plugged{}}
	tree.attributes(controller+"/usb1", "idVendor", "1d6b", "idProduct", "0002", "bDeviceClass", "09", "serial", "3f980000.usb")
	tree.attributes(controller+"/usb1/1-0:1.0", "bInterfaceClass", "09")
	tree.link("sys/bus/usb/devices/usb1", controller+"/usb1")
	tree.link("sys/bus/usb/devices/1-0:1.0", controller+"/usb1/1-0:1.0")
	tree.check(os.MkdirAll(tree.path("dev"), 0o755))
	tree.writeMounts()
	return tree
}

// Port is the path of a port or disk with this name.
func (tree *Tree) Port(name string) string { return tree.path("dev/" + name) }

// Plug plugs a device in, in place of any in its position. It appears on the
// bus last, when its ports are there.
func (tree *Tree) Plug(device Device) {
	tree.mu.Lock()
	defer tree.mu.Unlock()
	tree.unplug(device.Position)
	folder := deviceFolder(device.Position)
	vendor, product, _ := strings.Cut(strings.ToLower(device.ID), ":")
	class := "00"
	if strings.Contains(device.Product, "Hub") {
		class = "09"
	}
	tree.attributes(folder, "idVendor", vendor, "idProduct", product, "bDeviceClass", class,
		"serial", device.Serial, "manufacturer", device.Manufacturer, "product", device.Product)
	entry := plugged{made: []string{folder}}
	addInterface := func(number int, inside string) {
		name := fmt.Sprintf("%s:1.%d", device.Position, number)
		tree.attributes(filepath.Join(folder, name, inside), "uevent", "DEVTYPE=made_up")
		entry.made = append(entry.made, tree.link("sys/bus/usb/devices/"+name, folder+"/"+name))
	}
	addInterface(0, "")
	for i, name := range slices.Sorted(maps.Keys(device.Ports)) {
		inside, tail := "tty/"+name, fmt.Sprintf("-if%02d", 2*i)
		if strings.HasPrefix(name, "ttyUSB") { // usb-serial puts a port device in between
			inside, tail = name+"/"+inside, tail+"-port0"
		}
		addInterface(2*i, inside)
		if target := device.Ports[name]; target == "" {
			tree.check(os.WriteFile(tree.Port(name), nil, 0o600))
		} else {
			tree.check(os.Symlink(target, tree.Port(name)))
		}
		byID := "usb-" + strings.Join(strings.Fields(cmp.Or(device.Manufacturer, vendor)+" "+cmp.Or(device.Product, product)+" "+device.Serial), "_")
		entry.made = append(entry.made, "dev/"+name, tree.link("dev/serial/by-id/"+strings.ReplaceAll(byID, "/", "_")+tail, "dev/"+name))
	}
	if device.Disk != "" {
		addInterface(1, "host0/target0:0:0/0:0:0:0/block/"+device.Disk)
		tree.check(os.WriteFile(tree.Port(device.Disk), nil, 0o600))
		entry.made = append(entry.made, "dev/"+device.Disk)
	}
	if device.Mount != "" {
		entry.mount = "40 22 8:0 / " + strings.ReplaceAll(device.Mount, " ", `\040`) + " rw,nosuid,nodev - vfat " + tree.Port(device.Disk) + " rw\n"
	}
	entry.made = append(entry.made, tree.link("sys/bus/usb/devices/"+device.Position, folder))
	tree.plugged[device.Position] = entry
	tree.writeMounts()
}

// Unplug removes the device in a position, if there is one.
func (tree *Tree) Unplug(position string) {
	tree.mu.Lock()
	defer tree.mu.Unlock()
	tree.unplug(position)
	tree.writeMounts()
}

// Run makes a program seem to be running.
func (tree *Tree) Run(pid int, name string) { tree.attributes(fmt.Sprint("proc/", pid), "comm", name) }

func (tree *Tree) unplug(position string) {
	for _, made := range slices.Backward(tree.plugged[position].made) {
		tree.check(os.RemoveAll(tree.path(made)))
	}
	delete(tree.plugged, position)
}

// deviceFolder puts a device inside the hubs that it hangs from.
func deviceFolder(position string) string {
	if dot := strings.LastIndex(position, "."); dot >= 0 {
		return deviceFolder(position[:dot]) + "/" + position
	}
	bus, _, _ := strings.Cut(position, "-")
	return controller + "/usb" + bus + "/" + position
}

func (tree *Tree) writeMounts() {
	table := "22 1 179:2 / / rw,noatime - ext4 /dev/root rw\n"
	for _, entry := range tree.plugged {
		table += entry.mount
	}
	tree.attributes("proc/self", "mountinfo", strings.TrimSuffix(table, "\n"))
}

// attributes leaves out an empty value, as the kernel does a missing string.
func (tree *Tree) attributes(folder string, namesAndValues ...string) {
	tree.check(os.MkdirAll(tree.path(folder), 0o755))
	for pair := range slices.Chunk(namesAndValues, 2) {
		if pair[1] != "" {
			tree.check(os.WriteFile(tree.path(folder+"/"+pair[0]), []byte(pair[1]+"\n"), 0o644))
		}
	}
}

// link takes over a link of the same name, as udev does for clones.
func (tree *Tree) link(name, target string) string {
	relative, _ := filepath.Rel(filepath.Dir(name), target)
	tree.check(os.MkdirAll(filepath.Dir(tree.path(name)), 0o755))
	tree.check(os.RemoveAll(tree.path(name)))
	tree.check(os.Symlink(relative, tree.path(name)))
	return name
}

func (tree *Tree) path(name string) string { return filepath.Join(tree.Root, name) }

func (tree *Tree) check(err error) {
	if err != nil {
		tree.t.Errorf("making the USB tree: %v", err)
	}
}
