package watch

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
	"github.com/edgeclaw/edgeclaw/internal/service/events"
	"github.com/edgeclaw/edgeclaw/internal/service/outbox"
	"github.com/edgeclaw/edgeclaw/internal/service/workflow"
	"github.com/edgeclaw/edgeclaw/internal/shutdown"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

func cli() tools.Principal    { return tools.Principal{Origin: tools.CLI} }
func remote() tools.Principal { return tools.Principal{Origin: tools.MQTT} }

// rig is a daemon with a real gate, store and event log. Its tool "soil" reads a
// value that the test sets, "pump" acts, and its feeds say what the test tells them.
type rig struct {
	*testing.T
	specs   []Spec
	policy  tools.Policy
	path    string
	db      *store.Store
	gate    *tools.Registry
	events  *events.Log
	service *Service
	stop    func()
	full    atomic.Bool
	epoch   uint64
	answers chan bool

	mu        sync.Mutex
	soil      string // JSON, or "" to fail
	log       []string
	asked     []string
	receivers map[*func(Sample)]bool
	refuse    error // is what opening a feed returns
	onSend    func(outbox.Message)
}

func specs(t testing.TB, texts ...string) (list []Spec) {
	for _, text := range texts {
		spec, decoder := Spec{Name: "w"}, json.NewDecoder(strings.NewReader("{"+text+"}"))
		decoder.DisallowUnknownFields()
		testenv.Must(t, decoder.Decode(&spec))
		list = append(list, spec)
	}
	return list
}

func withRig(t *testing.T, test func(r *rig), texts ...string) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, specs: specs(t, texts...), path: filepath.Join(t.TempDir(), "db"), soil: "500", receivers: map[*func(Sample)]bool{}, answers: make(chan bool)}
		r.start()
		defer func() { r.stop() }()
		test(r)
	})
}

type pumpArgs struct {
	Seconds int    `json:"seconds,omitempty"`
	Label   string `json:"label,omitempty"`
	Mode    string `json:"mode,omitempty"`
	Command string `json:"command,omitempty"`
}

