package simulator

import (
	"io"
	"sync"
	"sync/atomic"
)

// Cable is an open serial port to a simulated board, all in memory, so that it
// works under testing/synctest. Unlike a pty it has modem lines.
type Cable struct {
	board    *Board
	speed    atomic.Int64
	dtr      bool
	incoming chan []byte
	pending  []byte
	closed   chan struct{}
	close    sync.Once
}

// Plug opens the board's port at baud. As on a real Arduino, that asserts DTR
// and so resets it.
func (b *Board) Plug(baud int) *Cable {
	c := &Cable{board: b, incoming: make(chan []byte, 256), closed: make(chan struct{})}
	c.speed.Store(int64(baud))
	b.mu.Lock()
	b.host = c
	b.mu.Unlock()
	_ = c.SetDTR(true) // fails only once closed
	return c
}

// Read waits for bytes from the board.
func (c *Cable) Read(data []byte) (int, error) {
	if len(c.pending) == 0 {
		select {
		case c.pending = <-c.incoming:
		case <-c.closed:
			return 0, io.ErrClosedPipe
		}
	}
	n := copy(data, c.pending)
	c.pending = c.pending[n:]
	return n, nil
}

// Write sends bytes to the board.
func (c *Cable) Write(data []byte) (int, error) {
	if err := c.check(); err != nil {
		return 0, err
	}
	c.board.fromHost(data, c.baud())
	return len(data), nil
}

// SetMode changes the computer's speed. Both ends get garbage while they differ.
func (c *Cable) SetMode(baud int, _ bool) error {
	c.speed.Store(int64(baud))
	return c.check()
}

// SetRTS sets a line that is wired to nothing.
func (c *Cable) SetRTS(bool) error { return c.check() }

// SetDTR sets DTR. The edge that asserts it resets an Arduino.
func (c *Cable) SetDTR(asserted bool) error {
	if err := c.check(); err != nil {
		return err
	}
	if asserted && !c.dtr && c.board.resetsOnOpen() {
		c.board.boot(true)
	}
	if c.dtr = asserted; asserted {
		c.board.stopWatchdog() // as Arduino's core does
	} else {
		c.board.dropDTR(c.baud())
	}
	return nil
}

// Close closes the port, and leaves the board running.
func (c *Cable) Close() error {
	c.close.Do(func() { close(c.closed) })
	return nil
}

func (c *Cable) check() error {
	select {
	case <-c.closed:
		return io.ErrClosedPipe
	default:
		return nil
	}
}

func (c *Cable) baud() int { return int(c.speed.Load()) }

func (c *Cable) receive(data []byte) {
	select {
	case c.incoming <- data:
	default: // nobody reads, so it is lost
	}
}
