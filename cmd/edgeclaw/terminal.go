package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/service/approvals"
	"github.com/edgeclaw/edgeclaw/internal/tty"
	"github.com/edgeclaw/edgeclaw/tools"
)

// terminal is the person's side of a command: progress and questions on stderr,
// and answers on stdin.
type terminal struct {
	canDraw, canAsk bool
	lines           func() <-chan string
	keyboard        sync.Mutex // held by whoever reads it

	mu    sync.Mutex
	drawn string
}

func newTerminal() *terminal {
	attached := term.IsTerminal(int(os.Stderr.Fd()))
	t := &terminal{canDraw: attached && os.Getenv("TERM") != "dumb", canAsk: attached && term.IsTerminal(int(os.Stdin.Fd()))}
	// One reader for the process's life, since a read cannot be cancelled.
	t.lines = sync.OnceValue(func() <-chan string {
		lines := make(chan string)
		go func() {
			defer close(lines)
			input := bufio.NewScanner(t)
			for input.Buffer(nil, 1<<20); input.Scan(); {
				lines <- input.Text()
			}
		}()
		return lines
	})
	return t
}

func (t *terminal) progress(p tools.Progress) {
	const barWidth = 30
	if p.Stage == approvals.Stage { // a script's log must say why it stands still
		t.note(p.Note)
		return
	}
	line := oneLine(p.Stage)
	if p.Total > 0 {
		filled := int(barWidth * int64(max(0, min(p.Done, p.Total))) / int64(p.Total))
		line = fmt.Sprintf("%-8s [%s%s] %3d%%", line, strings.Repeat("#", filled), strings.Repeat(".", barWidth-filled), 100*int64(p.Done)/int64(p.Total))
	}
	width, _ := tty.Size()
	t.draw(tty.Clip(line+" "+oneLine(p.Note), width-1)) // a line that wraps cannot be drawn over
}

func oneLine(text string) string { return tty.Printable(strings.Join(strings.Fields(text), " ")) }

func (t *terminal) clearProgress() { t.draw("") }

func (t *terminal) draw(line string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.canDraw && line != t.drawn {
		fmt.Fprint(os.Stderr, "\r\x1b[K", line)
		t.drawn = line
	}
}

func (t *terminal) note(text string) {
	t.clearProgress()
	fmt.Fprintln(os.Stderr, "edgeclaw:", tty.Printable(text))
}

// Read takes nothing that is typed while a question is open.
func (t *terminal) Read(buffer []byte) (int, error) {
	for t.canAsk {
		tty.AwaitInput(nil, unix.Stdin)
		t.keyboard.Lock()
		if tty.AwaitInput(&unix.Timeval{}, unix.Stdin) != nil {
			defer t.keyboard.Unlock()
			break
		}
		t.keyboard.Unlock()
	}
	return os.Stdin.Read(buffer)
}

// ask has the keyboard for one question only, so that a command which runs next gets all of its input.
func (t *terminal) ask(ctx context.Context, question string) (approved, interrupted bool) {
	t.keyboard.Lock()
	defer t.keyboard.Unlock()
	t.clearProgress()
	asking, err := tty.Open(!t.canDraw)
	if err != nil {
		t.note("cannot ask for approval: " + err.Error())
		return false, false
	}
	defer asking.Close()
	if approved, interrupted = asking.Confirm(ctx, question); asking.DropKept() {
		t.note("what you typed before the question was dropped")
	}
	return approved, interrupted
}

func (t *terminal) approve(ctx context.Context, action tools.Action) (bool, error) {
	approved, interrupted := t.ask(ctx, question(action))
	if interrupted && ctx.Err() == nil { // Ctrl-C came as a key, and is meant for the whole command
		_ = unix.Kill(os.Getpid(), unix.SIGINT)
		_ = clock.Sleep(ctx, time.Second) // it runs out only if the signal is ignored
	}
	return approved, ctx.Err()
}
