package commands

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/service/audit"
	"github.com/edgeclaw/edgeclaw/internal/service/outbox"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

// disk is the real store, which a test can fill up, slow down or put back in time.
type disk struct {
	*store.Store
	full    atomic.Bool
	tight   atomic.Bool // commits still fit, but the reserve is gone
	stalled atomic.Pointer[chan struct{}]
	updates atomic.Int64
	epoch   uint64
	path    string
}

func (d *disk) Epoch() uint64 { return d.epoch }

func (d *disk) Update(change func(*bolt.Tx) error) error {
	d.updates.Add(1)
	if stall := d.stalled.Load(); stall != nil {
		<-*stall
	}
	if d.full.Load() {
		return errors.New("no space left on device")
	}
	return d.Store.Update(change)
}

func (d *disk) Admit() error {
	if d.tight.Load() {
		return errors.New("the disk is nearly full")
	}
	return nil
}

// Finish has no reserve here, which is the worst case.
func (d *disk) Finish(change func(*bolt.Tx) error) error { return d.Update(change) }

func (d *disk) stall() (resume func()) {
	stall := make(chan struct{})
	d.stalled.Store(&stall)
	return func() { close(stall) }
}

// rig is a service between the real gate and the real store. It plays the
// broker, the outbox and the person who approves.
type rig struct {
	*Service
	t         testing.TB
	disk      *disk
	gate      *tools.Registry
	stop      func()
	unsettled atomic.Bool
	acked     atomic.Int64
	onReply   func(tools.Reply) // in place of keeping it

	mu      sync.Mutex
	replies map[string][]sent
	effects []string
	latches map[string]chan struct{}
}

type sent struct {
	tools.Reply
	text    string
	durable bool
}

type work struct {
	Say   string `json:"say,omitempty"`
	Board string `json:"board,omitempty"`
	Path  string `json:"path,omitempty"`
	Until string `json:"until,omitempty"` // a latch to wait for
	Fail  string `json:"fail,omitempty"`  // a code
	Pad   int    `json:"pad,omitempty"`
	Data  string `json:"data,omitempty"`
}

func inBubble(t *testing.T, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) { test(t, newRig(t, filepath.Join(t.TempDir(), "db"), 0).start()) })
}

func newRig(t testing.TB, path string, epoch uint64) *rig {
	db, err := store.Open(path)
	testenv.Must(t, err)
	_, isTest := t.(*testing.T)
	db.NoSync = isTest
	r := &rig{t: t, disk: &disk{Store: db, epoch: epoch, path: path}, replies: map[string][]sent{}, latches: map[string]chan struct{}{}, stop: func() {}}
	t.Cleanup(func() { r.stop(); db.Close() })
	log := audit.New(db)
	r.gate = tools.NewRegistry(tools.Options{
		Auditor: log,
		Policy:  tools.Policy{Origins: map[tools.Origin]tools.Rules{tools.MQTT: {Allow: []string{"*"}, Ask: []string{"valve"}, Deny: []string{"erase"}}}},
		Approver: func(ctx context.Context, action tools.Action) (bool, error) {
			return true, r.wait(ctx, "approve "+action.RequestID)
		},
	})
	for name, class := range map[string]tools.Class{
		"look": tools.Read, "glance": tools.Read, "pump": tools.Actuate, "valve": tools.Actuate, "erase": tools.Flash,
		"burn": tools.Flash, "save": tools.Write, "shell": tools.Exec,
	} {
		testenv.Must(t, r.gate.Add(tools.New(tools.Spec[work]{Name: name, Description: name, Risk: []tools.Class{class}}, r.perform)))
	}
	r.Service = New(Options{
		Store: r.disk, Gate: r.gate, Outbox: r, Audit: log, ClockSettled: func() bool { return !r.unsettled.Load() },
		Boards: func(_, board string) []string { return strings.Fields(board) },
	})
	testenv.Must(t, r.gate.Add(append(r.Tools(), log.Tools()...)...))
	return r
}

func (r *rig) start() *rig {
	testenv.Must(r.t, r.Open(r))
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { r.Run(ctx) })
	r.stop = func() { cancel(); running.Wait() }
	return r
}

