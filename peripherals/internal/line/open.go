package line

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"go.bug.st/serial"
	"golang.org/x/sys/unix"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/procstat"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/tools"
)

// Opener opens a port. Tests put a simulated wire in the place of Open.
type Opener func(ctx context.Context, path string, baud int) (Port, error)

// Open opens a serial port for this process alone, at 8N1. A port that has just
// appeared is often busy or forbidden until udev and ModemManager are done with
// it, so those two failures get a second of retries.
func Open(ctx context.Context, path string, baud int) (Port, error) {
	for attempt := 0; ; attempt++ {
		port, err := openOnce(path, baud)
		if err == nil {
			return port, nil
		}
		code := tools.AsError(err).Code
		if attempt == 10 || code != peripherals.PortBusy && code != peripherals.PortDenied {
			return nil, err
		}
		if err := clock.Sleep(ctx, 100*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

// Inspect says why [Open] would fail, as far as that shows without opening the port.
// That this process has it open is no obstacle.
func Inspect(path string) error {
	device, status, err := resolve(path)
	if err != nil {
		return err
	}
	if err := unix.Access(device, unix.R_OK|unix.W_OK); err != nil {
		return explainOpen(path, err)
	}
	if holder := findHolder(device, &status, os.Getpid()); holder != "" {
		return busy(path, holder)
	}
	return nil
}

// resolve is done at each use: a by-id link follows its board to a new number.
func resolve(path string) (device string, status unix.Stat_t, err error) {
	if device, err = filepath.EvalSymlinks(path); err == nil {
		err = unix.Stat(device, &status)
	}
	switch {
	case err != nil:
		err = explainOpen(path, err)
	case status.Mode&unix.S_IFMT != unix.S_IFCHR:
		err = notAPort(path)
	}
	return device, status, err
}

func openOnce(path string, baud int) (Port, error) {
	device, status, err := resolve(path)
	if err != nil {
		return nil, err
	}
	// Looked up first, because opening resets the board under whoever has it,
	// and because most programs take no lock and root ignores one.
	if holder := findHolder(device, &status, 0); holder != "" {
		return nil, busy(path, holder)
	}
	// The library does not set close-on-exec, so no child may start until we have.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	port, err := serial.Open(device, &serial.Mode{BaudRate: baud})
	if err != nil {
		return nil, explainOpen(path, err)
	}
	if err := claimDescriptors(&status); err != nil {
		return nil, errors.Join(busy(path, "a program that has locked it"), port.Close())
	}
	return systemPort{port}, nil
}

// claimDescriptors finds the descriptors that the library keeps to itself (the
// port's, and a pipe), keeps them from child processes and takes the advisory
// lock that other serial programs respect.
func claimDescriptors(device *unix.Stat_t) error {
	entries, _ := os.ReadDir("/dev/fd")
	for _, entry := range entries {
		var status unix.Stat_t
		fd, _ := strconv.Atoi(entry.Name())
		if fd <= 2 || unix.Fstat(fd, &status) != nil {
			continue
		}
		isPort := status.Mode&unix.S_IFMT == unix.S_IFCHR && status.Rdev == device.Rdev
		if isPort || status.Mode&unix.S_IFMT == unix.S_IFIFO {
			unix.CloseOnExec(fd)
		}
		if isPort {
			if err := unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
				return err
			}
		}
	}
	return nil
}

// findHolder names a process that has the device open, among those that this
// user may look at.
func findHolder(device string, status *unix.Stat_t, exceptPID int) string {
	processes, _ := os.ReadDir("/proc")
	for _, process := range processes {
		pid, err := strconv.Atoi(process.Name())
		if err != nil || pid == exceptPID {
			continue
		}
		folder := filepath.Join("/proc", process.Name())
		descriptors, _ := os.ReadDir(folder + "/fd")
		for _, descriptor := range descriptors {
			if !leadsTo(folder+"/fd/"+descriptor.Name(), device, status) {
				continue
			}
			if pid == os.Getpid() {
				return "another board in this edgeclaw's config"
			}
			name, _ := os.ReadFile(folder + "/comm")
			// The second look is for a child that has become its program meanwhile.
			if !isStartingChild(folder, string(name)) && leadsTo(folder+"/fd/"+descriptor.Name(), device, status) {
				return fmt.Sprintf("%s (pid %d)", strings.TrimSpace(string(name)), pid)
			}
		}
	}
	return ""
}

// isStartingChild reports an edgeclaw's child between fork and exec, which for that
// moment has copies of all its parent's descriptors.
func isStartingChild(folder, name string) bool {
	ownName, _ := os.ReadFile("/proc/self/comm")
	stat, _ := os.ReadFile(folder + "/stat")
	return name == string(ownName) && procstat.Parse(stat).Forked
}

// leadsTo compares devices, since a container has its own names for them.
func leadsTo(descriptor, device string, status *unix.Stat_t) bool {
	// Only likely files are looked at, because one on a dead network disk would hang.
	if name, _ := os.Readlink(descriptor); name != device && !strings.HasPrefix(name, "/dev/") {
		return false
	}
	var held unix.Stat_t
	if unix.Stat(descriptor, &held) != nil || held.Mode&unix.S_IFMT != unix.S_IFCHR || held.Rdev != status.Rdev {
		return false
	}
	// Each container numbers its own pseudo-terminals from 0.
	return held.Dev == status.Dev || !strings.HasPrefix(device, "/dev/pts/")
}

func explainOpen(path string, err error) error {
	portErr, fromLibrary := errors.AsType[*serial.PortError](err)
	is := func(code serial.PortErrorCode) bool { return fromLibrary && portErr.Code() == code }
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, unix.ENXIO), errors.Is(err, unix.ENODEV):
		return tools.Errorf(peripherals.PortMissing, "the port %s is not there", path).
			WithHint("check the board's cable (some only charge), and compare config.toml with `edgeclaw hardware discover`")
	case is(serial.PortBusy):
		return busy(path, "another user's program")
	case is(serial.PermissionDenied), errors.Is(err, fs.ErrPermission):
		return tools.Errorf(peripherals.PortDenied, "this user may not open %s", path).
			WithHint("join its group with `sudo usermod -aG %s $USER`, then log in again", owningGroup(path))
	case is(serial.InvalidSerialPort):
		return fmt.Errorf("%w (%w)", notAPort(path), err)
	}
	return tools.Errorf(peripherals.LinkFailed, "cannot open %s: %v", path, err).WithHint("unplug the board and plug it in again")
}

