package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"golang.org/x/term"

	"github.com/edgeclaw/edgeclaw/internal/service/approvals"
	"github.com/edgeclaw/edgeclaw/tools"
)

// terminal is the person's side of a command: progress and questions on stderr,
// and answers on stdin.
type terminal struct {
	canDraw, canAsk bool
	lines           func() <-chan string

	mu    sync.Mutex
	drawn string
}

func newTerminal() *terminal {
	attached := term.IsTerminal(int(os.Stderr.Fd()))
	return &terminal{
		canDraw: attached && os.Getenv("TERM") != "dumb",
		canAsk:  attached && term.IsTerminal(int(os.Stdin.Fd())),
		// One reader for the process's life, since a read cannot be cancelled.
		lines: sync.OnceValue(func() <-chan string {
			lines := make(chan string)
			go func() {
				defer close(lines)
				input := bufio.NewScanner(os.Stdin)
				for input.Buffer(nil, 1<<20); input.Scan(); {
					lines <- input.Text()
				}
			}()
			return lines
		}),
	}
}

func (t *terminal) progress(p tools.Progress) {
	const barWidth = 30
	if p.Stage == approvals.Stage { // a script's log must say why it stands still
		t.note(printable(p.Note))
		return
	}
	line := p.Stage
	if p.Total > 0 {
		filled := barWidth * min(p.Done, p.Total) / p.Total
		line = fmt.Sprintf("%-8s [%s%s] %3d%%", p.Stage, strings.Repeat("#", filled), strings.Repeat(".", barWidth-filled), 100*int64(p.Done)/int64(p.Total))
	}
	line += " " + strings.Join(strings.Fields(printable(p.Note)), " ")
	// A line that wraps cannot be drawn over.
	if width, _, err := term.GetSize(int(os.Stderr.Fd())); err == nil && width > 1 {
		line = fmt.Sprintf("%.*s", width-1, line)
	}
	t.draw(line)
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

// readLine fails with io.EOF when there is no more input.
func (t *terminal) readLine(ctx context.Context, prompt string) (string, error) {
	t.clearProgress()
	if t.canAsk {
		fmt.Fprint(os.Stderr, prompt)
	}
	select {
	case line, more := <-t.lines():
		if !more {
			return "", io.EOF
		}
		return strings.TrimSpace(line), nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func (t *terminal) approve(ctx context.Context, action tools.Action) (bool, error) {
	answer, _ := t.readLine(ctx, question(action)) // no answer is a no
	return strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes"), ctx.Err()
}
