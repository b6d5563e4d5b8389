package simulator

import (
	"context"
	"sync/atomic"
	"time"
)

// uart is the chip's serial port, from one reset to the next.
type uart struct {
	ctx   context.Context // ends at the next reset
	board *Board
	baud  atomic.Int64
	input chan byte
	// patience is how long get waits for each byte.
	patience time.Duration
	// starved is set once get has failed. The firmware checks it before it acts
	// on what it read.
	starved bool
}

func newUART(ctx context.Context, board *Board, baud int) *uart {
	u := &uart{ctx: ctx, board: board, input: make(chan byte, 4096)}
	u.baud.Store(int64(baud))
	return u
}

func (u *uart) get() byte { return u.getN(1)[0] }

func (u *uart) getN(count int) []byte {
	data := make([]byte, count)
	timer := time.NewTimer(u.patience)
	defer timer.Stop()
	for i := 0; i < count && !u.starved; i++ {
		select {
		case data[i] = <-u.input:
			timer.Reset(u.patience)
		case <-timer.C:
			u.starved = true
		case <-u.ctx.Done():
			u.starved = true
		}
	}
	return data
}

func (u *uart) put(data ...byte) {
	u.board.mu.Lock()
	host := u.board.host
	u.board.mu.Unlock()
	if host != nil && u.ctx.Err() == nil {
		host.receive(u.board.acrossSpeeds(data, int(u.baud.Load()), host.baud()))
	}
}

// sleep reports whether the time passed with no reset.
func (u *uart) sleep(d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-u.ctx.Done():
		return false
	}
}

// overrun keeps only the bytes that a real UART holds while nobody reads it.
func (u *uart) overrun(depth int) {
	if waiting := len(u.input); waiting > depth {
		for _, value := range u.getN(waiting)[:depth] {
			u.offer(value)
		}
	}
}

func (u *uart) offer(value byte) {
	select {
	case u.input <- value:
	default: // lost, as on a wire
	}
}

// fromHost takes bytes that the computer sent at baud.
func (b *Board) fromHost(data []byte, baud int) {
	if b.options.OnReceive != nil {
		b.options.OnReceive(data)
	}
	b.mu.Lock()
	port := b.uart
	b.mu.Unlock()
	for _, value := range b.acrossSpeeds(data, baud, int(port.baud.Load())) {
		port.offer(value)
	}
}

// acrossSpeeds turns bytes into garbage when the two ends disagree on the speed.
func (b *Board) acrossSpeeds(data []byte, sender, receiver int) []byte {
	if sender == receiver || b.isNativeUSB() {
		return data
	}
	garbage := make([]byte, len(data))
	for i, value := range data {
		garbage[i] = value<<3 | 0x86
	}
	return garbage
}
