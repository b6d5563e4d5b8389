package transfer

import (
	"context"
	"encoding/json"
	"maps"
	"math"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/history"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/arduino"
	"github.com/edgeclaw/edgeclaw/peripherals/nucleo"
	"github.com/edgeclaw/edgeclaw/peripherals/sim"
	"github.com/edgeclaw/edgeclaw/tools"
)

type object = map[string]any

var catalogue = sync.OnceValue(boards.Builtin)

func entry(t testing.TB, id string) boards.Board {
	board, err := catalogue().Board(id)
	testenv.Must(t, err)
	return board
}

// device has the simulated boards uno, uno2 and pump, behind a gate.
type device struct {
	t        testing.TB
	folder   string
	set      *peripherals.Set
	journal  history.Memory
	gate     *tools.Registry
	receiver atomic.Pointer[Receiver]
	// free is the room on its disk, and wire the JSON that has passed both ways.
	free, wire     atomic.Int64
	asked, audited atomic.Int32
	wanted         []string
}

func newDevice(t testing.TB) *device {
	d := &device{t: t, folder: filepath.Join(t.TempDir(), "staged")}
	d.free.Store(math.MaxInt32)
	d.set = peripherals.NewSet(peripherals.Options{Journal: &d.journal, Staged: func(hash string) ([]byte, error) { return d.receiver.Load().File(hash) }})
	for name, id := range map[string]string{"uno": "arduino-uno", "uno2": "arduino-uno", "pump": "nucleo-f401re"} {
		testenv.Must(t, d.set.Add(simulated(t, name, entry(t, id)), peripherals.Settings{}))
	}
	t.Cleanup(func() { d.set.Close() })
	d.gate = tools.NewRegistry(tools.Options{Auditor: d, Approver: func(context.Context, tools.Action) (bool, error) {
		d.asked.Add(1)
		return true, nil
	}})
	testenv.Must(t, d.gate.Add(d.set.Tools()...))
	d.restart()
	d.rule(tools.Rules{Allow: []string{"flash"}})
	return d
}

func simulated(t testing.TB, name string, board boards.Board) (peripheral peripherals.Peripheral) {
	chip, err := sim.New(sim.Options{Board: board})
	testenv.Must(t, err)
	t.Cleanup(func() { chip.Close() })
	if board.Chip.IsAVR() {
		port := filepath.Join(t.TempDir(), name)
		testenv.Must(t, chip.ServePTY(port))
		peripheral, err = arduino.New(arduino.Options{Name: name, Board: board, Place: peripherals.Place{Path: port}})
	} else {
		server, failure := net.Listen("tcp", "127.0.0.1:0")
		testenv.Must(t, failure)
		chip.ServeGDB(server)
		peripheral, err = nucleo.New(nucleo.Options{Name: name, Board: board, GDB: server.Addr().String()})
	}
	testenv.Must(t, err)
	return peripheral
}

func (d *device) Begin(tools.Action) (func(*tools.Error), error) {
	d.audited.Add(1)
	return func(*tools.Error) {}, nil
}

// restart leaves the receiver only what is on the disk.
func (d *device) restart() {
	d.receiver.Store(NewReceiver(ReceiverOptions{
		Folder: d.folder, FreeBytes: d.free.Load, Check: d.gate.Check, Wanted: func() []string { return d.wanted },
		Journal: &d.journal, Find: func(board string) (Board, error) { return d.set.Find(board) },
	}))
	testenv.Must(d.t, d.gate.Replace(d.receiver.Load().Tool()))
}

func (d *device) kept(board string) []string {
	records, err := d.receiver.Load().history.Records(board)
	testenv.Must(d.t, err)
	return records.Kept()
}

func (d *device) rule(rules tools.Rules) {
	d.gate.SetPolicy(tools.Policy{Origins: map[tools.Origin]tools.Rules{tools.MQTT: rules}})
}

func (d *device) call(ctx context.Context, request tools.Request) tools.Reply {
	reply := d.gate.Call(ctx, tools.Principal{Origin: tools.MQTT}, request)
	if request.Tool == Tool {
		both, _ := json.Marshal([]any{request, reply})
		d.wire.Add(int64(len(both)))
	}
	return reply
}

func (d *device) use(tool string, args ...object) tools.Reply {
	all := object{}
	for _, some := range args {
		maps.Copy(all, some)
	}
	encoded, _ := json.Marshal(all)
	return d.call(d.t.Context(), tools.Request{Tool: tool, Args: encoded})
}

func (d *device) send(firmware *Firmware, board string) Sent {
	d.t.Helper()
	sent, err := firmware.Send(d.t.Context(), d.call, Target{Board: board})
	testenv.Must(d.t, err)
	return sent
}

// dropAfter is a link that carries so many chunks.
func (d *device) dropAfter(chunks int32) Call {
	var calls atomic.Int32
	return func(ctx context.Context, request tools.Request) tools.Reply {
		if calls.Add(1) > chunks+1 {
			return tools.Failure("", tools.Errorf(tools.Timeout, "no answer"))
		}
		return d.call(ctx, request)
	}
}

func prepare(t testing.TB, file []byte, options Options) *Firmware {
	t.Helper()
	firmware, err := Prepare(file, options)
	testenv.Must(t, err)
	return firmware
}

// noise is a program for pump that cannot be compressed.
func noise(t testing.TB, text string, size int) []byte {
	return sim.Program(entry(t, "nucleo-f401re"), text, size).IntelHex()
}

func result(t testing.TB, reply tools.Reply) (fields object) {
	t.Helper()
	if !reply.OK {
		t.Fatalf("%s: %s", reply.Error.Code, reply.Error.Message)
	}
	testenv.Must(t, json.Unmarshal(reply.Result, &fields))
	return fields
}

func wantError(t *testing.T, err error, code tools.Code, part string) {
	t.Helper()
	if failure, isReply := err.(*tools.Error); err == nil || isReply && failure == nil { //nolint:errorlint // a reply's Error may be nil
		t.Fatalf("it succeeded, want %s", code)
	}
	if got := tools.AsError(err); got.Code != code || !strings.Contains(got.Message+got.Hint, part) {
		t.Errorf("got %s: %s (%s), want %s with %q", got.Code, got.Message, got.Hint, code, part)
	}
}
