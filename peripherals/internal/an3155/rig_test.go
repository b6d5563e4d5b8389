package an3155

import (
	"bytes"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/line"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/simulator"
	"github.com/edgeclaw/edgeclaw/tools"
)

const flashStart = 0x08000000

// rig is a simulated chip in its bootloader, with 60K of program, on a wire that
// a test can tamper with.
type rig struct {
	*simulator.Cable
	t     *testing.T
	entry boards.Board
	chip  *simulator.Board
	wire  *line.Line
	// want is what the flash should hold.
	want []byte
	// slow makes the chip's bytes arrive one by one.
	slow atomic.Bool

	mu               sync.Mutex
	toChip, fromChip func([]byte) []byte
	pending          []byte
}

func entry(t testing.TB, id string) boards.Board {
	board, err := boards.Builtin().Board("nucleo-" + id)
	testenv.Must(t, err)
	return board
}

func newRig(t *testing.T, options simulator.Options) *rig {
	options.Image = simulator.Program(options.Board, "old", 60<<10)
	chip, err := simulator.New(options)
	testenv.Must(t, err)
	chip.EnterBootloader()
	r := &rig{Cable: chip.Plug(115200), t: t, entry: options.Board, chip: chip, want: chip.Flash()}
	r.tamper(nil, nil)
	r.wire = line.New(r, "the wire")
	t.Cleanup(func() { r.wire.Close(); chip.Close() })
	return r
}

func (r *rig) tamper(toChip, fromChip func([]byte) []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.toChip, r.fromChip = toChip, fromChip
}

func (r *rig) pass(change *func([]byte) []byte, data []byte) []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	if *change == nil {
		return bytes.Clone(data)
	}
	return (*change)(bytes.Clone(data))
}

func (r *rig) Write(data []byte) (int, error) {
	_, err := r.Cable.Write(r.pass(&r.toChip, data))
	return len(data), err
}

func (r *rig) Read(data []byte) (int, error) {
	for len(r.pending) == 0 {
		n, err := r.Cable.Read(data)
		if err != nil {
			return 0, err
		}
		r.pending = r.pass(&r.fromChip, data[:n])
	}
	if r.slow.Load() {
		time.Sleep(100 * time.Microsecond)
		data = data[:1]
	}
	n := copy(data, r.pending)
	r.pending = r.pending[n:]
	return n, nil
}

func (r *rig) connect() *Bootloader {
	r.t.Helper()
	bootloader, heard, err := Connect(r.t.Context(), r.wire, Options{Board: r.entry, Baud: 115200})
	if err != nil {
		r.t.Fatalf("%v; heard % x", err, heard)
	}
	return bootloader
}

// content is new data for a unit, which the flash is then expected to hold.
func (r *rig) content(unit boards.Span) []byte {
	data := r.want[unit.Start-flashStart:][:unit.Size]
	copy(data, bytes.Repeat([]byte{boards.Erased}, len(data)))
	copy(data, simulator.Program(r.entry, unit.String(), 1500).Segments[0].Data)
	return data
}

func (r *rig) checkFlash() {
	r.t.Helper()
	got := r.chip.Flash()
	if bytes.Equal(got, r.want) {
		return
	}
	for i := range got {
		if got[i] != r.want[i] {
			r.t.Fatalf("the flash has %#x at offset %#x, want %#x", got[i], i, r.want[i])
		}
	}
}

func wantError(t *testing.T, err error, code tools.Code, part string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want %s", code)
	}
	if got := tools.AsError(err); got.Code != code || got.Hint == "" || !strings.Contains(got.Message+got.Hint, part) {
		t.Errorf("got %+v, want %s with a hint and %q", *got, code, part)
	}
}
