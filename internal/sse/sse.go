// Package sse reads server-sent events, as the HTML standard defines them.
package sse

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"iter"
	"math"
	"strconv"
	"time"
)

const maxID = 1 << 10

// Event is one message of a stream. Name is empty unless the server gave one.
type Event struct {
	Name string
	Data []byte
}

// ErrTooLarge is an event or a line past [Stream.Limit].
var ErrTooLarge = errors.New("an event is too large")

// Stream is what outlasts one connection. Its zero value works.
type Stream struct {
	// Limit, unless 0, bounds an event's data.
	Limit int
	// LastID is that of the last whole event, after which the stream can be taken up again.
	LastID string
	// Retry is how long the server has asked to be left alone before that.
	Retry time.Duration
}

// Events yields each event as soon as its blank line has come, and lastly the
// error of a read that failed. An event that the connection ends in is dropped,
// since it may be incomplete.
func (s *Stream) Events(connection io.Reader) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		if err := s.read(bufio.NewReader(connection), yield); err != nil && !errors.Is(err, io.EOF) {
			yield(Event{}, err)
		}
	}
}

func (s *Stream) read(in *bufio.Reader, yield func(Event, error) bool) error {
	limit := cmp.Or(s.Limit, math.MaxInt/2)
	lines := lineReader{Reader: in, limit: limit + len("data: ")}
	var event Event
	for first, id := true, s.LastID; ; first = false {
		line, err := lines.next()
		if err != nil {
			return err
		}
		if first {
			line = bytes.TrimPrefix(line, []byte("\ufeff"))
		}
		if len(line) == 0 {
			if s.LastID = id; event.Data != nil && !yield(Event{event.Name, event.Data[:len(event.Data)-1]}, nil) {
				return nil
			}
			event = Event{}
			continue
		}
		field, value, _ := bytes.Cut(line, []byte(":"))
		switch value = bytes.TrimPrefix(value, []byte(" ")); string(field) {
		case "event":
			event.Name = string(value)
		case "data":
			if len(event.Data)+len(value) > limit {
				return ErrTooLarge
			}
			event.Data = append(append(event.Data, value...), '\n')
		case "id":
			if len(value) <= maxID {
				id = string(value)
			}
		case "retry":
			if ms, err := strconv.ParseUint(string(value), 10, 32); err == nil {
				s.Retry = time.Duration(ms) * time.Millisecond
			}
		}
	}
}

// lineReader ends a line at CR, LF or both, without waiting to see what follows a CR.
type lineReader struct {
	*bufio.Reader
	limit   int
	line    []byte
	afterCR bool
}

func (r *lineReader) next() ([]byte, error) {
	for r.line = r.line[:0]; len(r.line) <= r.limit; {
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
	return nil, ErrTooLarge
}
