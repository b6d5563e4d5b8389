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

	closePort func() error
	sending   sync.Mutex // held while a Jack's write is under way

	mu      sync.Mutex
	unread  []byte
	console io.Writer // takes what arrives, unless nil
}

// New takes over an open port.
func New(port Port, path string) *Line {
	l := &Line{Port: port, path: path, arrived: make(chan struct{}, 1), ended: make(chan struct{})}
	l.closePort = sync.OnceValue(port.Close)
	go l.pump()
	return l
}

func (l *Line) pump() {
	defer close(l.ended)
	// While a dead port is open, its board comes back under another number.
	defer l.closePort() //nolint:errcheck // Close reports it
	buffer := make([]byte, 1024)
	for {
		n, err := l.Read(buffer)
		l.mu.Lock()
		l.unread = append(l.unread, buffer[:n]...)
		l.unread = l.unread[max(0, len(l.unread)-maxUnread):]
		l.flushToConsole()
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

func (l *Line) divert(console io.Writer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.console = console
	l.flushToConsole()
}

func (l *Line) flushToConsole() {
	if l.console != nil && len(l.unread) > 0 {
		_, _ = l.console.Write(l.unread) // a console has nobody to tell
		l.unread = l.unread[:0]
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
	err := l.closePort()
	<-l.ended
	return err
}

func (l *Line) gone() error {
	return tools.Errorf(peripherals.LinkFailed, "%s went away", l.path).
		WithHint("check the cable and the board's power")
}

// Port is a serial port. Read blocks until there is data or the port is closed.
type Port interface {
	io.ReadWriteCloser
	// SetMode sets the speed, and 8E1 or 8N1.
	SetMode(baud int, evenParity bool) error
	// A pty has neither of these lines, and fails with errors.ErrUnsupported.
	SetDTR(asserted bool) error
	SetRTS(asserted bool) error
}
