package cron

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/service/outbox"
	"github.com/edgeclaw/edgeclaw/internal/service/workflow"
	"github.com/edgeclaw/edgeclaw/internal/shutdown"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/tools"
)

const morning = "2027-06-01T06:00:00Z"

func cli() tools.Principal  { return tools.Principal{Origin: tools.CLI} }
func mqtt() tools.Principal { return tools.Principal{Origin: tools.MQTT} }

func instant(t testing.TB, text string) time.Time {
	t.Helper()
	at, err := time.Parse(time.RFC3339, text)
	check(t, err)
	return at
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// host is a machine with a wall clock that can be set, a real store and gate,
// a real outbox with the channels mqtt and webhook, and the tools pump, probe and prompt.
type host struct {
	*testing.T
	path    string
	config  []Job
	allowed []string // to mqtt, from the next boot
	asks    []string // of the config's jobs
	approve tools.Approver
	steps   func(context.Context, func()) error
	options Options
	running *Scheduler
	flows   *workflow.Runner
	stop    func()
	log     bytes.Buffer

	mu        sync.Mutex
	offset    time.Duration
	offline   bool
	unsettled bool
	synced    bool
	readings  int          // of the clock
	fault     *tools.Error // of the pump and the probe
	level     int
	events    []string
	runs      []string
	delivered []delivered
}

type delivered struct {
	recipient, payload, subject, text string
	Time                              time.Time
	tools.Reply
}

type pumpArgs struct {
	Seconds int    `json:"seconds,omitempty"`
	Label   string `json:"label,omitempty"`
	Serial  int64  `json:"serial,omitempty"`
}

func onHost(t *testing.T, test func(h *host)) {
	synctest.Test(t, func(t *testing.T) {
		h := &host{T: t, path: filepath.Join(t.TempDir(), "edgeclaw.db"), stop: func() {}}
		time.Sleep(time.Until(instant(t, morning)))
		defer func() { h.stop() }()
		test(h)
	})
}

func (h *host) locked(do func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	do()
}

func (h *host) setClock(text string) { h.locked(func() { h.offset = time.Until(instant(h, text)) }) }

func (h *host) wall() (now time.Time) {
	h.locked(func() { now, h.readings = time.Now().Add(h.offset).UTC(), h.readings+1 })
	return now
}

func (h *host) pump(ctx context.Context, args pumpArgs) (pumpArgs, error) {
	now := h.wall()
	h.locked(func() { h.runs = append(h.runs, now.Format(time.TimeOnly)) })
	select {
	case <-time.After(time.Duration(args.Seconds) * time.Second):
		return args, h.failure()
	case <-ctx.Done():
		return args, ctx.Err()
	}
}

func (h *host) failure() (err error) {
	h.locked(func() {
		if h.fault != nil {
			err = h.fault
		}
	})
	return err
}

// probe only reads, and is noted among the pump's runs.
func (h *host) probe(ctx context.Context, args pumpArgs) (result map[string]any, err error) {
	_, err = h.pump(ctx, args)
	h.locked(func() { result = map[string]any{"level": h.level, "time": time.Now()} })
	return result, err
}

func (h *host) announce(tx *bolt.Tx, name string, details any) error {
	tx.OnCommit(func() { h.locked(func() { h.events = append(h.events, name+string(jsontext.Of(details))) }) })
	return nil
}

func (h *host) commits() (id int) {
	check(h, h.options.Store.View(func(tx *bolt.Tx) error { id = tx.ID(); return nil }))
	return id
}

func (h *host) publish(_ context.Context, m outbox.Message) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.offline {
		return errors.New("the broker is down")
	}
	message := delivered{recipient: m.Recipient, payload: string(m.Payload), subject: m.Subject, text: m.Text}
	err := json.Unmarshal(m.Payload, &message)
	// Delivery is at least once, and a receiver goes by the id.
	if !slices.ContainsFunc(h.delivered[max(0, len(h.delivered)-100):], func(earlier delivered) bool { return earlier.ID == m.ID }) {
		h.delivered = append(h.delivered, message)
	}
	return err
}

