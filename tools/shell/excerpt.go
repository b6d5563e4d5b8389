package shell

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

const (
	// kept is how much of each end of a stream is returned.
	kept = 16 << 10
	// maxOutput is how much a command may print on one stream.
	maxOutput = 64 << 20
)

// excerpt keeps the start and the end of what is written to it.
type excerpt struct {
	flooded    func() // called once more than maxOutput has been written
	head, tail []byte
	total      int64
}

func (e *excerpt) Write(data []byte) (int, error) {
	if e.total <= maxOutput && e.total+int64(len(data)) > maxOutput {
		e.flooded()
	}
	e.total += int64(len(data))
	room := min(kept-len(e.head), len(data))
	e.head = append(e.head, data[:room]...)
	e.tail = append(e.tail, data[room:]...)
	if extra := len(e.tail) - kept; extra > 0 {
		e.tail = append(e.tail[:0], e.tail[extra:]...)
	}
	return len(data), nil
}

func (e *excerpt) String() string {
	head, tail := e.head, e.tail
	if e.total <= 2*kept {
		return strings.ToValidUTF8(string(head)+string(tail), "\uFFFD")
	}
	// Leave no part of a character on either side of the gap.
	for range utf8.UTFMax - 1 {
		if last, size := utf8.DecodeLastRune(head); last == utf8.RuneError && size == 1 {
			head = head[:len(head)-1]
		}
		if !utf8.RuneStart(tail[0]) {
			tail = tail[1:]
		}
	}
	omitted := e.total - int64(len(head)+len(tail))
	return strings.ToValidUTF8(fmt.Sprintf("%s\n[... %d bytes omitted ...]\n%s", head, omitted, tail), "\uFFFD")
}
