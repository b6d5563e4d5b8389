// Package console keeps what a board printed lately.
package console

import (
	"bytes"
	"context"
	"regexp"
	"strings"
	"sync"
	"time"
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
	grown   chan struct{} // closed at the next write, if anyone waits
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
	keepFrom := max(b.first, b.end()-maxBytes)
	if len(b.starts) > maxLines {
		keepFrom = max(keepFrom, b.starts[len(b.starts)-maxLines].at)
	}
	b.text, b.first = b.text[keepFrom-b.first:], keepFrom
	for len(b.starts) > 1 && b.starts[1].at <= keepFrom {
		b.starts = b.starts[1:]
	}
	if b.grown != nil {
		close(b.grown)
		b.grown = nil
	}
	return len(data), nil
}

func (b *Buffer) end() Cursor { return b.first + Cursor(len(b.text)) }

// Mark returns the place where the next output goes, which then starts a line.
func (b *Buffer) Mark() Cursor {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.midLine = false
	return b.end()
}

// Since returns the output after a cursor, the cursor after that, and how many
// bytes of it have been dropped.
func (b *Buffer) Since(from Cursor) (lines []Line, next Cursor, lost int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if from > b.end() {
		from = 0 // a cursor from before a restart
	}
	lines = []Line{}
	for i, start := range b.starts {
		end := b.end()
		if i+1 < len(b.starts) {
			end = b.starts[i+1].at
		}
		if begin := max(start.at, from, b.first); begin < end {
			text := strings.TrimRight(string(b.text[begin-b.first:end-b.first]), "\r\n")
			lines = append(lines, Line{start.time, strings.ToValidUTF8(text, "\ufffd")})
		}
	}
	return lines, b.end(), max(0, b.first-from)
}

// Text is the output after a cursor, with lines that end in LF alone.
func (b *Buffer) Text(from Cursor) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	text := b.text[min(max(from, b.first), b.end())-b.first:]
	return strings.ReplaceAll(strings.ReplaceAll(string(text), "\r\n", "\n"), "\r", "\n")
}

// Await reports whether the output after a cursor matches before ctx ends.
func (b *Buffer) Await(ctx context.Context, pattern *regexp.Regexp, from Cursor) bool {
	for {
		b.mu.Lock()
		if b.grown == nil {
			b.grown = make(chan struct{})
		}
		grown := b.grown
		b.mu.Unlock()
		if pattern.MatchString(b.Text(from)) {
			return true
		}
		select {
		case <-grown:
		case <-ctx.Done():
			return false
		}
	}
}
