// Package excerpt keeps the start of a long text, which says what it is, and the
// end, which says how it turned out.
package excerpt

import (
	"strings"
	"unicode/utf8"
)

// Marker stands for what was left out.
const Marker = "\n\n[...] middle omitted [...]\n\n"

// Buffer keeps the first Head and the last Tail bytes written to it.
type Buffer struct {
	Head, Tail int
	// Flooded, unless nil, is called once, when more than Limit bytes have been written.
	Flooded func()
	Limit   int64

	head, tail []byte
	total      int64
}

// Of is the excerpt of a whole text, with three quarters of limit for its start.
func Of(text string, limit int) (_ string, truncated bool) {
	b := Buffer{Head: limit - limit/4, Tail: limit / 4}
	if middle := len(text) - limit; middle > 0 { // it need not be copied
		text, b.total = text[:b.Head]+text[b.Head+middle:], int64(middle)
	}
	_, _ = b.Write([]byte(text))
	return b.String(), b.Truncated()
}

// Write never fails.
func (b *Buffer) Write(data []byte) (int, error) {
	size := len(data)
	if b.Flooded != nil && b.total <= b.Limit && b.total+int64(size) > b.Limit {
		b.Flooded()
	}
	b.total += int64(size)
	room := min(b.Head-len(b.head), size)
	b.head = append(b.head, data[:room]...)
	b.tail = append(b.tail, data[max(room, size-b.Tail):]...)
	if extra := len(b.tail) - b.Tail; extra > 0 {
		b.tail = append(b.tail[:0], b.tail[extra:]...)
	}
	return size, nil
}

// Total is how many bytes have been written.
func (b *Buffer) Total() int64 { return b.total }

// Truncated reports whether any of them were left out.
func (b *Buffer) Truncated() bool { return b.total > int64(b.Head+b.Tail) }

// String is valid UTF-8, with [Marker] in the gap if there is one.
func (b *Buffer) String() string {
	head, tail := b.head, b.tail
	if !b.Truncated() {
		return strings.ToValidUTF8(string(head)+string(tail), "\uFFFD")
	}
	// Leave no part of a character on either side of the gap.
	for range utf8.UTFMax - 1 {
		if last, size := utf8.DecodeLastRune(head); last == utf8.RuneError && size == 1 {
			head = head[:len(head)-1]
		}
		if len(tail) > 0 && !utf8.RuneStart(tail[0]) {
			tail = tail[1:]
		}
	}
	return strings.ToValidUTF8(string(head)+Marker+string(tail), "\uFFFD")
}
