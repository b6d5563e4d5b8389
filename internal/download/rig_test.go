package download

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/netip"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/netguard"
)

const fileSize = 100_000

func file(seed byte) []byte {
	data := make([]byte, fileSize)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func requestFor(data []byte, folder string) Request {
	return Request{URL: "http://me:secret@files.test/a.bin?key=secret", SHA256: fmt.Sprintf("%X", sha256.Sum256(data)), Limit: fileSize, Folder: folder}
}

// server answers over pipes, so that time can be made up. It gives each request
// the next of its answers, and repeats the last.
type server struct {
	answers []http.HandlerFunc
	conns   chan net.Conn

	mu     sync.Mutex
	ranges []string
}

func serve(t *testing.T, answers ...http.HandlerFunc) *server {
	s := &server{answers: answers, conns: make(chan net.Conn)}
	web := &http.Server{Handler: s}
	go func() { _ = web.Serve(s) }()
	t.Cleanup(func() { web.Close() })
	return s
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	answer := s.answers[min(len(s.ranges), len(s.answers)-1)]
	s.ranges = append(s.ranges, r.Header.Get("Range"))
	s.mu.Unlock()
	answer(w, r)
}

func (s *server) Accept() (net.Conn, error) {
	if conn, ok := <-s.conns; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (s *server) Close() error { close(s.conns); return nil }

func (s *server) Addr() net.Addr { return &net.TCPAddr{} }

func (s *server) fetch(ctx context.Context, request Request) ([]byte, error) {
	return fetch(ctx, netguard.Guard{
		Proxy: http.ProxyURL(nil), Attached: func() ([]net.Addr, error) { return nil, nil },
		Resolve: func(context.Context, string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddr("93.184.215.14")}, nil
		},
		Dial: func(context.Context, string, string) (net.Conn, error) {
			near, far := net.Pipe()
			s.conns <- far
			return near, nil
		},
	}, request)
}

func whole(data []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
	}
}

func withRange(asked string, answer http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("Range", asked)
		answer(w, r)
	}
}

func raw(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		_, _ = conn.Write([]byte(text))
	}
}

func status(line string) http.HandlerFunc {
	return raw("HTTP/1.1 " + line + "\r\nConnection: close\r\nContent-Length: 0\r\n\r\n")
}

// faulty lets so many bytes of a body through, waits, and drops the connection.
type faulty struct {
	http.ResponseWriter
	left int
	wait func()
}

func (f *faulty) Write(data []byte) (int, error) {
	if len(data) <= f.left {
		f.left -= len(data)
		return f.ResponseWriter.Write(data)
	}
	_, _ = f.ResponseWriter.Write(data[:f.left])
	f.ResponseWriter.(http.Flusher).Flush()
	f.wait()
	panic(http.ErrAbortHandler)
}

func dropAfter(count int, answer http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) { answer(&faulty{w, count, func() {}}, r) }
}

func stallAfter(count int, answer http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		answer(&faulty{w, count, func() { <-r.Context().Done() }}, r)
	}
}

func filesIn(folder string) (names []string) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}
