//go:build !linux

package host

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
	"periph.io/x/conn/v3/gpio"

	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/tools"
)

type ioctlFunc func() error

func ioctl() error { return errors.ErrUnsupported }

func (m *Machine) listLines() ([]*gpioLine, error) {
	return nil, tools.Errorf(tools.Unavailable, "the host's GPIO needs Linux").WithHint("use a board's pins")
}

func (m *Machine) request(*gpioLine, lineMode) (*os.File, error) { return nil, m.ioctl() }

func (m *Machine) requestEdges(*gpioLine, peripherals.Input) (*os.File, error) { return nil, m.ioctl() }

func readEdges(*os.File, func(bool)) error { return errors.ErrUnsupported }

func (m *Machine) reconfigure(*os.File, lineMode) error { return m.ioctl() }

func (m *Machine) level(*os.File) (gpio.Level, error) { return gpio.Low, m.ioctl() }

func (m *Machine) askThrottled() (uint64, error) { return 0, fs.ErrNotExist }

func blockSize(disk *unix.Statfs_t) uint64 { return uint64(disk.Bsize) }

func readOnly(disk *unix.Statfs_t) bool { return disk.Flags&unix.MNT_RDONLY != 0 }
