package arduino

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/line"
	"github.com/edgeclaw/edgeclaw/peripherals/sim"
	"github.com/edgeclaw/edgeclaw/tools"
)

type object = map[string]any

// rig is the hardware tools behind a gate.
type rig struct {
	t         *testing.T
	set       *peripherals.Set
	gate      *tools.Registry
	workspace string
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, gate: tools.NewRegistry(tools.Options{}), workspace: t.TempDir()}
	r.set = peripherals.NewSet(peripherals.Options{Workspace: r.workspace})
	testenv.Must(t, r.gate.Add(r.set.Tools()...))
	t.Cleanup(func() { r.set.Close() })
	return r
}

func entry(t *testing.T, id string) boards.Board {
	board, err := boards.Builtin().Board(id)
	testenv.Must(t, err)
	return board
}

// plug adds a board of this id, with a simulated one at the end of its cable.
// wire, unless nil, stands between them.
func (r *rig) plug(name, id string, actual sim.Options, wire func(*sim.Cable) line.Port) *sim.Board {
	if actual.Board.ID == "" {
		actual.Board = entry(r.t, id)
	}
	simulated, err := sim.New(actual)
	testenv.Must(r.t, err)
	r.t.Cleanup(func() { simulated.Close() })
	board, err := newBoard(Options{Name: name, Board: entry(r.t, id), Path: "/dev/" + name}, func(_ context.Context, _ string, baud int) (line.Port, error) {
		if wire != nil {
			return wire(simulated.Plug(baud)), nil
		}
		return simulated.Plug(baud), nil
	})
	testenv.Must(r.t, err)
	testenv.Must(r.t, r.set.Add(board))
	return simulated
}

func (r *rig) callAs(ctx context.Context, origin tools.Origin, tool string, args object) tools.Reply {
	encoded, _ := json.Marshal(args)
	return r.gate.Call(ctx, tools.Principal{Origin: origin}, tools.Request{Tool: tool, Args: encoded})
}

func (r *rig) call(tool string, args object) tools.Reply {
	return r.callAs(r.t.Context(), tools.CLI, tool, args)
}

func wantResult(t *testing.T, reply tools.Reply, parts ...string) {
	t.Helper()
	if !reply.OK {
		t.Fatalf("%s: %s\n%s", reply.Error.Code, reply.Error.Message, reply.Error.Details)
	}
	for _, part := range parts {
		if !strings.Contains(string(reply.Result), part) {
			t.Errorf("%s lacks %s", reply.Result, part)
		}
	}
}

// wantError looks for parts in the message, hint and details together.
func wantError(t *testing.T, reply tools.Reply, code tools.Code, parts ...string) {
	t.Helper()
	if reply.OK {
		t.Fatalf("got %s, want %s", reply.Result, code)
	}
	text := reply.Error.Message + "; " + reply.Error.Hint + "; " + string(reply.Error.Details)
	if reply.Error.Code != code || reply.Error.Hint == "" {
		t.Errorf("got %s: %s, want %s with a hint", reply.Error.Code, text, code)
	}
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q lacks %q", text, part)
		}
	}
}
