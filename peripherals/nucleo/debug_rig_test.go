package nucleo

import (
	"bytes"
	"context"
	"encoding/hex"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/simulator"
	"github.com/edgeclaw/edgeclaw/tools"
)

// debugRig is a simulated board behind an in-memory GDB server.
type debugRig struct {
	*debugWay
	chip *simulator.Board
	// requests are the packets sent, without data, and monitor commands as text.
	requests []string
	// intercept may answer a request in the server's place.
	intercept func(request string) (reply string, ok bool)
	wrap      func(net.Conn) net.Conn

	conns  chan net.Conn
	closed chan struct{}
}

func debugEntry(t testing.TB, id string) boards.Board {
	entry, err := boards.Builtin().Board(id)
	testenv.Must(t, err)
	return entry
}

func debugWayTo(t testing.TB, entry boards.Board, server string) *debugWay {
	way, err := New(Options{Name: "pump", Board: entry, GDB: server})
	testenv.Must(t, err)
	return way.(*debugWay)
}

func newDebugRig(t *testing.T, id, text string, adjust ...func(*simulator.Options)) *debugRig {
	entry := debugEntry(t, id)
	options := simulator.Options{Board: entry, Image: simulator.Program(entry, text, 3000)}
	for _, change := range adjust {
		change(&options)
	}
	chip, err := simulator.New(options)
	testenv.Must(t, err)
	t.Cleanup(func() { chip.Close() })
	r := &debugRig{debugWay: debugWayTo(t, entry, "127.0.0.1:1"), chip: chip, conns: make(chan net.Conn), closed: make(chan struct{})}
	chip.ServeGDB(debugListener{r})
	r.dial = func(context.Context, string, string) (net.Conn, error) {
		client, server := net.Pipe()
		r.conns <- server
		if r.wrap != nil {
			client = r.wrap(client)
		}
		return &debugTap{Conn: client, rig: r}, nil
	}
	return r
}

type debugListener struct{ rig *debugRig }

func (l debugListener) Addr() net.Addr { return nil }
func (l debugListener) Close() error   { close(l.rig.closed); return nil }
func (l debugListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.rig.conns:
		return conn, nil
	case <-l.rig.closed:
		return nil, net.ErrClosed
	}
}

type debugTap struct {
	net.Conn
	rig     *debugRig
	replies bytes.Buffer
}

func (c *debugTap) Write(data []byte) (int, error) {
	if data[0] != '$' {
		return c.Conn.Write(data)
	}
	request := string(data[1 : len(data)-3])
	if digits, ok := strings.CutPrefix(request, "qRcmd,"); ok {
		command, _ := hex.DecodeString(digits)
		request = string(command)
	} else if request[0] == 'M' {
		request, _, _ = strings.Cut(request, ",")
	} else if strings.HasPrefix(request, "vFlashWrite:") {
		request = request[:1+strings.Index(request, "80")+6]
	}
	c.rig.requests = append(c.rig.requests, request)
	if c.rig.intercept != nil {
		if reply, ok := c.rig.intercept(request); ok {
			var sum byte
			for _, value := range []byte(reply) {
				sum += value
			}
			fmt.Fprintf(&c.replies, "+$%s#%02x", reply, sum)
			return len(data), nil
		}
	}
	return c.Conn.Write(data)
}

func (c *debugTap) Read(data []byte) (int, error) {
	if c.replies.Len() > 0 {
		return c.replies.Read(data)
	}
	return c.Conn.Read(data)
}

// answer makes the server give these replies.
func (r *debugRig) answer(replies map[string]string) {
	r.intercept = func(request string) (string, bool) { reply, ok := replies[request]; return reply, ok }
}

// sent joins the requests that start with one of the prefixes.
func (r *debugRig) sent(prefixes ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(r.requests), func(request string) bool {
		return !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(request, prefix) })
	}), " | ")
}

// console collects what the board prints from now on.
func (r *debugRig) console(t *testing.T) (take func() string) {
	cable := r.chip.Plug(115200)
	t.Cleanup(func() { cable.Close() })
	var mu sync.Mutex
	var heard []byte
	go func() {
		for buffer := make([]byte, 256); ; {
			n, err := cable.Read(buffer)
			if err != nil {
				return
			}
			mu.Lock()
			heard = append(heard, buffer[:n]...)
			mu.Unlock()
		}
	}()
	return func() string {
		mu.Lock()
		defer mu.Unlock()
		defer func() { heard = nil }()
		return string(heard)
	}
}

func debugConnect(t *testing.T, way *debugWay, purpose peripherals.Purpose) peripherals.Link {
	t.Helper()
	link, err := way.Connect(t.Context(), purpose)
	testenv.Must(t, err)
	t.Cleanup(func() { _ = link.Close(t.Context()) })
	return link
}

// debugFlash writes every unit that the image touches, the first last, and reads it back.
func debugFlash(ctx context.Context, link peripherals.Link, entry boards.Board, image boards.Image) error {
	for _, unit := range slices.Backward(entry.Units()) {
		if !image.Touches(unit) {
			continue
		}
		data, got := bytes.Repeat([]byte{boards.Erased}, int(unit.Size)), make([]byte, unit.Size)
		image.Overlay(unit.Start, data)
		if err := link.Write(ctx, unit.Start, data); err != nil {
			return err
		}
		if err := link.Read(ctx, boards.Flash, unit.Start, got); err != nil {
			return err
		}
		if !bytes.Equal(got, data) {
			return tools.Errorf(peripherals.VerifyFailed, "%v differs", unit)
		}
	}
	return nil
}

// debugWantError looks for text in the error's message and hint.
func debugWantError(t *testing.T, err error, code tools.Code, text string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want %s", code)
	}
	if got := tools.AsError(err); got.Code != code || !strings.Contains(got.Message+got.Hint, text) {
		t.Errorf("got %s: %s (%s), want %s with %q", got.Code, got.Message, got.Hint, code, text)
	}
}
