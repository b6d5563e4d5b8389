// Package console keeps what a board printed lately.
package console

import (
	"bytes"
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
	written time.Time
	watch   *Watch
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
	if b.written = now; b.watch != nil {
		b.watch.look() // before a flood can push the line out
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
