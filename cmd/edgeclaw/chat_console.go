package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/edgeclaw/edgeclaw/tools"
)

// console is the terminal while edgeclaw reads it key by key. Ctrl-C is then a key
// and no signal, so it cannot reach a programmer that a flash has started.
type console struct {
	dumb   bool
	normal *unix.Termios
	// keys is closed when the terminal has gone.
	keys chan key
	// ahead was typed during a turn, and is for the next prompt.
	ahead []key

	changes chan os.Signal
	closing *os.File
	closed  chan struct{}
	reader  sync.WaitGroup
}

func openConsole(dumb bool) (*console, error) {
	normal, err := unix.IoctlGetTermios(unix.Stdin, getTermios)
	if err != nil {
		return nil, fmt.Errorf("reading the terminal's settings: %w", err)
	}
	woken, closing, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	c := &console{dumb: dumb, normal: normal, keys: make(chan key, 256), changes: make(chan os.Signal, 2), closing: closing, closed: make(chan struct{})}
	c.take()
	signal.Notify(c.changes, syscall.SIGWINCH, syscall.SIGCONT)
	c.reader.Go(func() {
		defer woken.Close()
		defer close(c.keys)
		decoder := keyDecoder{in: bufio.NewReader(stdinUntil{int(woken.Fd())})}
		for k, err := decoder.next(); err == nil; k, err = decoder.next() {
			if k.code == keyQuit {
				c.quit()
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
	if awaitInput(nil, unix.Stdin, s.woken).IsSet(s.woken) {
		return 0, io.EOF
	}
	return os.Stdin.Read(buffer)
}

// awaitInput returns the descriptors that can be read, or nil if none can in time.
// After a failure it returns them all.
func awaitInput(limit *unix.Timeval, descriptors ...int) *unix.FdSet {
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
func (c *console) take() {
	mode := *c.normal
	mode.Lflag &^= unix.ICANON | unix.ECHO | unix.ISIG | unix.IEXTEN
	mode.Iflag &^= unix.ICRNL | unix.IXON
	mode.Cc[unix.VMIN], mode.Cc[unix.VTIME] = 1, 0
	_ = unix.IoctlSetTermios(unix.Stdin, setTermios, &mode) // if the terminal has gone, the next read says so
	if !c.dumb {
		fmt.Fprint(os.Stderr, "\x1b[?2004h")
	}
}

func (c *console) restore() {
	_ = unix.IoctlSetTermios(unix.Stdin, setTermios, c.normal)
	if !c.dumb {
		fmt.Fprint(os.Stderr, "\x1b[?2004l")
	}
}

func (c *console) close() {
	signal.Stop(c.changes)
	close(c.closed)
	c.closing.Close()
	c.reader.Wait()
	c.restore()
}

func (c *console) quit() {
	c.restore()
	fmt.Fprintln(os.Stderr)
	os.Exit(exitFailed)
}

// suspend returns when the shell has brought the chat back, or at once if there is none.
func (c *console) suspend() {
	c.restore()
	_ = syscall.Kill(0, syscall.SIGTSTP)
	time.Sleep(100 * time.Millisecond) // the stop may come by way of another thread
	c.take()
}

func (c *console) keep(k key) {
	if len(c.ahead) < maxTyped {
		c.ahead = append(c.ahead, k)
	}
}

func (c *console) newEditor(prompt string, history []string) *editor {
	e := &editor{out: os.Stderr, size: screenSize, prompt: prompt, dumb: c.dumb, history: history}
	if c.dumb && c.normal.Lflag&unix.ECHO == 0 { // as in Emacs, which shows the line itself
		fmt.Fprint(os.Stderr, prompt)
		e.out = io.Discard
	}
	return e
}

// edit returns the key that ended the editing: Enter, Ctrl-C, Ctrl-Z, or Ctrl-D on an
// empty line. The end of ctx is a Ctrl-C, and that of the terminal a Ctrl-D.
func (c *console) edit(ctx context.Context, e *editor, next func(context.Context) (key, bool)) rune {
	for {
		if len(c.keys) == 0 || e.shown == "" {
			e.draw()
		}
		switch k, open := next(ctx); {
		case !open, k.code == keyEnd && len(e.line) == 0:
			e.leave("")
			return keyEnd
		case k.code == keyEnter, k.code == keySuspend:
			e.leave("")
			return k.code
		case k.code == keyInterrupt:
			e.leave("^C")
			return k.code
		case k.code == keyResized:
			e.redraw()
		default:
			e.press(k)
		}
	}
}

// anyKey begins with those that were typed ahead.
func (c *console) anyKey(ctx context.Context) (k key, open bool) {
	if len(c.ahead) == 0 {
		return c.newKey(ctx)
	}
	k, c.ahead = c.ahead[0], c.ahead[1:]
	return k, true
}

func (c *console) newKey(ctx context.Context) (k key, open bool) {
	select {
	case k, open = <-c.keys:
		return k, open
	case change := <-c.changes:
		if change == syscall.SIGCONT { // the shell has had the terminal
			c.take()
		}
		return key{code: keyResized}, true
	case <-ctx.Done():
		return key{code: keyInterrupt}, true
	}
}

// awaitPause keeps what is being typed for the next prompt, until the person has
// stopped. It is false if they interrupt.
func (c *console) awaitPause(ctx context.Context) bool {
	const inTransit, betweenKeys = 100 * time.Millisecond, 800 * time.Millisecond
	quiet := time.NewTimer(inTransit)
	defer quiet.Stop()
	for {
		if len(c.ahead) > 0 {
			quiet.Reset(betweenKeys)
		}
		select {
		case k, open := <-c.keys:
			if !open || k.code == keyInterrupt {
				return false
			}
			c.keep(k)
		case <-quiet.C:
			if len(c.keys) == 0 {
				return true
			}
			quiet.Reset(inTransit)
		case <-ctx.Done():
			return false
		}
	}
}

// approve takes as the answer only what is typed after the question has appeared.
func (c *console) approve(ctx context.Context, action tools.Action) (approved, interrupted bool) {
	if !c.awaitPause(ctx) {
		return false, true
	}
	text := question(action)
	lastLine := strings.LastIndexByte(text, '\n') + 1
	fmt.Fprint(os.Stderr, text[:lastLine])
	e := c.newEditor(text[lastLine:], nil)
	for {
		if ending := c.edit(ctx, e, c.newKey); ending != keySuspend {
			return ending == keyEnter && isYes(strings.TrimSpace(string(e.line))), ending == keyInterrupt
		}
	}
}
