package simulator

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
)

const gdbPacketSize = 0x4000

// ServeGDB serves an STM32 board's debug port on listener, to one client at a
// time, until the board is closed. It returns at once.
//
// The server behaves like OpenOCD: a client halts the core by connecting, and
// leaves it halted by going away; memory that cannot be read comes as zeros.
func (b *Board) ServeGDB(listener net.Listener) {
	ctx, cancel := context.WithCancel(context.Background())
	core := newCortex(b)
	var workers sync.WaitGroup
	workers.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			forget := context.AfterFunc(ctx, func() { conn.Close() })
			serveGDBClient(conn, core)
			forget()
		}
	})
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closers = append(b.closers, func() error {
		defer workers.Wait()
		cancel()
		return listener.Close()
	})
}

// gdbWire is the server's side of the remote protocol's framing.
type gdbWire struct {
	conn     net.Conn
	incoming chan []byte
	pending  []byte
	last     string // to send again
	ended    bool
}

func serveGDBClient(conn net.Conn, core *cortex) {
	wire := &gdbWire{conn: conn, incoming: make(chan []byte, 64)}
	// An in-memory connection has no buffer, so both ends could wait to write.
	go wire.collect()
	core.halt()
	wire.put("+")
	session := &gdbSession{core: core, wire: wire}
	for request, ok := wire.request(); ok; request, ok = wire.request() {
		wire.send(session.answer(request))
	}
	conn.Close()
}

func (w *gdbWire) collect() {
	defer close(w.incoming)
	for buffer := make([]byte, 4096); ; {
		n, err := w.conn.Read(buffer)
		if err != nil {
			return
		}
		w.incoming <- append([]byte(nil), buffer[:n]...)
	}
}

func (w *gdbWire) get() byte {
	for len(w.pending) == 0 {
		var open bool
		if w.pending, open = <-w.incoming; !open {
			w.ended = true
			return 0
		}
	}
	value := w.pending[0]
	w.pending = w.pending[1:]
	return value
}

func (w *gdbWire) put(text string) { _, _ = w.conn.Write([]byte(text)) } // get notices the end

// request waits for the next packet that arrives whole.
func (w *gdbWire) request() (string, bool) {
	for !w.ended {
		switch w.get() {
		case '-':
			w.put(w.last)
		case '$':
			var body []byte
			for value := w.get(); value != '#' && !w.ended; value = w.get() {
				if len(body) <= gdbPacketSize {
					body = append(body, value)
				}
			}
			claimed, err := strconv.ParseUint(string([]byte{w.get(), w.get()}), 16, 8)
			if err == nil && len(body) <= gdbPacketSize && byte(claimed) == gdbSum(string(body)) {
				w.put("+")
				return string(body), true
			}
			w.put("-")
		}
	}
	return "", false
}

// send packs runs of one byte, as the protocol lets a server do.
func (w *gdbWire) send(reply string) {
	var packed strings.Builder
	for reply != "" {
		run := 1
		for run < min(len(reply), 98) && reply[run] == reply[0] {
			run++
		}
		packed.WriteByte(reply[0])
		if run > 8 { // the counts of some shorter runs would be "#" and "$"
			packed.Write([]byte{'*', byte(run + 28)})
		} else {
			run = 1
		}
		reply = reply[run:]
	}
	w.last = fmt.Sprintf("$%s#%02x", &packed, gdbSum(packed.String()))
	w.put(w.last)
}

func gdbSum(text string) byte {
	total := 0
	for i := range len(text) {
		total += int(text[i])
	}
	return byte(total)
}
