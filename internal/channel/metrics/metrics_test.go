package metrics

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

// start holds the port at first, so every test also shows that a server waits for its address.
func start(t *testing.T, patience time.Duration, health func(context.Context) error) (address string) {
	holder, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Must(t, err)
	address = holder.Addr().String()
	server := New(Options{Address: address, Health: health, Collect: func(context.Context, *Page) {}, Patience: patience, Retry: time.Millisecond})
	var running sync.WaitGroup
	running.Go(func() { server.Run(t.Context()) })
	t.Cleanup(running.Wait)
	testenv.Eventually(t, "the fault", func() bool { return server.Fault() != nil })
	holder.Close()
	testenv.Eventually(t, "the listener", func() bool { return server.Fault() == nil })
	return address
}

func dial(t *testing.T, address string) *net.TCPConn {
	conn, err := net.Dial("tcp", address)
	testenv.Must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn.(*net.TCPConn)
}

// expect closes its side once it has asked, as nc does.
func expect(t *testing.T, address, request string, parts ...string) {
	t.Helper()
	conn := dial(t, address)
	_, err := io.WriteString(conn, request+" HTTP/1.1\r\nHost: test\r\n\r\n")
	testenv.Must(t, errors.Join(err, conn.CloseWrite()))
	answer, _ := io.ReadAll(conn)
	for _, part := range parts {
		if !strings.Contains(string(answer), part) {
			t.Errorf("%.40s got %q, which lacks %q", request, answer, part)
		}
	}
}

func healthy(context.Context) error { return nil }

func TestOnlyTwoPagesAreServed(t *testing.T) {
	address := start(t, 0, healthy)
	expect(t, address, "GET /healthz?probe=1", "200 OK", "Connection: close", "\r\n\r\nok\n")
	expect(t, address, "HEAD /healthz", "200 OK")
	expect(t, address, "GET /metrics", "200 OK", "text/plain; version=0.0.4", "edgeclaw_omitted_series 0\n")
	expect(t, address, "GET /", "404", "/healthz and /metrics")
	expect(t, address, "POST /metrics", "405", "Allow: GET, HEAD")
	expect(t, address, "GET /"+strings.Repeat("a", 2*maxHeader), http.StatusText(http.StatusRequestHeaderFieldsTooLarge))
}

func TestAFaultIsUnhealthy(t *testing.T) {
	address := start(t, 0, func(context.Context) error { return errors.New("broken") })
	expect(t, address, "GET /healthz", "503", "unhealthy: broken\n")
}

func TestAStuckDaemonIsUnhealthyAndChecksDoNotPileUp(t *testing.T) {
	var checks atomic.Int32
	address := start(t, 20*time.Millisecond, func(ctx context.Context) error {
		checks.Add(1)
		<-ctx.Done()
		return nil
	})
	for range 3 {
		expect(t, address, "GET /healthz", "503", "no answer in 20ms")
	}
	if n := checks.Load(); n != 1 {
		t.Errorf("%d checks are stuck", n)
	}
}

func TestSilentClientsGiveWay(t *testing.T) {
	address := start(t, 0, healthy)
	oldest := dial(t, address)
	for range maxConnections {
		dial(t, address)
	}
	expect(t, address, "GET /healthz", "200 OK")
	testenv.Must(t, oldest.SetReadDeadline(time.Now().Add(slowClient/2)))
	if _, err := oldest.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("the oldest connection got %v", err)
	}
}
