package workflow

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/shutdown"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/files"
)

// rig is a host with the tools look, which reads, and act, which has an effect. Each
// notes its label, and returns its arguments. It lives in a synctest bubble.
type rig struct {
	t               *testing.T
	path, workspace string
	policy          tools.Policy
	db              *store.Store
	runner          *Runner
	registry        *tools.Registry
	ctx             context.Context
	stop            func()
	answers         chan bool

	mu           sync.Mutex
	booted       time.Time
	noClock      bool
	calls, asked []string
	events       []report
}

type actArgs struct {
	Label   string `json:"label,omitempty"`
	Value   int64  `json:"value,omitempty"`
	Seconds int    `json:"seconds,omitempty"`
	Fail    bool   `json:"fail,omitempty"`
	Message string `json:"message,omitempty"`
	Command string `json:"command,omitempty"`
	Bulk    int    `json:"bulk,omitempty"`
}

func person() tools.Principal { return tools.Principal{Origin: tools.CLI} }
func remote() tools.Principal { return tools.Principal{Origin: tools.MQTT} }

func scenario(t *testing.T, play func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, path: filepath.Join(t.TempDir(), "db"), workspace: t.TempDir(), booted: time.Now(), answers: make(chan bool)}
		r.start()
		defer func() { r.halt() }()
		play(r)
	})
}

func (r *rig) locked(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

func (r *rig) now() (now clock.Stamp) {
	r.locked(func() {
		if now = (clock.Stamp{Boot: r.booted.String(), Uptime: time.Since(r.booted)}); !r.noClock {
			now.Wall = time.Now()
		}
	})
	return now
}

func (r *rig) approve(ctx context.Context, action tools.Action) (bool, error) {
	r.locked(func() { r.asked = append(r.asked, action.RequestID) })
	select {
	case yes := <-r.answers:
		return yes, nil
	case <-ctx.Done():
		return false, ctx.Err()
	}
}

func (r *rig) tool(name string, class tools.Class) *tools.Tool {
	return tools.New(tools.Spec[actArgs]{Name: name, Risk: []tools.Class{class}}, func(ctx context.Context, args actArgs) (actArgs, error) {
		r.locked(func() { r.calls = append(r.calls, args.Label) })
		if args.Message += strings.Repeat("x", args.Bulk); args.Fail {
			return args, tools.Errorf(tools.Busy, "jammed")
		}
		select {
		case <-time.After(time.Duration(args.Seconds) * time.Second):
			return args, nil
		case <-ctx.Done():
			return args, ctx.Err()
		}
	})
}

func (r *rig) start() {
	var err error
	r.db, err = store.Open(r.path)
	testenv.Must(r.t, err)
	r.db.NoSync = true
	r.registry = tools.NewRegistry(tools.Options{Approver: r.approve, Policy: r.policy})
	r.runner = New(Options{Store: r.db, Registry: r.registry, Workspace: r.workspace, Now: r.now, Announce: func(tx *bolt.Tx, _ string, details any) error {
		tx.OnCommit(func() { r.locked(func() { r.events = append(r.events, details.(report)) }) })
		return nil
	}})
	all := append(r.runner.Tools(), r.tool("look", tools.Read), r.tool("act", tools.Actuate), r.tool(answerTool, tools.Write))
	testenv.Must(r.t, r.registry.Add(append(all, files.New(files.Options{Workspace: r.workspace})...)...))
	r.ctx, r.stop = shutdown.Context(r.t.Context())
}

func (r *rig) allowRemote(rules tools.Rules) {
	r.policy = tools.Policy{Origins: map[tools.Origin]tools.Rules{tools.MQTT: rules}}
	r.registry.SetPolicy(r.policy)
}

func (r *rig) halt() {
	r.stop()
	synctest.Wait()
	testenv.Must(r.t, r.db.Close())
}

// cutPower goes on from the database as it is at this moment, after a reboot.
func (r *rig) cutPower(off time.Duration) {
	synctest.Wait()
	r.path += "+"
	testenv.Must(r.t, r.db.View(func(tx *bolt.Tx) error { return tx.CopyFile(r.path, 0o600) }))
	events := len(r.events)
	r.halt()
	time.Sleep(off)
	r.booted, r.events = time.Now(), r.events[:events]
	r.start()
}

func (r *rig) resume() {
	go r.runner.Resume(r.ctx)
	synctest.Wait()
}

func (r *rig) call(who tools.Principal, tool, args string) tools.Reply {
	return r.registry.Call(r.ctx, who, tools.Request{Tool: tool, Args: []byte(args)})
}

func (r *rig) run(args string) tools.Reply { return r.call(person(), runTool, args) }

// begin returns once the workflow has ended or stands still.
func (r *rig) begin(who tools.Principal, args string) chan tools.Reply {
	reply := make(chan tools.Reply, 1)
	go func() { reply <- r.call(who, runTool, args) }()
	synctest.Wait()
	return reply
}

func (r *rig) list(who tools.Principal, args string) []report {
	var list listing
	testenv.Must(r.t, json.Unmarshal(r.call(who, "workflow_list", args).Result, &list))
	return list.Workflows
}

func outline(shown report) string {
	text := shown.Status + ":"
	for _, s := range shown.Steps {
		text += " " + s.Status
	}
	return text
}

// want checks a reply's code, where "" is success, and its outline.
func (r *rig) want(reply tools.Reply, code tools.Code, statuses string) (shown report) {
	r.t.Helper()
	if reply.OK != (code == "") || !reply.OK && reply.Error.Code != code {
		r.t.Fatalf("got %s %v, want %q", reply.Result, reply.Error, code)
	}
	if !reply.OK {
		reply.Result = reply.Error.Details
	}
	if statuses != "" {
		if testenv.Must(r.t, json.Unmarshal(reply.Result, &shown)); outline(shown) != statuses {
			r.t.Fatalf("got %q, want %q", outline(shown), statuses)
		}
	}
	return shown
}

func (r *rig) wantCalls(want string) {
	r.t.Helper()
	synctest.Wait()
	var got string
	if r.locked(func() { got = strings.Join(r.calls, " ") }); got != want {
		r.t.Fatalf("the calls were %q, want %q", got, want)
	}
}

// wantEnd checks the one event, and the record of the workflow that it names.
func (r *rig) wantEnd(statuses string) {
	r.t.Helper()
	time.Sleep(2 * time.Hour)
	synctest.Wait()
	if len(r.events) != 1 {
		r.t.Fatalf("the events are %+v", r.events)
	}
	kept := r.list(person(), fmt.Sprintf(`{"workflow_id": %q}`, r.events[0].ID))[0]
	if outline(kept) != statuses || r.events[0].Status != kept.Status {
		r.t.Fatalf("it ended as %q (%s), want %q", outline(kept), kept.Error, statuses)
	}
}

// call is a step, with more arguments if there are any.
func call(tool, label string, more ...string) string {
	return fmt.Sprintf(`{"tool": %q, "name": %q, "args": {%s}}`, tool, label, strings.Join(append(more, `"label": "`+label+`"`), ","))
}

func with(object, field string) string { return "{" + field + "," + object[1:] }

func steps(list ...string) string { return `{"steps": [` + strings.Join(list, ",") + `]}` }

func nested(args string) string { return `{"tool": "workflow_run", "arguments": ` + args + `}` }