// afterPowerCut is the next process, not yet started, on what the disk holds now.
func (r *rig) afterPowerCut(epoch uint64) *rig {
	synctest.Wait()
	return newRig(r.t, testenv.Write(r.t, r.t.TempDir(), "db", testenv.Read(r.t, r.disk.path)), epoch)
}

func (r *rig) perform(ctx context.Context, w work) (work, error) {
	if w.Say != "" {
		r.mu.Lock()
		r.effects = append(r.effects, w.Say)
		r.mu.Unlock()
	}
	if w.Fail != "" {
		return w, tools.Errorf(tools.Code(w.Fail), "it failed")
	}
	return work{Say: w.Say, Data: strings.Repeat("x", w.Pad)}, r.wait(ctx, w.Until)
}

func (r *rig) latch(name string) chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.latches[name] == nil {
		r.latches[name] = make(chan struct{})
	}
	return r.latches[name]
}

func (r *rig) wait(ctx context.Context, latch string) error {
	if latch == "" {
		return nil
	}
	select {
	case <-r.latch(latch):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r *rig) open(latch string) { close(r.latch(latch)) }

func (r *rig) note(id string, payload []byte, durable bool) {
	got := sent{text: string(payload), durable: durable}
	if err := json.Unmarshal(payload, &got.Reply); err != nil || got.ID != id {
		r.t.Errorf("the reply for %q is %s", id, payload)
	}
	if r.onReply != nil {
		r.onReply(got.Reply)
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.replies[id] = append(r.replies[id], got)
}

func (r *rig) Answer(id string, payload []byte) { r.note(id, payload, false) }
func (r *rig) AwaitRoom(context.Context) error  { return nil }
func (r *rig) Progress(string) (func(tools.Progress), func()) {
	return func(tools.Progress) {}, func() {}
}

func (r *rig) Put(tx *bolt.Tx, m outbox.Message) error {
	tx.OnCommit(func() { r.note(strings.TrimPrefix(m.Recipient, "_"), m.Payload, true) })
	return nil
}

func (r *rig) command(id, tool string, w work) Command {
	args, err := json.Marshal(w)
	testenv.Must(r.t, err)
	return Command{Request: tools.Request{ID: id, Tool: tool, Args: args}, Safe: func() { r.acked.Add(1) }}
}

// take gives the service commands, and lets it do all that it can.
func (r *rig) take(commands ...Command) {
	for _, c := range commands {
		r.Take(c)
	}
	synctest.Wait()
}

func (r *rig) send(id, tool string, w work) { r.take(r.command(id, tool, w)) }

func (r *rig) sendCancel(id, target string) {
	r.take(Command{Request: tools.Request{ID: id}, Cancel: target, Safe: func() { r.acked.Add(1) }})
}

// expect takes the replies to id, which must have these codes, with "ok" for success.
func (r *rig) expect(id string, codes ...tools.Code) []sent {
	r.t.Helper()
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	replies := r.replies[id]
	delete(r.replies, id)
	if !slices.EqualFunc(replies, codes, func(got sent, want tools.Code) bool {
		return got.OK && want == "ok" || !got.OK && got.Error.Code == want
	}) {
		r.t.Fatalf("the replies to %q are %.600s, want %v", id, fmt.Sprint(replies), codes)
	}
	return replies
}

func (s sent) String() string { return s.text }

func (r *rig) expectEffects(want string) {
	r.t.Helper()
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	if got := strings.Join(r.effects, " "); got != want {
		r.t.Fatalf("the effects are %.600q, want %.600q", got, want)
	}
}

func (r *rig) expectAcked(want int64) {
	r.t.Helper()
	if synctest.Wait(); r.acked.Load() != want {
		r.t.Fatalf("%d messages are acknowledged, want %d", r.acked.Load(), want)
	}
}

func (r *rig) stored(bucket string) (count, bytes int) {
	testenv.Must(r.t, r.disk.View(func(tx *bolt.Tx) error {
		return store.Each(tx, bucket, func(_ []byte, value json.RawMessage) bool {
			count, bytes = count+1, bytes+len(value)
			return true
		})
	}))
	return count, bytes
}

func (r *rig) local(tool, args string) string {
	return string(encode("", r.gate.Call(context.Background(), tools.Principal{Origin: tools.CLI}, tools.Request{Tool: tool, Args: []byte(args)})))
}

func expectText(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%.600s lacks %s", got, part)
		}
	}
}
