package cdp

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

// OverPipe speaks to a browser started with --remote-debugging-pipe.
func OverPipe(from io.ReadCloser, to io.WriteCloser) *Conn {
	return newConn(&pipe{from: from, to: to, buffer: bufio.NewReaderSize(from, 32<<10)})
}

// A pipe carries messages that each end with a NUL.
type pipe struct {
	from   io.Closer
	to     io.WriteCloser
	buffer *bufio.Reader
	atEnd  bool
}

func (p *pipe) next() (io.Reader, error) {
	p.atEnd = false
	return p, nil
}

// Read reads from the current message.
func (p *pipe) Read(into []byte) (int, error) {
	if p.atEnd {
		return 0, io.EOF
	}
	if _, err := p.buffer.Peek(1); err != nil {
		return 0, io.ErrUnexpectedEOF
	}
	ready, _ := p.buffer.Peek(min(len(into), p.buffer.Buffered()))
	part, _, atEnd := bytes.Cut(ready, []byte{0})
	n := copy(into, part)
	_, err := p.buffer.Discard(min(n+1, len(ready)))
	p.atEnd = atEnd
	return n, err
}

func (p *pipe) write(message []byte) error {
	_, err := p.to.Write(append(message, 0))
	return err
}

func (p *pipe) Close() error { return errors.Join(p.to.Close(), p.from.Close()) }
