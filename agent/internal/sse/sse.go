// Package sse reads server-sent events, as the HTML standard defines them.
package sse

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
)

// Event is one message of a stream. Name is empty unless the server gave one.
type Event struct {
	Name string
	Data []byte
}

// Events yields each event as soon as its blank line has come, and lastly the
// error of a read that failed. An event that the stream ends in is dropped,
// since it may be incomplete. The caller bounds the stream's size.
func Events(stream io.Reader) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		lines := lineReader{Reader: bufio.NewReader(stream)}
		var event Event
		for first := true; ; first = false {
			line, err := lines.next()
			if err != nil {
				if !errors.Is(err, io.EOF) {
					yield(Event{}, err)
				}
				return
			}
			if first {
				line = bytes.TrimPrefix(line, []byte("\ufeff"))
			}
			field, value, _ := bytes.Cut(line, []byte(":"))
			value = bytes.TrimPrefix(value, []byte(" "))
			switch {
			case len(line) == 0:
				if event.Data != nil && !yield(Event{event.Name, event.Data[:len(event.Data)-1]}, nil) {
					return
				}
				event = Event{}
			case string(field) == "event":
				event.Name = string(value)
			case string(field) == "data":
				event.Data = append(append(event.Data, value...), '\n')
			}
		}
	}
}

// lineReader ends a line at CR, LF or both, without waiting to see what follows a CR.
type lineReader struct {
	*bufio.Reader
	line    []byte
	afterCR bool
}

func (r *lineReader) next() ([]byte, error) {
	r.line = r.line[:0]
	for {
		b, err := r.ReadByte()
		if err != nil {
			return nil, err
		}
		endsCRLF := r.afterCR && b == '\n'
		r.afterCR = b == '\r'
		switch {
		case endsCRLF:
		case b == '\r' || b == '\n':
			return r.line, nil
		default:
			r.line = append(r.line, b)
		}
	}
}
