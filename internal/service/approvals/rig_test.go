package approvals

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/shutdown"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

// rig is a host with a pump, about which all must ask. It lives in a synctest bubble.
type rig struct {
	t        *testing.T
	path     string
	db       *store.Store
	desk     *Desk
	registry *tools.Registry
	ctx      context.Context
	stop     func()
	pumped   atomic.Int32
	diskFull atomic.Bool

	mu     sync.Mutex
	booted time.Time
	// skew is added to the wall clock, which is unset while that is nil.
	skew   *time.Duration
	events []string
}

func person() tools.Principal { return tools.Principal{Origin: tools.CLI} }
func remote() tools.Principal { return tools.Principal{Origin: tools.MQTT} }

func scenario(t *testing.T, play func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, path: filepath.Join(t.TempDir(), "db"), booted: time.Now(), skew: new(time.Duration)}
		r.start()
		defer func() { r.halt() }()
		play(r)
	})
}

func (r *rig) now() clock.Stamp {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := clock.Stamp{Boot: r.booted.String(), Uptime: time.Since(r.booted)}
	if r.skew != nil {
		now.Wall = time.Now().Add(*r.skew)
	}
	return now
}

func (r *rig) setClock(skew *time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.skew = skew
}

func (r *rig) start() {
	var err error
	r.db, err = store.Open(r.path)
	testenv.Must(r.t, err)
	r.db.NoSync = true
	r.desk = New(Options{Store: r.db, ExpireAfter: time.Hour, Now: r.now, Announce: func(tx *bolt.Tx, event string, request Request) error {
		if r.diskFull.Load() {
			return errors.New("no space left")
		}
		tx.OnCommit(func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.events = append(r.events, request.State)
			if (event == Wanted) != (request.State == pending) {
				r.t.Errorf("%s has the state %s", event, request.State)
			}
		})
		return nil
	}})
	rules := tools.Rules{Allow: []string{"*"}, Ask: []string{"actuate"}}
	r.registry = tools.NewRegistry(tools.Options{Approver: r.desk.Ask, Policy: tools.Policy{
		Model: rules, Origins: map[tools.Origin]tools.Rules{tools.CLI: rules, tools.Config: rules, tools.MQTT: rules, tools.MCP: rules},
	}})
	type args struct {
		Note string `json:"note,omitempty"`
	}
	pump := tools.New(tools.Spec[args]{Name: "pump", Risk: []tools.Class{tools.Actuate}}, func(context.Context, args) (any, error) {
		r.pumped.Add(1)
		return struct{}{}, nil
	})
	testenv.Must(r.t, r.registry.Add(append(r.desk.Tools(), pump)...))
	r.ctx, r.stop = shutdown.Context(r.t.Context())
	go r.desk.Run(r.ctx)
}

func (r *rig) halt() {
	r.stop()
	synctest.Wait()
	testenv.Must(r.t, r.db.Close())
}

func (r *rig) restart(after time.Duration) {
	r.halt()
	time.Sleep(after)
	r.start()
}

func (r *rig) reboot(after time.Duration, skew *time.Duration) {
	r.halt()
	time.Sleep(after)
	r.booted, r.skew = time.Now(), skew
	r.start()
}

// pump makes a call, and returns once it has ended or waits.
func (r *rig) pump(ctx context.Context, who tools.Principal, id, note string) chan tools.Reply {
	args, _ := json.Marshal(map[string]string{"note": note})
	reply := make(chan tools.Reply, 1)
	go func() { reply <- r.registry.Call(ctx, who, tools.Request{ID: id, Tool: "pump", Args: args}) }()
	synctest.Wait()
	return reply
}

func (r *rig) ask(id string) chan tools.Reply { return r.pump(r.ctx, remote(), id, "") }

func (r *rig) call(who tools.Principal, tool, format string, args ...any) tools.Reply {
	defer synctest.Wait()
	return r.registry.Call(r.ctx, who, tools.Request{Tool: tool, Args: fmt.Appendf(nil, format, args...)})
}

func (r *rig) list(who tools.Principal, all bool) []Request {
	var list Listing
	testenv.Must(r.t, json.Unmarshal(r.call(who, "approval_list", `{"all": %v, "limit": 80}`, all).Result, &list))
	return list.Approvals
}

func (r *rig) newest() Request { return r.list(person(), true)[0] }

func (r *rig) answer(answer string) tools.Reply {
	return r.call(person(), AnswerTool, `{"id": %q, "answer": %q, "by": "ann", "reason": "dry"}`, r.newest().ID, answer)
}

// want checks a reply's code, where "" is success.
func (r *rig) want(reply tools.Reply, code tools.Code) {
	r.t.Helper()
	if reply.OK != (code == "") || !reply.OK && reply.Error.Code != code {
		r.t.Fatalf("got %s %+v, want %q", reply.Result, reply.Error, code)
	}
}

func (r *rig) wantHistory(pumped int32, events string) {
	r.t.Helper()
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	if got := strings.Join(r.events, " "); got != events || r.pumped.Load() != pumped {
		r.t.Fatalf("the pump ran %d times, with the events %q; want %d and %q", r.pumped.Load(), got, pumped, events)
	}
}
