package simulator

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// pty is the master side of the board's serial port.
type pty struct {
	master    *os.File
	connected atomic.Bool
}

// ServePTY puts the board on a new pty, and makes path a link to it until the
// board is closed. A pty has no DTR, so each open resets an Arduino.
func (b *Board) ServePTY(path string) error {
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		return fmt.Errorf("a simulated board needs a pty: %w", err)
	}
	p := &pty{master: master}
	device, err := p.prepare()
	var opens *os.File
	if err == nil {
		opens, err = watchOpens(device)
	}
	if err == nil {
		err = os.Symlink(device, path)
	}
	if err != nil {
		_, _ = master.Close(), opens.Close()
		return fmt.Errorf("putting a simulated board on a pty: %w", err)
	}
	opened := make(chan struct{}, 1)
	var workers sync.WaitGroup
	workers.Go(func() { b.resetOnOpen(opens, opened) })
	workers.Go(func() { p.forward(b, opened) })
	b.mu.Lock()
	defer b.mu.Unlock()
	b.host = p
	b.closers = append(b.closers, func() error {
		defer workers.Wait()
		return errors.Join(os.Remove(path), opens.Close(), master.Close())
	})
	return nil
}

// prepare unlocks the pty and makes it raw, so that nothing echoes.
func (p *pty) prepare() (device string, err error) {
	err = p.control(func(fd int) error {
		number, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
		if err != nil {
			return err
		}
		device = fmt.Sprintf("/dev/pts/%d", number)
		raw := unix.Termios{Cflag: unix.CS8 | unix.CREAD | unix.CLOCAL | unix.B115200}
		raw.Cc[unix.VMIN] = 1
		return errors.Join(unix.IoctlSetTermios(fd, unix.TCSETS, &raw), unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	})
	return device, err
}

func watchOpens(device string) (*os.File, error) {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("inotify: %w", err)
	}
	_, err = unix.InotifyAddWatch(fd, device, unix.IN_OPEN)
	return os.NewFile(uintptr(fd), "inotify"), err
}

func (b *Board) resetOnOpen(opens *os.File, opened chan<- struct{}) {
	defer close(opened)
	events := make([]byte, 1024)
	for {
		if _, err := opens.Read(events); err != nil {
			return
		}
		if b.resetsOnOpen() {
			b.boot(true)
		}
		select {
		case opened <- struct{}{}:
		default:
		}
	}
}

// forward passes each client's bytes on. Reading fails while there is no client.
func (p *pty) forward(board *Board, opened <-chan struct{}) {
	buffer := make([]byte, 1024)
	for range opened {
		p.connected.Store(true)
		for {
			n, err := p.master.Read(buffer)
			if err != nil {
				break
			}
			board.fromHost(buffer[:n], p.baud())
		}
		p.connected.Store(false)
		board.dropDTR(p.baud())
	}
}

func (p *pty) baud() (baud int) {
	_ = p.control(func(fd int) error { // once closed, no speed matters
		settings, err := unix.IoctlGetTermios(fd, unix.TCGETS2)
		if err == nil {
			baud = int(settings.Ospeed)
		} else if settings, err = unix.IoctlGetTermios(fd, unix.TCGETS); err == nil { // qemu-user has only this
			baud = namedSpeed(settings.Cflag)
		}
		return err
	})
	return baud
}

// namedSpeed is 0 for a speed that only TCGETS2 can tell.
func namedSpeed(flags uint32) int {
	return map[uint32]int{
		unix.B300: 300, unix.B600: 600, unix.B1200: 1200, unix.B2400: 2400, unix.B4800: 4800, unix.B9600: 9600,
		unix.B19200: 19200, unix.B38400: 38400, unix.B57600: 57600, unix.B115200: 115200, unix.B230400: 230400,
		unix.B460800: 460800, unix.B500000: 500000, unix.B921600: 921600, unix.B1000000: 1000000, unix.B2000000: 2000000,
	}[flags&unix.CBAUD]
}

func (p *pty) receive(data []byte) {
	if p.connected.Load() {
		_ = p.control(func(fd int) error { // what does not fit is lost, as on a wire
			_, err := unix.Write(fd, data)
			return err
		})
	}
}

func (p *pty) control(use func(fd int) error) error {
	raw, err := p.master.SyscallConn()
	if err != nil {
		return err
	}
	var useErr error
	err = raw.Control(func(fd uintptr) { useErr = use(int(fd)) })
	return errors.Join(err, useErr)
}
