package console

import (
	"regexp"
	"strings"
	"time"
)

// lineSilence ends a line that has no line end, such as a prompt.
const lineSilence = 250 * time.Millisecond

// Watch looks for a pattern in what is printed from some moment on.
type Watch struct {
	buffer  *Buffer
	pattern *regexp.Regexp
	from    Cursor
	// maybe is a match that the rest of its line could still spoil.
	matched, maybe bool
}

// Watch starts a line and a watch, in place of the last. A nil pattern never matches.
func (b *Buffer) Watch(pattern *regexp.Regexp) *Watch {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.midLine, b.watch = false, &Watch{buffer: b, pattern: pattern, from: b.end()}
	return b.watch
}

// Stop saves the work of matching. What was seen until now still counts.
func (w *Watch) Stop() {
	w.buffer.mu.Lock()
	defer w.buffer.mu.Unlock()
	if w.buffer.watch == w {
		w.buffer.watch = nil
	}
}

// Matched reports whether the pattern has been printed.
func (w *Watch) Matched() bool {
	w.buffer.mu.Lock()
	defer w.buffer.mu.Unlock()
	return w.matched || w.maybe && time.Since(w.buffer.written) >= lineSilence
}

// Text is what is still kept of the output, with lines that end in LF alone.
func (w *Watch) Text() string {
	w.buffer.mu.Lock()
	defer w.buffer.mu.Unlock()
	return w.text()
}

func (w *Watch) text() string {
	text := string(w.buffer.text[max(0, w.from-w.buffer.first):])
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
}

func (w *Watch) look() {
	if w.pattern == nil || w.matched {
		return
	}
	text := w.text()
	w.maybe = w.pattern.MatchString(text)
	// "^count=1$" must not take the start of "count=12".
	w.matched = w.maybe && (strings.HasSuffix(text, "\n") || w.pattern.MatchString(text+"0"))
}
