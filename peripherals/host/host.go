// Package host reaches the computer that edgeclaw runs on: its GPIO, its I²C, SPI
// and 1-Wire buses, and its own health.
//
// Nothing is opened before its first use, and a bus is open only during a call.
package host

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"
	"periph.io/x/conn/v3/i2c"
	"periph.io/x/conn/v3/spi"
	"periph.io/x/host/v3/sysfs"

	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/tools"
)

// BadReading is a sensor's answer that cannot be trusted.
const BadReading tools.Code = "bad_reading"

// Options configure a [Machine].
type Options struct {
	// Disk is a folder on the disk that host_status reports on. The default is "/".
	Disk string
}

// Machine is this computer. It is safe for concurrent use.
type Machine struct {
	options Options
	// root holds dev, proc and sys. Tests put their own in the place of it, and of
	// the three ways to a device.
	root    string
	ioctl   ioctlFunc
	openI2C func(bus int) (i2c.BusCloser, error)
	openSPI func(bus, chipSelect int) (spi.PortCloser, error)

	configured atomic.Bool
	// spiTurn is full during a transfer: a port's mode is shared by all who open it.
	spiTurn chan struct{}
	gpio    gpioState
}

// New touches no device.
func New(options Options) *Machine {
	options.Disk = cmp.Or(options.Disk, "/")
	return &Machine{
		options: options, root: "/", ioctl: ioctl, spiTurn: make(chan struct{}, 1),
		openI2C: func(bus int) (i2c.BusCloser, error) { return sysfs.NewI2C(bus) },
		openSPI: func(bus, chipSelect int) (spi.PortCloser, error) { return sysfs.NewSPI(bus, chipSelect) },
	}
}

// Peripheral returns the machine's GPIO as a peripheral, and switches its bus tools
// on. There can be only one.
func (m *Machine) Peripheral(name string) (peripherals.Pinned, error) {
	if m.configured.Swap(true) {
		return nil, tools.Errorf(tools.InvalidArgs, "another board is the host already").WithHint("keep one entry, with all the pins in it")
	}
	return header{m, name}, nil
}

// Tools returns host_status, and the tools for the buses.
func (m *Machine) Tools() []*tools.Tool {
	return []*tools.Tool{m.statusTool(), m.i2cScanTool(), m.i2cTransferTool(), m.spiTool(), m.oneWireTool()}
}

func (m *Machine) available() error {
	if m.configured.Load() {
		return nil
	}
	return tools.Errorf(tools.Unavailable, "the host's own buses are switched off").
		WithHint(`add a [[peripherals.boards]] entry with board = "host" to config.toml`)
}

// glob returns paths as they are below the root.
func (m *Machine) glob(pattern string) []string {
	paths, _ := fs.Glob(os.DirFS(m.root), pattern)
	return paths
}

// read returns one of the kernel's small text files.
func (m *Machine) read(path string) (string, error) {
	file, err := os.Open(filepath.Join(m.root, path))
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, 16<<10))
	return strings.Trim(string(text), "\x00 \t\r\n"), err
}

// bus is a kind of device file.
type bus struct{ name, pattern, group, enable string }

// check comes before periph's own open, whose errors hide their cause.
func (m *Machine) check(kind bus, device string) error {
	file, err := os.OpenFile(filepath.Join(m.root, device), os.O_RDWR, 0)
	if err == nil {
		return file.Close()
	}
	if errors.Is(err, fs.ErrPermission) {
		return m.denied(device, kind.group)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return tools.Errorf(peripherals.LinkFailed, "cannot open /%s: %v", device, errors.Unwrap(err)).WithHint("`dmesg` may say why")
	}
	hint := kind.enable
	if others := m.glob(kind.pattern); len(others) > 0 {
		hint += "; this host has /" + strings.Join(others, ", /")
	}
	return tools.Errorf(peripherals.PortMissing, "the %s bus /%s is not there", kind.name, device).WithHint("%s", hint)
}

func (m *Machine) denied(device, usualGroup string) error {
	var status unix.Stat_t
	if unix.Stat(filepath.Join(m.root, device), &status) == nil && status.Gid != 0 {
		if group, err := user.LookupGroupId(strconv.Itoa(int(status.Gid))); err == nil {
			usualGroup = group.Name
		}
	}
	return tools.Errorf(peripherals.PortDenied, "this user may not open /%s", device).
		WithHint("join its group with `sudo usermod -aG %s $USER`, then log in again", usualGroup)
}
