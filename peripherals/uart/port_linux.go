package uart

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	"github.com/tarm/serial"
	"golang.org/x/sys/unix"

	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/line"
	"github.com/edgeclaw/edgeclaw/tools"
)

// linuxPort has the port open twice. The library takes no lock and nothing can
// interrupt it, so all locking and waiting is done on a descriptor of our own.
type linuxPort struct {
	library *serial.Port
	own     *os.File
	baud    int
}

func open(ctx context.Context, path string, options Options) (port, error) {
	// This refuses a missing, busy or forbidden port as it does for any board.
	trial, err := line.Open(ctx, path, options.Baud)
	if err != nil {
		return nil, err
	}
	_ = trial.Close() // opening it again shows any trouble
	p := &linuxPort{baud: options.Baud}
	if p.own, err = os.OpenFile(path, os.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK, 0); err != nil {
		return nil, cannotOpen(path, err)
	}
	if err := p.setUp(path, options); err != nil {
		_ = p.Close() // the first failure says more
		return nil, err
	}
	return p, nil
}

func cannotOpen(path string, err error) error {
	return tools.Errorf(peripherals.LinkFailed, "cannot open %s: %v", path, err).WithHint("`sudo fuser -v %s` shows whether another program has just taken it", path)
}

func (p *linuxPort) setUp(path string, options Options) (err error) {
	if err := p.control(func(fd int) error { return unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB) }); err != nil {
		return cannotOpen(path, err)
	}
	format := options.Format
	p.library, err = serial.OpenPort(&serial.Config{
		Name: path, Baud: options.Baud, ReadTimeout: 100 * time.Millisecond,
		Size: format[0] - '0', Parity: serial.Parity(format[1]), StopBits: serial.StopBits(format[2] - '0'),
	})
	if err != nil {
		return cannotOpen(path, err)
	}
	var mode *unix.Termios
	var status unix.Stat_t
	if err := p.control(func(fd int) (err error) {
		mode, err = unix.IoctlGetTermios(fd, unix.TCGETS)
		return errors.Join(err, unix.Fstat(fd, &status), unix.IoctlSetInt(fd, unix.TIOCEXCL, 0))
	}); err != nil {
		return cannotOpen(path, err)
	}
	// A driver drops what its hardware lacks, and reports no error. A pty has no bits to frame.
	const firstPTY, lastPTY = 136, 143
	if major := unix.Major(status.Rdev); formatOf(mode.Cflag) != format && (major < firstPTY || major > lastPTY) {
		return tools.Errorf(peripherals.LinkFailed, "%s cannot do %s: it set %s", path, format, formatOf(mode.Cflag)).
			WithHint("a Raspberry Pi's mini UART (ttyS0) has no parity: use ttyAMA0 or a USB adapter")
	}
	return nil
}

func formatOf(flags uint32) string {
	format := []byte{'5' + byte(flags&unix.CSIZE/unix.CS6), 'N', '1'}
	switch flags & (unix.PARENB | unix.PARODD) {
	case unix.PARENB:
		format[1] = 'E'
	case unix.PARENB | unix.PARODD:
		format[1] = 'O'
	}
	if flags&unix.CSTOPB != 0 {
		format[2] = '2'
	}
	return string(format)
}

func (p *linuxPort) control(use func(fd int) error) (failure error) {
	raw, err := p.own.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) { failure = use(int(fd)) })
	}
	return errors.Join(err, failure)
}

// Read calls the library only once there is something to read, so a quiet line costs
// no wake-ups, and the library's io.EOF for a time-out is not taken for an unplugging.
func (p *linuxPort) Read(data []byte) (n int, failure error) {
	raw, err := p.own.SyscallConn()
	if err != nil {
		return 0, err
	}
	err = raw.Read(func(fd uintptr) (done bool) {
		ready := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
		if count, err := unix.Poll(ready, 0); count <= 0 {
			return err != nil // interrupted, so the caller must ask again
		}
		if n, failure = p.library.Read(data); errors.Is(failure, io.EOF) && ready[0].Revents == unix.POLLIN {
			failure = nil
		}
		return true
	})
	return n, errors.Join(err, failure)
}

func (p *linuxPort) Write(data []byte) (int, error) { return p.own.Write(data) }

func (p *linuxPort) send(ctx context.Context, data []byte) error {
	// The driver may have as much as a page still to send.
	const bitsPerByte, queued = 12, 4096
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second+time.Duration(len(data)+queued)*bitsPerByte*time.Second/time.Duration(p.baud))
	defer cancel()
	_ = p.own.SetWriteDeadline(time.Time{}) // if it is closed, so Write will say
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		_ = p.own.SetWriteDeadline(time.Now())
		close(interrupted)
	})
	n, err := p.Write(data)
	if !stop() {
		<-interrupted
	}
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return tools.Errorf(tools.AsError(ctx.Err()).Code, "%s took only %d of %d bytes", p.own.Name(), n, len(data)).WithHint("send less at a time")
	case err != nil:
		return tools.Errorf(peripherals.LinkFailed, "%s went away", p.own.Name()).WithHint("check the cable and the adapter")
	}
	return nil
}

func (p *linuxPort) Close() error {
	if p.library == nil {
		return p.own.Close()
	}
	_ = p.control(func(fd int) error { return unix.IoctlSetInt(fd, unix.TIOCNXCL, 0) }) // a pty would stay locked
	return errors.Join(p.own.Close(), p.library.Close())
}

func (*linuxPort) SetMode(int, bool) error { return errors.ErrUnsupported }

func (*linuxPort) SetDTR(bool) error { return errors.ErrUnsupported }

func (*linuxPort) SetRTS(bool) error { return errors.ErrUnsupported }
