package outbox

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

// rig is an outbox whose channels "mqtt" and "reply" lead to a broker in memory.
type rig struct {
	*Outbox
	t       testing.TB
	db      *store.Store
	options Options
	gate    *tools.Registry
	stop    func()

	guard  sync.Mutex
	online bool
	// answer, if set, says how a publish ends.
	answer func(ctx context.Context, recipient string, payload []byte) error
	got    []delivery
	events []string
	log    bytes.Buffer
}

type delivery struct {
	to      string
	payload string
}

func (d delivery) text() string {
	var fields struct{ Message string }
	_ = json.Unmarshal([]byte(d.payload), &fields)
	return fields.Message
}

func newRig(t testing.TB, quota Quota, channels map[string]Channel) *rig {
	db, err := store.Open(filepath.Join(t.TempDir(), "db"))
	testenv.Must(t, err)
	db.NoSync = true
	r := &rig{t: t, db: db, stop: func() {}}
	t.Cleanup(func() { r.stop(); db.Close() })
	if channels == nil {
		channels = map[string]Channel{}
	}
	channels["mqtt"] = Broker(func() bool { return locked(r, &r.online) }, r.publish)
	channels[ReplyChannel] = channels["mqtt"]
	r.options = Options{
		Store: db, Channels: channels, Quota: quota, Logger: slog.New(slog.NewTextHandler(r, nil)),
		Event: func(name string, details any) {
			r.guard.Lock()
			defer r.guard.Unlock()
			r.events = append(r.events, fmt.Sprintf("%s %s", name, jsontext.Of(details)))
		},
	}
	r.reopen()
	return r
}

func locked[T any](r *rig, field *T) T {
	r.guard.Lock()
	defer r.guard.Unlock()
	return *field
}

func (r *rig) Write(line []byte) (int, error) {
	r.guard.Lock()
	defer r.guard.Unlock()
	return r.log.Write(line)
}

func (r *rig) logged() string {
	r.guard.Lock()
	defer r.guard.Unlock()
	return r.log.String()
}

func (r *rig) publish(ctx context.Context, recipient string, payload []byte) error {
	if r.answer != nil {
		if err := r.answer(ctx, recipient, payload); err != nil {
			return err
		}
	}
	r.guard.Lock()
	defer r.guard.Unlock()
	r.got = append(r.got, delivery{recipient, string(payload)})
	return nil
}

// reopen is a new process on the same store.
func (r *rig) reopen() {
	r.stop()
	r.Outbox, r.stop = New(r.options), func() {}
	r.gate = tools.NewRegistry(tools.Options{Policy: tools.Policy{Origins: map[tools.Origin]tools.Rules{tools.MQTT: {Allow: []string{"read", "write", "net"}}}}})
	testenv.Must(r.t, r.gate.Add(r.Tools()...))
}

func (r *rig) start() *rig {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- r.Run(ctx) }()
	<-r.running
	r.stop = sync.OnceFunc(func() {
		cancel()
		testenv.Must(r.t, <-done)
	})
	return r
}

func (r *rig) setOnline(online bool) {
	r.guard.Lock()
	r.online = online
	r.guard.Unlock()
	if online {
		r.Wake()
	}
}

// queue puts messages written as "channel:recipient text", in one transaction.
func (r *rig) queue(messages ...string) {
	testenv.Must(r.t, r.db.Update(func(tx *bolt.Tx) error {
		for _, m := range messages {
			if err := r.Put(tx, message(m)); err != nil {
				return err
			}
		}
		return nil
	}))
}

func message(written string) Message {
	where, text, _ := strings.Cut(written, " ")
	to := parseAddress(where)
	return Message{Channel: to.channel, Recipient: to.recipient, Text: text}
}

// texts are what a recipient has got, as words.
func (r *rig) texts(recipient string) string {
	synctest.Wait()
	var texts []string
	for _, d := range locked(r, &r.got) {
		if d.to == recipient {
			texts = append(texts, d.text())
		}
	}
	return strings.Join(texts, " ")
}

// stored is how many messages a power cut would leave.
func (r *rig) stored() (count int) {
	testenv.Must(r.t, r.db.View(func(tx *bolt.Tx) error {
		each(tx, waitingBucket, func(string, []byte) { count++ })
		return nil
	}))
	return count
}

func (r *rig) callAs(who tools.Principal, tool, args string) string {
	return string(jsontext.Of(r.gate.Call(r.t.Context(), who, tools.Request{Tool: tool, Args: []byte(args)})))
}

func (r *rig) call(tool, args string) string {
	return r.callAs(tools.Principal{Origin: tools.CLI}, tool, args)
}

func same[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// has checks for each part, or for its absence if it starts with "!".
func has(t testing.TB, text string, parts ...string) {
	t.Helper()
	if i := slices.IndexFunc(parts, func(part string) bool {
		part, absent := strings.CutPrefix(part, "!")
		return strings.Contains(text, part) == absent
	}); i >= 0 {
		t.Errorf("want %s in %.2000s", parts[i], text)
	}
}

func bubble(t *testing.T, quota Quota, test func(t *testing.T, r *rig)) {
	synctest.Test(t, func(t *testing.T) {
		setClock()
		test(t, newRig(t, quota, nil))
	})
}

// setClock is for a bubble, whose clock starts in 2000 and so does not count as set.
func setClock() { time.Sleep(time.Until(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))) }
