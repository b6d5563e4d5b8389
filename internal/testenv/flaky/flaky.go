// Package flaky is a line to a server that a test can cut, slow down and listen in on.
package flaky

import (
	"bytes"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

// Line is a TCP proxy on loopback. It ends with the test.
type Line struct {
	listener net.Listener
	server   string

	mu       sync.Mutex
	conns    []net.Conn
	down     bool
	rate     int
	cutAt    func(sent, received []byte) bool
	sent     []byte
	received []byte
}

// To opens a line to a server's address.
func To(t testing.TB, server string) *Line {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Must(t, err)
	l := &Line{listener: listener, server: server}
	t.Cleanup(func() {
		listener.Close()
		l.SetDown(true)
	})
	go l.accept()
	return l
}

// URL is the line's own end, as tcp://127.0.0.1:PORT.
func (l *Line) URL() string { return "tcp://" + l.listener.Addr().String() }

// SetDown cuts the connections and refuses new ones, or ends that.
func (l *Line) SetDown(down bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.down = down; down {
		l.cut()
	}
}

// SetRate limits what a client sends to this many bytes a second.
func (l *Line) SetRate(rate int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.rate = rate
}

// CutWhen cuts the connections once, in place of passing on the bytes that make due true.
func (l *Line) CutWhen(due func(sent, received []byte) bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cutAt = due
}

// Traffic is all that clients have sent and have been sent.
func (l *Line) Traffic() (sent, received []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return bytes.Clone(l.sent), bytes.Clone(l.received)
}

func (l *Line) cut() {
	for _, conn := range l.conns {
		conn.Close()
	}
	l.conns = nil
}

func (l *Line) accept() {
	for {
		client, err := l.listener.Accept()
		if err != nil {
			return
		}
		server, err := net.Dial("tcp", l.server)
		if err != nil {
			client.Close()
			continue
		}
		l.mu.Lock()
		if l.conns = append(l.conns, client, server); l.down {
			l.cut()
		}
		l.mu.Unlock()
		go l.carry(client, server, &l.sent)
		go l.carry(server, client, &l.received)
	}
}

func (l *Line) carry(from, to net.Conn, record *[]byte) {
	defer to.Close()
	for buffer := make([]byte, 4096); ; {
		n, err := from.Read(buffer)
		l.mu.Lock()
		*record = append(*record, buffer[:n]...)
		if l.cutAt != nil && l.cutAt(l.sent, l.received) {
			l.cutAt = nil
			l.cut()
		}
		rate := l.rate
		l.mu.Unlock()
		if rate > 0 && record == &l.sent {
			time.Sleep(time.Duration(n) * time.Second / time.Duration(rate))
		}
		if _, failed := to.Write(buffer[:n]); err != nil || failed != nil {
			return
		}
	}
}
