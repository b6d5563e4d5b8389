package console

import "bytes"

// Splitter cuts output into lines, which end in LF, CR or both.
type Splitter struct {
	// Limit is the most that it holds. A longer line comes in pieces.
	Limit int

	line    []byte
	afterCR bool
}

// Split gives emit each line that data completes, without its end. ended is false
// for a piece that more will follow. emit must not keep the line.
func (s *Splitter) Split(data []byte, emit func(line []byte, ended bool)) {
	for len(data) > 0 {
		if s.afterCR && data[0] == '\n' {
			data = data[1:]
		}
		size := bytes.IndexAny(data, "\r\n")
		if size < 0 {
			size = len(data)
		}
		s.afterCR = false
		for text := data[:size]; len(text) > 0; {
			if len(s.line) == s.Limit {
				whole := len(s.line) - unfinishedRune(s.line)
				emit(s.line[:whole], false)
				s.line = append(s.line[:0], s.line[whole:]...)
			}
			room := min(len(text), s.Limit-len(s.line))
			s.line, text = append(s.line, text[:room]...), text[room:]
		}
		if size == len(data) {
			return
		}
		emit(s.line, true)
		s.line, s.afterCR, data = s.line[:0], data[size] == '\r', data[size+1:]
	}
}

// Rest is the line that has not ended.
func (s *Splitter) Rest() []byte { return s.line }

// Drop forgets that line.
func (s *Splitter) Drop() { s.line = s.line[:0] }
