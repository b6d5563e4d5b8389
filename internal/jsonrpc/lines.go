package jsonrpc

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
)

// headSize is how much of a line that is too long is searched for its id.
const headSize = 1 << 10

// TooLong is a line past a Reader's limit.
type TooLong struct {
	Limit int
	// ID is the message's, if that came near its start.
	ID json.RawMessage
}

func (e *TooLong) Error() string { return fmt.Sprintf("a message is longer than %d bytes", e.Limit) }

// Reader reads lines of bounded length, and keeps no memory for them in between.
type Reader struct {
	in       *bufio.Reader
	limit    int
	skipping bool // the rest of a line that was too long
}

// NewReader reads lines of up to limit bytes from in.
func NewReader(in io.Reader, limit int) *Reader {
	return &Reader{in: bufio.NewReader(in), limit: limit}
}

// Line returns the next line that is not blank, without a byte order mark or the
// space around it. The error is a *[TooLong] as soon as a line passes the limit;
// the Reader can go on after that one, with the next line.
func (r *Reader) Line() ([]byte, error) {
	var line []byte
	for {
		piece, err := r.in.ReadSlice('\n')
		unfinished := errors.Is(err, bufio.ErrBufferFull)
		if r.skipping {
			r.skipping, piece = unfinished, nil
		}
		if line = append(line, piece...); len(bytes.TrimSuffix(line, []byte("\n"))) > r.limit {
			r.skipping = unfinished
			return nil, &TooLong{Limit: r.limit, ID: leadingID(line[:min(len(line), headSize)])}
		}
		if unfinished {
			continue
		}
		if line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff"))); len(line) > 0 {
			return line, nil
		}
		if err != nil {
			return nil, err
		}
	}
}

func leadingID(head []byte) json.RawMessage {
	decoder := json.NewDecoder(bytes.NewReader(head))
	if open, _ := decoder.Token(); open != json.Delim('{') {
		return nil
	}
	for {
		var value json.RawMessage
		name, err := decoder.Token()
		if err != nil || decoder.Decode(&value) != nil || decoder.InputOffset() == int64(len(head)) {
			return nil // a number at the very end may have been cut
		}
		if name == "id" && Key(value) != "" {
			return value
		}
	}
}

// Writer writes whole lines, for any number of goroutines.
type Writer struct {
	mu  sync.Mutex
	out io.Writer
}

// NewWriter writes to out.
func NewWriter(out io.Writer) *Writer { return &Writer{out: out} }

// Write sends one message.
func (w *Writer) Write(m Message) error { return w.line(m) }

// WriteBatch sends messages as one array.
func (w *Writer) WriteBatch(batch []Message) error { return w.line(batch) }

func (w *Writer) line(value any) error {
	text, err := jsontext.Encode(value)
	if err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	_, err = w.out.Write(append(text, '\n'))
	return err
}
