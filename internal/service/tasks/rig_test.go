package tasks

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

func person() tools.Principal { return tools.Principal{Origin: tools.CLI} }
func model() tools.Principal  { return tools.Principal{Origin: tools.CLI, Model: true} }
func remote() tools.Principal { return tools.Principal{Origin: tools.MQTT} }

// rig is a board behind a gate whose policy allows everything.
type rig struct {
	t        testing.TB
	path     string
	db       *store.Store
	board    *Board
	registry *tools.Registry
	now      clock.Stamp
	reviews  int
}

func newRig(t testing.TB) *rig {
	r := &rig{t: t, path: filepath.Join(t.TempDir(), "db"), now: clock.Stamp{Boot: "first"}}
	r.open()
	t.Cleanup(func() { r.db.Close() })
	return r
}

func (r *rig) open() {
	var err error
	r.db, err = store.Open(r.path)
	testenv.Must(r.t, err)
	r.db.NoSync = true
	r.board = New(Options{Store: r.db, Now: func() clock.Stamp { return r.now }, Announce: func(tx *bolt.Tx, _ string, _ any) error {
		tx.OnCommit(func() { r.reviews++ })
		return nil
	}})
	r.board.Configure(Settings{Enabled: true, ClaimTimeout: time.Hour})
	all := tools.Rules{Allow: []string{"*"}}
	r.registry = tools.NewRegistry(tools.Options{Policy: tools.Policy{Origins: map[tools.Origin]tools.Rules{tools.MQTT: all, tools.MCP: all}}})
	testenv.Must(r.t, r.registry.Add(r.board.Tools()...))
}

// call takes a tool's name and key=value words, as the CLI does.
func (r *rig) call(who tools.Principal, line string) tools.Reply {
	words, args := strings.Fields(line), map[string]string{}
	for _, word := range words[1:] {
		name, value, _ := strings.Cut(word, "=")
		args[name] = value
	}
	text, _ := json.Marshal(args)
	return r.registry.Call(r.t.Context(), who, tools.Request{Tool: words[0], Args: text})
}

// want checks that the reply has each part, or lacks it if it starts with "!".
// The call must succeed unless the first part is an error's code.
func (r *rig) want(who tools.Principal, line string, parts ...any) json.RawMessage {
	r.t.Helper()
	reply := r.call(who, line)
	text, fails := string(reply.Result), false
	if !reply.OK {
		text = fmt.Sprint(reply.Error.Code, " ", reply.Error.Message, " ", reply.Error.Hint)
	}
	for _, part := range parts {
		_, isCode := part.(tools.Code)
		fails = fails || isCode
		if wanted, lacks := strings.CutPrefix(fmt.Sprint(part), "!"); strings.Contains(text, wanted) == lacks {
			r.t.Fatalf("%.100s: got %.1000s, want %s", line, text, part)
		}
	}
	if reply.OK == fails {
		r.t.Fatalf("%.100s: got %.1000s", line, text)
	}
	return reply.Result
}

func decode[T any](t testing.TB, text []byte) (value T) {
	testenv.Must(t, json.Unmarshal(text, &value))
	return value
}

// fill adds tasks in one transaction, which is quicker than a call for each.
func (r *rig) fill(count int, who tools.Principal, description string) {
	testenv.Must(r.t, r.db.Update(func(tx *bolt.Tx) error {
		for range count {
			n, err := store.NextID(tx, bucket)
			testenv.Must(r.t, err)
			t := task{ID: fmt.Sprint("f", n), Number: n, Title: "filler", Status: todo, Priority: "MEDIUM", Maker: who}
			testenv.Must(r.t, (&visit{tx: tx}).save(&record{t, details{Description: description}}))
		}
		return nil
	}))
}
