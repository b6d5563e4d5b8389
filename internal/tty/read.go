package tty

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// NewLine begins a line. history has the oldest first.
func (c *Console) NewLine(prompt string, history []string) *Line {
	e := &Line{out: os.Stderr, size: Size, prompt: prompt, dumb: c.dumb, history: history}
	if c.dumb && c.normal.Lflag&unix.ECHO == 0 { // as in Emacs, which shows the line itself
		fmt.Fprint(os.Stderr, prompt)
		e.out = io.Discard
	}
	return e
}

// Secret begins a line that is never shown.
func Secret() *Line { return &Line{out: io.Discard, size: Size} }

// Edit returns the key that ended the editing: Enter, Ctrl-C, Ctrl-Z, or Ctrl-D on an
// empty line. The end of ctx is a Ctrl-C, and that of the terminal a Ctrl-D.
func (c *Console) Edit(ctx context.Context, e *Line) rune { return c.edit(ctx, e, c.anyKey) }

func (c *Console) edit(ctx context.Context, e *Line, next func(context.Context) (Key, bool)) rune {
	for {
		if len(c.keys) == 0 || e.shown == "" {
			e.draw()
		}
		switch k, open := next(ctx); {
		case !open, k.code == KeyEnd && len(e.line) == 0:
			e.leave("")
			return KeyEnd
		case k.code == KeyEnter, k.code == KeySuspend:
			e.leave("")
			return k.code
		case k.code == KeyInterrupt:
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
func (c *Console) anyKey(ctx context.Context) (k Key, open bool) {
	if len(c.ahead) == 0 {
		return c.newKey(ctx)
	}
	k, c.ahead = c.ahead[0], c.ahead[1:]
	return k, true
}

func (c *Console) newKey(ctx context.Context) (k Key, open bool) {
	select {
	case k, open = <-c.keys:
		return k, open
	case change := <-c.changes:
		if change == syscall.SIGCONT { // the shell has had the terminal
			c.take()
		}
		return Key{code: keyResized}, true
	case <-ctx.Done():
		return Key{code: KeyInterrupt}, true
	}
}

// awaitPause keeps what is being typed for the next prompt, until the person has
// stopped. It is false if they interrupt.
func (c *Console) awaitPause(ctx context.Context) bool {
	const inTransit, betweenKeys = 100 * time.Millisecond, 800 * time.Millisecond
	quiet := time.NewTimer(inTransit)
	defer quiet.Stop()
	for {
		if len(c.ahead) > 0 {
			quiet.Reset(betweenKeys)
		}
		select {
		case k, open := <-c.keys:
			if !open || !c.Keep(k) {
				return false
			}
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

// Confirm takes as the answer only what is typed after the question has appeared.
func (c *Console) Confirm(ctx context.Context, question string) (yes, interrupted bool) {
	if !c.awaitPause(ctx) {
		return false, true
	}
	lastLine := strings.LastIndexByte(question, '\n') + 1
	fmt.Fprint(os.Stderr, question[:lastLine])
	e := c.NewLine(question[lastLine:], nil)
	for {
		if ending := c.edit(ctx, e, c.newKey); ending != KeySuspend {
			return ending == KeyEnter && IsYes(e.String()), ending == KeyInterrupt
		}
	}
}
