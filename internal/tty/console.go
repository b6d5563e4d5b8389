// Package tty is the person's terminal: a line editor, questions that nothing typed
// ahead can answer, and text made safe to show.
package tty

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Console is the terminal while edgeclaw reads it key by key. Ctrl-C is then a key
// and no signal, so it cannot reach a programmer that a flash has started.
type Console struct {
	dumb   bool
	normal *unix.Termios
	keys   chan Key
	// ahead was typed during a turn, and is for the next prompt.
	ahead []Key

	changes chan os.Signal
	closing *os.File
	closed  chan struct{}
	reader  sync.WaitGroup
}

// Open takes the terminal until Close. A dumb one can only move its cursor back along its row.
func Open(dumb bool) (*Console, error) {
	normal, err := unix.IoctlGetTermios(unix.Stdin, getTermios)
	if err != nil {
		return nil, fmt.Errorf("reading the terminal's settings: %w", err)
	}
	woken, closing, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	c := &Console{dumb: dumb, normal: normal, keys: make(chan Key, 256), changes: make(chan os.Signal, 2), closing: closing, closed: make(chan struct{})}
	c.take()
	signal.Notify(c.changes, syscall.SIGWINCH, syscall.SIGCONT)
	c.reader.Go(func() {
		defer woken.Close()
		defer close(c.keys)
		decoder := keyDecoder{in: bufio.NewReader(stdinUntil{int(woken.Fd())})}
		for k, err := decoder.next(); err == nil; k, err = decoder.next() {
			if k.code == keyQuit {
				c.Quit()
			}
			select {
			case c.keys <- k:
			case <-c.closed:
			}
		}
	})
	return c, nil
}

// stdinUntil ends when its descriptor can be read, so that no read is left behind
// to take what is typed for the next reader.
type stdinUntil struct{ woken int }

func (s stdinUntil) Read(buffer []byte) (int, error) {
	if AwaitInput(nil, unix.Stdin, s.woken).IsSet(s.woken) {
		return 0, io.EOF
	}
	return os.Stdin.Read(buffer)
}

// AwaitInput returns the descriptors that can be read, or nil if none can in time.
// After a failure it returns them all.
func AwaitInput(limit *unix.Timeval, descriptors ...int) *unix.FdSet {
	for {
		var ready unix.FdSet
		for _, descriptor := range descriptors {
			ready.Set(descriptor)
		}
		switch n, err := unix.Select(slices.Max(descriptors)+1, &ready, nil, nil, limit); {
		case errors.Is(err, unix.EINTR):
		case err == nil && n == 0:
			return nil
		default:
			return &ready
		}
	}
}

// take leaves output as it is, so that whoever prints needs no care.
func (c *Console) take() {
	mode := *c.normal
	mode.Lflag &^= unix.ICANON | unix.ECHO | unix.ISIG | unix.IEXTEN
	mode.Iflag &^= unix.ICRNL | unix.IXON
	mode.Cc[unix.VMIN], mode.Cc[unix.VTIME] = 1, 0
	_ = unix.IoctlSetTermios(unix.Stdin, setTermios, &mode) // if the terminal has gone, the next read says so
	if !c.dumb {
		fmt.Fprint(os.Stderr, "\x1b[?2004h")
	}
}

func (c *Console) restore() {
	_ = unix.IoctlSetTermios(unix.Stdin, setTermios, c.normal)
	if !c.dumb {
		fmt.Fprint(os.Stderr, "\x1b[?2004l")
	}
}

// Close gives the terminal back as it was.
func (c *Console) Close() {
	signal.Stop(c.changes)
	close(c.closed)
	c.closing.Close()
	c.reader.Wait()
	c.restore()
}

// Quit gives the terminal back and ends the process with status 1, as Ctrl-\ does.
func (c *Console) Quit() {
	c.restore()
	fmt.Fprintln(os.Stderr)
	os.Exit(1)
}

// Suspend returns when the shell has brought the process back, or at once if there is none.
func (c *Console) Suspend() {
	c.restore()
	_ = syscall.Kill(0, syscall.SIGTSTP)
	time.Sleep(100 * time.Millisecond) // the stop may come by way of another thread
	c.take()
}

// Keys is for a caller who waits for something else. It is closed when the terminal has gone.
func (c *Console) Keys() <-chan Key { return c.keys }

// Keep saves one of Keys for the next line, and is false for Ctrl-C. It drops Ctrl-Z,
// which could halt a flash halfway.
func (c *Console) Keep(k Key) bool {
	if k.code != KeyInterrupt && k.code != KeySuspend && len(c.ahead) < maxTyped {
		c.ahead = append(c.ahead, k)
	}
	return k.code != KeyInterrupt
}

// DropKept forgets what was typed ahead, and reports whether there was any.
func (c *Console) DropKept() bool {
	defer func() { c.ahead = nil }()
	return len(c.ahead) > 0
}
