package cron

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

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
// the tools pump and prompt, and a channel named mqtt.
type host struct {
	*testing.T
	path    string
	config  []Job
	allowed []string // to mqtt, from the next boot
	options Options
	stop    func()
	log     bytes.Buffer

	mu        sync.Mutex
	offset    time.Duration
	offline   bool
	runs      []string
	delivered []delivered
}

type delivered struct {
	recipient, payload string
	Time               time.Time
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
		h.setClock(morning)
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
	h.locked(func() { now = time.Now().Add(h.offset).UTC() })
	return now
}

func (h *host) pump(ctx context.Context, args pumpArgs) (pumpArgs, error) {
	now := h.wall()
	h.locked(func() { h.runs = append(h.runs, now.Format(time.TimeOnly)) })
	select {
	case <-time.After(time.Duration(args.Seconds) * time.Second):
		return args, nil
	case <-ctx.Done():
		return args, ctx.Err()
	}
}

func (h *host) publish(_ context.Context, recipient string, payload []byte) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.offline {
		return errors.New("the broker is down")
	}
	message := delivered{recipient: recipient, payload: string(payload)}
	err := json.Unmarshal(payload, &message)
	h.delivered = append(h.delivered, message)
	return err
}

// open starts edgeclaw as the CLI does when there is no daemon.
func (h *host) open() *Scheduler {
	h.stop()
	db, err := store.Open(h.path)
	check(h, err)
	db.NoSync = true
	h.stop = func() { db.Close() }
	policy := tools.Policy{Origins: map[tools.Origin]tools.Rules{tools.MQTT: {Allow: h.allowed}}}
	h.options = Options{
		Store: db, Registry: tools.NewRegistry(tools.Options{Policy: policy}), Jobs: h.config,
		Channels: map[string]func(context.Context, string, []byte) error{"mqtt": h.publish},
		Logger:   slog.New(slog.NewTextHandler(&h.log, nil)),
	}
	s := New(h.options)
	s.wall = h.wall
	type question struct {
		Prompt string `json:"prompt"`
	}
	check(h, h.options.Registry.Add(append(s.Tools(),
		tools.New(tools.Spec[pumpArgs]{Name: "pump", Risk: []tools.Class{tools.Actuate}, Timeout: time.Hour}, h.pump),
		tools.New(tools.Spec[question]{Name: tools.PromptTool, Risk: []tools.Class{tools.Model}},
			func(ctx context.Context, q question) (map[string]any, error) {
				return map[string]any{"asked": q.Prompt, "by": tools.Caller(ctx)}, nil
			}))...))
	return s
}

// boot starts the daemon, after stopping the one before.
func (h *host) boot() {
	s := h.open()
	ctx, cancel := context.WithCancel(h.Context())
	done := make(chan error)
	go func() { done <- s.Run(ctx) }()
	closeStore := h.stop
	h.stop = sync.OnceFunc(func() {
		cancel()
		check(h, <-done)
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
