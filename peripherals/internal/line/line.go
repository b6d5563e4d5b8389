// Package line owns a board's serial port. One goroutine reads it for as long
// as it is open, so that a protocol's every wait has a deadline and a context.
package line

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/tools"
)

// ErrSilent ends a read whose bytes did not come in time.
var ErrSilent = errors.New("no answer in time")

// maxUnread is far more than any reply. A program that prints without pause
// loses its oldest bytes instead of growing the buffer.
const maxUnread = 64 << 10

// Line is an open port. Only Close may be called concurrently with other methods.
type Line struct {
	Port
	path    string
	arrived chan struct{} // holds a token when unread has grown
	ended   chan struct{} // closed when the port can give no more

	mu     sync.Mutex
	unread []byte
}

// New takes over an open port.
func New(port Port, path string) *Line {
	l := &Line{Port: port, path: path, arrived: make(chan struct{}, 1), ended: make(chan struct{})}
	go l.pump()
	return l
}

func (l *Line) pump() {
	defer close(l.ended)
	buffer := make([]byte, 1024)
	for {
		n, err := l.Read(buffer)
		l.mu.Lock()
		l.unread = append(l.unread, buffer[:n]...)
		l.unread = l.unread[max(0, len(l.unread)-maxUnread):]
		l.mu.Unlock()
		if err != nil {
			return
		}
		select {
		case l.arrived <- struct{}{}:
		default:
		}
	}
}

// Send writes all of data.
func (l *Line) Send(data []byte) error {
	for len(data) > 0 {
		n, err := l.Write(data)
		if err != nil || n == 0 {
			return l.gone()
		}
		data = data[n:]
	}
	return nil
}

// Receive fills data, or fails with ErrSilent once patience has passed.
func (l *Line) Receive(ctx context.Context, data []byte, patience time.Duration) error {
	timer := time.NewTimer(patience)
	defer timer.Stop()
	var cause error
	for !l.take(data) {
		if cause != nil {
			return cause
		}
		select {
		case <-l.arrived:
		case <-l.ended:
			cause = l.gone()
		case <-timer.C:
			cause = ErrSilent
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (l *Line) take(data []byte) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.unread) < len(data) {
		return false
	}
	l.unread = l.unread[copy(data, l.unread):]
	return true
}

// Drain removes and returns what has arrived and not been received.
func (l *Line) Drain() []byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	unread := l.unread
	l.unread = nil
	return unread
}

// Close closes the port and waits for its reader.
func (l *Line) Close() error {
	err := l.Port.Close()
	<-l.ended
	return err
}

func (l *Line) gone() error {
	return tools.Errorf(peripherals.LinkFailed, "%s went away", l.path).
		WithHint("check the cable and the board's power")
}

// Pause waits for d, or until ctx ends.
func Pause(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Port is a serial port. Read blocks until there is data or the port is closed.
type Port interface {
	io.ReadWriteCloser
	SetBaud(baud int) error
	// SetModemLines sets DTR and RTS together. A pty has neither, and fails
	// with errors.ErrUnsupported.
	SetModemLines(asserted bool) error
}
