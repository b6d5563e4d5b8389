package console

import (
	"regexp"
	"slices"
	"strings"
	"time"
)

// LineSilence ends a line that has no line end, such as a prompt.
const LineSilence = 250 * time.Millisecond

// Watch looks for a pattern in what is printed from some moment on.
type Watch struct {
	buffer  *Buffer
	pattern *regexp.Regexp // nil once stopped
	from    Cursor
	// looked is how far the pattern has been tried.
	looked Cursor
	// maybe is a match that the rest of its line could still spoil.
	matched, maybe bool
}

// Watch starts a line and a watch. A nil pattern never matches.
func (b *Buffer) Watch(pattern *regexp.Regexp) *Watch {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.midLine = false
	return b.watch(b.end(), pattern)
}

// WatchFrom is like Watch, from a cursor, and leaves the lines as they are.
func (b *Buffer) WatchFrom(from Cursor, pattern *regexp.Regexp) *Watch {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.watch(from, pattern)
}

func (b *Buffer) watch(from Cursor, pattern *regexp.Regexp) *Watch {
	w := &Watch{buffer: b, pattern: pattern, from: from, looked: from}
	if pattern != nil {
		b.watches = append(b.watches, w)
	}
	return w
}

// From is where the watch began.
func (w *Watch) From() Cursor { return w.from }

// Stop saves the work of matching. What was seen until now still counts. It does
// nothing to a nil watch.
func (w *Watch) Stop() {
	if w == nil {
		return
	}
	w.buffer.mu.Lock()
	defer w.buffer.mu.Unlock()
	w.look()
	w.pattern = nil
	w.buffer.watches = slices.DeleteFunc(w.buffer.watches, func(other *Watch) bool { return other == w })
}

// Matched reports whether the pattern has been printed.
func (w *Watch) Matched() bool {
	w.buffer.mu.Lock()
	defer w.buffer.mu.Unlock()
	w.look()
	return w.matched || w.maybe && time.Since(w.buffer.written) >= LineSilence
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

// keepUp looks before a flood can push a line out, and no sooner, so that a byte
// is looked at a few times however small the writes are.
func (w *Watch) keepUp() {
	starts := w.buffer.starts
	if w.buffer.end()-w.looked > maxBytes/2 || len(starts) > maxLines/2 && starts[len(starts)-maxLines/2].at > w.looked {
		w.look()
	}
}

func (w *Watch) look() {
	if w.pattern == nil || w.matched || w.looked == w.buffer.end() {
		return
	}
	w.looked = w.buffer.end()
	text := w.text()
	if starts := w.buffer.starts; w.from < w.buffer.first && starts[0].at < w.buffer.first {
		text = "\x00" + text // what is left of a line is not its start
	}
	w.maybe = w.pattern.MatchString(text)
	// "^count=1$" must not take the start of "count=12".
	w.matched = w.maybe && (strings.HasSuffix(text, "\n") || w.pattern.MatchString(text+"0"))
}