// open starts edgeclaw as the CLI does when there is no daemon.
func (h *host) open() *Scheduler {
	h.stop()
	db, err := store.Open(h.path)
	check(h, err)
	db.NoSync = true
	h.stop = func() { db.Close() }
	policy := tools.Policy{Origins: map[tools.Origin]tools.Rules{tools.MQTT: {Allow: h.allowed}, tools.Config: {Ask: h.asks}}}
	h.options = Options{
		Store: db, Registry: tools.NewRegistry(tools.Options{Policy: policy, Approver: h.approve}), Jobs: h.config,
		Outbox: outbox.New(outbox.Options{Store: db, Channels: map[string]outbox.Channel{
			"mqtt": {Send: h.publish}, "webhook": {Send: h.publish, Classes: []tools.Class{tools.Write, tools.Net}},
		}}),
		Clock: Clock{
			Now: h.wall, Steps: h.steps,
			Settled: func() (is bool) { h.locked(func() { is = !h.unsettled }); return is },
			Synced:  func() (is bool) { h.locked(func() { is = h.synced }); return is },
		},
		Announce: h.announce,
		Logger:   slog.New(slog.NewTextHandler(&h.log, nil)),
	}
	s := New(h.options)
	h.running = s
	h.flows = workflow.New(workflow.Options{Store: db, Registry: h.options.Registry, Announce: h.announce, Now: func() clock.Stamp { return clock.Stamp{Wall: h.wall()} }})
	check(h, h.options.Registry.Add(h.flows.Tools()...))
	type question struct {
		Prompt string `json:"prompt"`
	}
	check(h, h.options.Registry.Add(append(s.Tools(),
		tools.New(tools.Spec[pumpArgs]{Name: "pump", Risk: []tools.Class{tools.Actuate}, Timeout: time.Hour}, h.pump),
		tools.New(tools.Spec[pumpArgs]{Name: "probe", Risk: []tools.Class{tools.Read}, Timeout: time.Hour}, h.probe),
		tools.New(tools.Spec[question]{Name: tools.PromptTool, Risk: []tools.Class{tools.Model}},
			func(ctx context.Context, q question) (map[string]any, error) {
				if strings.HasPrefix(q.Prompt, "pump,") {
					tools.Report(ctx, tools.Progress{Stage: "tool", Note: "pump"})
				}
				if strings.HasSuffix(q.Prompt, "fail") {
					return nil, tools.Errorf(tools.Unavailable, "the model does not answer")
				}
				return map[string]any{"asked": q.Prompt, "by": tools.Caller(ctx)}, nil
			}))...))
	return s
}

// boot starts the daemon, after stopping the one before.
func (h *host) boot() {
	s := h.open()
	ctx, cancel := shutdown.Context(h.Context())
	done := make(chan error)
	go func() { done <- s.Run(ctx) }()
	go func(box *outbox.Outbox) { done <- box.Run(ctx) }(h.options.Outbox)
	go func(flows *workflow.Runner) { flows.Resume(ctx); done <- nil }(h.flows)
	closeStore := h.stop
	h.stop = sync.OnceFunc(func() {
		cancel()
		check(h, errors.Join(<-done, <-done, <-done))
		closeStore()
	})
	synctest.Wait()
}

// cutPower leaves the disk as it is now, without what a shutdown would save.
func (h *host) cutPower() {
	disk, err := os.ReadFile(h.path)
	check(h, err)
	h.stop()
	check(h, os.WriteFile(h.path, disk, 0o600))
}

func (h *host) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (h *host) call(who tools.Principal, tool, args string) tools.Reply {
	defer synctest.Wait()
	return h.options.Registry.Call(h.Context(), who, tools.Request{Tool: tool, Args: []byte(args)})
}

func (h *host) must(who tools.Principal, tool, args string) string {
	h.Helper()
	reply := h.call(who, tool, args)
	if !reply.OK {
		h.Fatalf("%s %s: %#v", tool, args, reply.Error)
	}
	return string(reply.Result)
}

func (h *host) jobs(who tools.Principal) []view {
	h.Helper()
	var result listing
	check(h, json.Unmarshal([]byte(h.must(who, "cron_list", "")), &result))
	return result.Jobs
}

// wantRuns takes the UTC times of day at which the pump has started.
func (h *host) wantRuns(want string) {
	h.Helper()
	h.locked(func() {
		if got := strings.Join(h.runs, " "); got != want {
			h.Errorf("the pump ran at [%s], want [%s]", got, want)
		}
	})
}

func (h *host) deliveries() (list []delivered) {
	h.locked(func() { list = h.delivered })
	return list
}

func wantError(t *testing.T, got *tools.Error, code tools.Code, message, hint string) {
	t.Helper()
	if got == nil || got.Code != code || !strings.Contains(got.Message, message) || !strings.Contains(got.Hint, hint) {
		t.Errorf("got %#v, want %s with message %q and hint %q", got, code, message, hint)
	}
}

func wantParts(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%s lacks %s", got, part)
		}
	}
}

func pumpJob(schedule string) Job {
	return Job{Name: "water", Schedule: schedule, Timezone: "UTC", Tool: "pump", Deliver: &Delivery{Channel: "mqtt"}}
}
