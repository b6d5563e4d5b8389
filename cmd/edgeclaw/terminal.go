package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"
	"unicode"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/edgeclaw/edgeclaw/internal/service/approvals"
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
		t.note(printable(p.Note))
		return
	}
	line := printable(p.Stage)
	if p.Total > 0 {
		filled := int(barWidth * int64(max(0, min(p.Done, p.Total))) / int64(p.Total))
		line = fmt.Sprintf("%-8s [%s%s] %3d%%", p.Stage, strings.Repeat("#", filled), strings.Repeat(".", barWidth-filled), 100*int64(p.Done)/int64(p.Total))
	}
	width, _ := screenSize()
	t.draw(clipLine(line+" "+oneLine(p.Note), width-1)) // a line that wraps cannot be drawn over
}

// screenSize guesses for a serial console, which reports none.
func screenSize() (width, height int) {
	width, height, err := term.GetSize(int(os.Stderr.Fd()))
	if err != nil || width < 2 {
		return 80, 24
	}
	return width, height
}

func oneLine(text string) string { return printable(strings.Join(strings.Fields(text), " ")) }

func clipLine(line string, width int) string {
	used := 0
	for i, r := range line {
		if used += columns(r); used > width {
			return line[:i]
		}
	}
	return line
}

// columns is how wide a terminal draws a printable character.
func columns(r rune) int {
	switch {
	case unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf):
		return 0
	case r >= 0xff61 && r <= 0xffdc: // half-width forms
		return 1
	case unicode.In(r, unicode.Han, unicode.Hangul), r >= 0x3000 && r <= 0x33ff, r >= 0xff01 && r <= 0xff60, r >= 0x1f300 && r <= 0x1faff:
		return 2
	}
	return 1
}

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
	fmt.Fprintln(os.Stderr, "edgeclaw:", text)
}

// Read takes nothing that is typed while a question is open.
func (t *terminal) Read(buffer []byte) (int, error) {
	for t.canAsk {
		awaitInput(nil, unix.Stdin)
		t.keyboard.Lock()
		if awaitInput(&unix.Timeval{}, unix.Stdin) != nil {
			defer t.keyboard.Unlock()
			break
		}
		t.keyboard.Unlock()
	}
	return os.Stdin.Read(buffer)
}

// ask has the keyboard for one question only, so that a command which runs next gets all of its input.
func (t *terminal) ask(ctx context.Context, action tools.Action) (approved, interrupted bool) {
	t.keyboard.Lock()
	defer t.keyboard.Unlock()
	t.clearProgress()
	asking, err := openConsole(!t.canDraw)
	if err != nil {
		t.note("cannot ask for approval: " + err.Error())
		return false, false
	}
	defer asking.close()
	if approved, interrupted = asking.approve(ctx, action); len(asking.ahead) > 0 {
		t.note("what you typed before the question was dropped")
	}
	return approved, interrupted
}

func (t *terminal) approve(ctx context.Context, action tools.Action) (bool, error) {
	approved, interrupted := t.ask(ctx, action)
	if interrupted && ctx.Err() == nil { // Ctrl-C came as a key, and is meant for the whole command
		_ = unix.Kill(os.Getpid(), unix.SIGINT)
		select {
		case <-ctx.Done():
		case <-time.After(time.Second): // the signal is ignored
		}
	}
	return approved, ctx.Err()
}

func isYes(answer string) bool {
	return strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes")
}
