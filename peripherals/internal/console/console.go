// Package console keeps what a board printed lately.
package console

import (
	"bytes"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"
)

const (
	maxBytes = 32 << 10
	maxLines = 1024
)

// A Cursor counts the bytes that came before a place in the output.
type Cursor = int64

// Line is one line, or as much of it as has come, with the time that it began.
type Line struct {
	Time time.Time `json:"time"`
	Text string    `json:"text"`
	// Partial is a line whose end has not come. The rest of it has the same time.
	Partial bool `json:"partial,omitempty"`
}

type lineStart struct {
	at   Cursor
	time time.Time
}

// Buffer drops its oldest output first. The zero value is ready, and safe for
// concurrent use.
type Buffer struct {
	mu      sync.Mutex
	text    []byte
	first   Cursor // of text
	starts  []lineStart
	midLine bool
	written time.Time
	watches []*Watch
	taps    []*func([]byte)
	grown   chan struct{} // nil while nobody waits
}

// Write never fails or blocks.
func (b *Buffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	for part := range bytes.Lines(data) {
		if !b.midLine {
			b.starts = append(b.starts, lineStart{b.end(), now})
		}
		b.text, b.midLine = append(b.text, part...), !bytes.HasSuffix(part, []byte("\n"))
	}
	b.written = now
	for _, watch := range b.watches {
		watch.keepUp()
	}
	for _, tap := range b.taps {
		(*tap)(data)
	}
	if b.grown != nil {
		close(b.grown)
		b.grown = nil
	}
	keepFrom := max(b.first, b.end()-maxBytes)
	if len(b.starts) > maxLines {
		keepFrom = max(keepFrom, b.starts[len(b.starts)-maxLines].at)
	}
	b.text, b.first = b.text[keepFrom-b.first:], keepFrom
	for len(b.starts) > 1 && b.starts[1].at <= keepFrom {
		b.starts = b.starts[1:]
	}
	return len(data), nil
}

func (b *Buffer) end() Cursor { return b.first + Cursor(len(b.text)) }

// End is the cursor after the last byte, and when that came.
func (b *Buffer) End() (Cursor, time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.end(), b.written
}

// Grown returns a channel that the next write closes.
func (b *Buffer) Grown() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.grown == nil {
		b.grown = make(chan struct{})
	}
	return b.grown
}

// Tap gives every write to receive, until stop. receive must not block, keep its
// argument or use the buffer.
func (b *Buffer) Tap(receive func([]byte)) (stop func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.taps = append(b.taps, &receive)
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.taps = slices.DeleteFunc(b.taps, func(tap *func([]byte)) bool { return tap == &receive })
	}
}

// Since returns the output after a cursor, the cursor after that, and how many
// bytes of it have been dropped. Half a character is left for the next call.
func (b *Buffer) Since(from Cursor) (lines []Line, next Cursor, lost int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	lines, next = []Line{}, max(from, b.end()-Cursor(unfinishedRune(b.text)))
	for i, start := range b.starts {
		end, last := next, i+1 == len(b.starts)
		if !last {
			end = min(next, b.starts[i+1].at)
		}
		if begin := max(start.at, from, b.first); begin < end {
			text := strings.TrimRight(string(b.text[begin-b.first:end-b.first]), "\r\n")
			lines = append(lines, Line{start.time, strings.ToValidUTF8(text, "\ufffd"), last && b.midLine})
		}
	}
	return lines, next, max(0, b.first-from)
}

// BytesSince is Since for output that is not text.
func (b *Buffer) BytesSince(from Cursor) (data []byte, next Cursor, lost int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return bytes.Clone(b.text[max(0, from-b.first):]), b.end(), max(0, b.first-from)
}

// unfinishedRune counts the bytes at the end that only begin a character.
func unfinishedRune(text []byte) int {
	for size := 1; size < utf8.UTFMax && size <= len(text); size++ {
		if end := text[len(text)-size:]; !utf8.FullRune(end) {
			return size
		}
	}
	return 0
}
