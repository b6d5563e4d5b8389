package flashtest

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"net"
	"sync"

	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/line"
	"github.com/edgeclaw/edgeclaw/tools"
)

// Wire lies between edgeclaw and a board. Each thing sent down it is a step.
type Wire struct {
	mu    sync.Mutex
	steps int
	// cutAt is the step at which it is cut. With torn, half of that step gets through.
	cutAt int
	torn  bool
	// brief is a cut that mends itself.
	brief, cut bool
	open       []io.Closer
	// Each direction has its own noise, so that neither depends on the other's timing.
	noise     [2]*rand.Rand
	faultRate int
	faults    int
}

// step reports whether the wire still carries, and whether it has only just stopped.
func (w *Wire) step() (carries, justCut bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.steps++
	justCut = w.steps == w.cutAt
	carries = !w.cut && !justCut
	w.cut = !carries && !w.brief
	return carries, justCut
}

func (w *Wire) isCut() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.cut
}

func (w *Wire) dropConnections() {
	w.mu.Lock()
	open := w.open
	w.open = nil
	w.mu.Unlock()
	for _, connection := range open {
		connection.Close()
	}
}

func (w *Wire) mend() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.cut, w.cutAt, w.faultRate = false, 0, 0
}

// garble drops, doubles or corrupts one byte in faultRate.
func (w *Wire) garble(direction int, data []byte) []byte {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.faultRate == 0 {
		return data
	}
	var out []byte
	for _, value := range data {
		random := w.noise[direction]
		if random.IntN(w.faultRate) != 0 {
			out = append(out, value)
			continue
		}
		w.faults++
		out = append(out, [][]byte{{}, {value, value}, {value ^ byte(1+random.IntN(255))}}[random.IntN(3)]...)
	}
	return out
}

type stream struct {
	wire    *Wire
	inner   io.ReadWriteCloser
	pending []byte
}

func (w *Wire) connect(open func() (io.ReadWriteCloser, error)) (*stream, error) {
	if w.isCut() {
		return nil, tools.Errorf(peripherals.PortMissing, "the wire is cut").WithHint("mend it")
	}
	inner, err := open()
	if err != nil {
		return nil, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.open = append(w.open, inner)
	return &stream{wire: w, inner: inner}, nil
}

func (s *stream) write(data []byte) (int, error) {
	carries, justCut := s.wire.step()
	if carries {
		_, err := s.inner.Write(s.wire.garble(0, data))
		return len(data), err
	}
	if justCut && s.wire.torn {
		_, _ = s.inner.Write(data[:len(data)/2])
	}
	s.wire.dropConnections()
	return 0, io.ErrClosedPipe
}

func (s *stream) read(data []byte) (int, error) {
	for len(s.pending) == 0 {
		n, err := s.inner.Read(data)
		if err != nil {
			return 0, err
		}
		s.pending = bytes.Clone(s.wire.garble(1, data[:n]))
	}
	n := copy(data, s.pending)
	s.pending = s.pending[n:]
	return n, nil
}

type port struct {
	line.Port
	*stream
}

func (p port) Read(data []byte) (int, error)  { return p.read(data) }
func (p port) Write(data []byte) (int, error) { return p.write(data) }

// Opener puts the wire before each port that plug opens.
func (w *Wire) Opener(plug func(baud int) line.Port) line.Opener {
	return func(_ context.Context, _ string, baud int) (line.Port, error) {
		s, err := w.connect(func() (io.ReadWriteCloser, error) { return plug(baud), nil })
		if err != nil {
			return nil, err
		}
		return port{s.inner.(line.Port), s}, nil
	}
}

type conn struct {
	net.Conn
	*stream
}

func (c conn) Read(data []byte) (int, error)  { return c.read(data) }
func (c conn) Write(data []byte) (int, error) { return c.write(data) }

// Dial puts the wire before a connection.
func (w *Wire) Dial(dial func() (net.Conn, error)) (net.Conn, error) {
	s, err := w.connect(func() (io.ReadWriteCloser, error) { return dial() })
	if err != nil {
		return nil, err
	}
	return conn{s.inner.(net.Conn), s}, nil
}

// SetCut cuts the wire now, or mends it.
func (w *Wire) SetCut(cut bool) {
	w.mu.Lock()
	w.cut = cut
	w.mu.Unlock()
	if cut {
		w.dropConnections()
	}
}