func busy(path, holder string) error {
	return tools.Errorf(peripherals.PortBusy, "%s is in use by %s", path, holder).
		WithHint("close that first; `sudo fuser -v %s` shows who has the port", path)
}

func notAPort(path string) error {
	return tools.Errorf(peripherals.PortMissing, "%s is not a serial port", path).
		WithHint("set the board's path in config.toml to one from `edgeclaw hardware discover`")
}

func owningGroup(path string) string {
	var status unix.Stat_t
	if unix.Stat(path, &status) == nil && status.Gid != 0 {
		if group, err := user.LookupGroupId(strconv.Itoa(int(status.Gid))); err == nil {
			return group.Name
		}
	}
	return "dialout"
}

type systemPort struct{ serial.Port }

func (p systemPort) SetMode(baud int, evenParity bool) error {
	mode := &serial.Mode{BaudRate: baud}
	if evenParity {
		mode.Parity = serial.EvenParity
	}
	return p.Port.SetMode(mode)
}

func (p systemPort) SetDTR(asserted bool) error { return modemError(p.Port.SetDTR(asserted)) }

func (p systemPort) SetRTS(asserted bool) error { return modemError(p.Port.SetRTS(asserted)) }

func modemError(err error) error {
	if errors.Is(err, unix.ENOTTY) || errors.Is(err, unix.EINVAL) {
		return errors.ErrUnsupported
	}
	return err
}