func (r *rig) tools() []*tools.Tool {
	read := []tools.Class{tools.Read}
	return []*tools.Tool{
		tools.New(tools.Spec[struct{}]{Name: "soil", Description: "Read.", Risk: read}, func(context.Context, struct{}) (json.RawMessage, error) {
			r.mu.Lock()
			defer r.mu.Unlock()
			if r.soil == "" {
				return nil, errors.New("unplugged")
			}
			return json.RawMessage(`{"value":` + r.soil + `}`), nil
		}),
		tools.New(tools.Spec[pumpArgs]{Name: "pump", Description: "Act.", Risk: []tools.Class{tools.Actuate}, Timeout: time.Hour}, func(ctx context.Context, args pumpArgs) (object, error) {
			r.note(strings.TrimSpace("pump " + args.Label + args.Mode))
			select {
			case <-time.After(time.Duration(args.Seconds) * time.Second):
				return object{"litres": 2}, nil
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		}),
		tools.New(tools.Spec[struct{}]{Name: "linger", Description: "Wait.", Risk: read, Timeout: time.Hour}, func(ctx context.Context, _ struct{}) (object, error) {
			select {
			case <-time.After(10 * time.Minute):
			case <-ctx.Done():
			}
			return nil, ctx.Err()
		}),
		tools.New(tools.Spec[pumpArgs]{Name: "shout", Description: "Publish.", Risk: []tools.Class{tools.Write}}, func(context.Context, pumpArgs) (object, error) {
			r.note("shout")
			r.events.Add("shout", object{})
			return nil, nil
		}),
	}
}

func (r *rig) start() {
	var err error
	r.db, err = store.Open(r.path)
	testenv.Must(r, err)
	r.gate = tools.NewRegistry(tools.Options{Policy: r.policy, Approver: func(ctx context.Context, action tools.Action) (bool, error) {
		r.mu.Lock()
		r.asked = append(r.asked, action.RequestID)
		r.mu.Unlock()
		select {
		case answer := <-r.answers:
			return answer, nil
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}})
	r.events = events.New(r.db, nil)
	flows := workflow.New(workflow.Options{Store: r.db, Registry: r.gate, Announce: r.events.AddTx, Now: func() clock.Stamp { return clock.Stamp{Wall: time.Now()} }})
	testenv.Must(r, r.gate.Add(flows.Tools()...))
	r.service = New(Options{Store: disk{r.db, r}, Registry: r.gate, Events: r.events, Outbox: post{r}, Feed: r.feed})
	testenv.Must(r, errors.Join(r.gate.Add(r.tools()...), r.gate.Add(r.events.Tools()...), r.gate.Add(r.service.Tools()...), r.service.Configure(r.specs)))
	ctx, cancel := shutdown.Context(r.Context())
	ended := make(chan error)
	go func() { ended <- r.service.Run(ctx) }()
	go func() { flows.Resume(ctx); ended <- nil }()
	r.stop = func() {
		cancel()
		testenv.Must(r, errors.Join(<-ended, <-ended, r.db.Close()))
	}
	synctest.Wait()
}

func (r *rig) restart() {
	r.stop()
	r.start()
}

// cutPower starts again, after a while, from what was on disk.
func (r *rig) cutPower(off time.Duration) {
	synctest.Wait()
	copied := testenv.Write(r, r.TempDir(), "db", testenv.Read(r, r.path))
	r.mu.Lock()
	before := len(r.log)
	r.mu.Unlock()
	r.stop()
	time.Sleep(off)
	r.path, r.log = copied, r.log[:before]
	r.start()
}

func (r *rig) setPolicy(origin tools.Origin, rules tools.Rules) {
	r.policy = tools.Policy{Origins: map[tools.Origin]tools.Rules{origin: rules}}
	r.gate.SetPolicy(r.policy)
}

type disk struct {
	*store.Store
	rig *rig
}

func (d disk) Epoch() uint64 { return d.rig.epoch }

func (d disk) Update(apply func(*bolt.Tx) error) error {
	if d.rig.full.Load() {
		return tools.Errorf(tools.Unavailable, "the disk is full")
	}
	return d.Store.Update(apply)
}

type post struct{ rig *rig }

func (post) Check(channel, _ string) error {
	if channel != "mqtt" && channel != "webhook" {
		return tools.Errorf(tools.InvalidArgs, "there is no channel %q", channel)
	}
	return nil
}

func (post) Classes(channel string) []tools.Class {
	return map[string][]tools.Class{"mqtt": {tools.Write}, "webhook": {tools.Net}}[channel]
}

func (p post) Put(tx *bolt.Tx, m outbox.Message) error {
	tx.OnCommit(func() { p.PutLazy(m) })
	return nil
}

func (p post) PutLazy(m outbox.Message) {
	if p.rig.note("> " + m.Text); p.rig.onSend != nil {
		p.rig.onSend(m)
	}
}

func (r *rig) feed(Source, time.Duration) (Feed, error) {
	return Feed{Read: tools.Request{Tool: "soil"}, Open: func(receive func(Sample)) (func(), error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.refuse != nil {
			return nil, r.refuse
		}
		r.receivers[&receive] = true
		return func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			delete(r.receivers, &receive)
		}, nil
	}}, nil
}

func (r *rig) send(sample Sample) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for receive := range r.receivers {
		(*receive)(sample)
	}
}

// say has the feeds say each text, a second after the last.
func (r *rig) say(texts ...string) {
	for _, text := range texts {
		time.Sleep(time.Second)
		r.send(Sample{Source: "src", Data: []byte(text)})
		synctest.Wait()
	}
}

func (r *rig) setSoil(value string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.soil = value
}

func (r *rig) note(entry string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.log = append(r.log, entry)
}

func (r *rig) take(after time.Duration) string {
	time.Sleep(after)
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	got := strings.Join(r.log, "; ")
	r.log = nil
	return got
}

// want lets time pass, and checks all that was done and sent since it was last called.
func (r *rig) want(after time.Duration, want string) {
	r.Helper()
	if got := r.take(after); got != want {
		r.Errorf("got %q, want %q", got, want)
	}
}

func (r *rig) call(who tools.Principal, tool, args string) string {
	reply := r.gate.Call(r.Context(), who, tools.Request{Tool: tool, Args: json.RawMessage("{" + args + "}")})
	synctest.Wait()
	if !reply.OK {
		return fmt.Sprintf("%s: %s (%s)", reply.Error.Code, reply.Error.Message, reply.Error.Hint)
	}
	return "ok " + string(reply.Result)
}

func (r *rig) has(got string, parts ...string) {
	r.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			r.Errorf("%s lacks %s", got, part)
		}
	}
}
