package remote

import (
	"context"
	"encoding/json"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/channel/mqtt"
	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/service/commands"
	"github.com/edgeclaw/edgeclaw/internal/service/outbox"
	"github.com/edgeclaw/edgeclaw/internal/signature"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

// shed is a device's real channel, ledger and gate, with tools that a test can hold up.
type shed struct {
	*mqtt.Channel
	ledger      *commands.Service
	runs, asked atomic.Int32
	release     func() // lets approvals and held calls end
	stop        func()
}

type work struct {
	Text string `json:"text,omitempty"`
	Hold bool   `json:"hold,omitempty"`
}

func (s *shed) Put(_ *bolt.Tx, m outbox.Message) error {
	s.Answer(m.Recipient, m.Payload)
	return nil
}

// startShed has look, which is a read; pump, a change; and valve, which waits for approval.
func startShed(t *testing.T, name, broker string, trusted ...*signature.Key) *shed {
	db, err := store.Open(filepath.Join(t.TempDir(), "state"))
	testenv.Must(t, err)
	db.NoSync = true
	released := make(chan struct{})
	s := &shed{release: sync.OnceFunc(func() { close(released) })}
	await := func(ctx context.Context) error {
		select {
		case <-released:
		case <-ctx.Done():
		}
		return ctx.Err()
	}
	rules := tools.Rules{Allow: []string{"*"}, Ask: []string{"valve"}}
	policy := tools.Policy{Origins: map[tools.Origin]tools.Rules{tools.MQTT: rules}, Keys: map[string]tools.Rules{}}
	trust := signature.Trust{Keys: map[signature.Public]string{}}
	for _, key := range trusted {
		trust.Keys[key.Public()], policy.Keys[key.Public().Label("op")] = "op", rules
	}
	gate := tools.NewRegistry(tools.Options{Policy: policy, Approver: func(ctx context.Context, _ tools.Action) (bool, error) {
		s.asked.Add(1)
		return true, await(ctx)
	}})
	for tool, class := range map[string]tools.Class{"look": tools.Read, "pump": tools.Actuate, "valve": tools.Actuate} {
		testenv.Must(t, gate.Add(tools.New(tools.Spec[work]{Name: tool, Risk: []tools.Class{class}}, func(ctx context.Context, w work) (_ work, err error) {
			s.runs.Add(1)
			if tools.Report(ctx, tools.Progress{Stage: "working"}); w.Hold {
				err = await(ctx)
			}
			return work{Text: name + " did " + w.Text[:min(len(w.Text), 20)]}, err
		})))
	}
	ledger := commands.New(commands.Options{
		Store: db, Gate: gate, Outbox: s, ClockSettled: func() bool { return true }, Boards: func(string, string) []string { return nil },
	})
	ledger.SetTrust(trust)
	s.ledger = ledger
	s.Channel, err = mqtt.New(mqtt.Options{
		Device: name, Groups: []string{"farm"}, Broker: broker, Signing: ledger, Take: func(c mqtt.Command) { ledger.Take(commands.Command(c)) },
	})
	testenv.Must(t, err)
	testenv.Must(t, ledger.Open(s.Channel))
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { ledger.Run(ctx) })
	running.Go(func() { s.Run(ctx) })
	s.stop = func() { cancel(); running.Wait() }
	t.Cleanup(func() { s.stop(); db.Close() })
	<-s.Ready()
	return s
}

// quickPace asks often, but gives up only after waits that a loaded machine cannot outlast.
func quickPace() pace {
	return pace{
		lease: time.Minute, firstAsk: 40 * time.Millisecond, slowestAsk: 80 * time.Millisecond,
		statusWait: 100 * time.Millisecond, absent: testenv.Patience, cancelling: testenv.Patience,
	}
}

func dial(t *testing.T, broker string, vary ...func(*Options, *pace)) *Conn {
	options, pace := Options{Login: mqtt.Login{Broker: broker}, Timeout: testenv.Patience}, quickPace()
	for _, change := range vary {
		change(&options, &pace)
	}
	c, err := open(t.Context(), options, pace)
	testenv.Must(t, err)
	t.Cleanup(c.Close)
	return c
}

func impatient(o *Options, p *pace) {
	o.Timeout, p.absent, p.cancelling = 1500*time.Millisecond, time.Second, 300*time.Millisecond
}

func signedBy(key *signature.Key) func(*Options, *pace) {
	return func(o *Options, _ *pace) { o.Key = key }
}

func newKey(t *testing.T) *signature.Key {
	key, err := signature.Create(filepath.Join(t.TempDir(), "key"))
	testenv.Must(t, err)
	return key
}

func request(tool string, w work) tools.Request {
	return tools.Request{Tool: tool, Args: jsontext.Of(w)}
}

// begin starts a call to shed, and returns the way to wait for its reply.
func begin(ctx context.Context, c *Conn, r tools.Request) func() tools.Reply {
	replies := make(chan tools.Reply, 1)
	go func() { replies <- c.Call(ctx, "shed", r) }()
	return func() tools.Reply { return <-replies }
}

func wantText(t *testing.T, reply tools.Reply, want string) {
	t.Helper()
	var got work
	if json.Unmarshal(reply.Result, &got) != nil || got.Text != want {
		t.Errorf("got %s, want %q", jsontext.Of(reply), want)
	}
}

func wantFailure(t *testing.T, reply tools.Reply, code tools.Code, words ...string) {
	t.Helper()
	for _, word := range append(words, "") {
		if reply.OK || reply.Error.Code != code || !strings.Contains(reply.Error.Message+"\n"+reply.Error.Hint, word) {
			t.Fatalf("got %s, want %s with %q", jsontext.Of(reply), code, word)
		}
	}
}

func (s *shed) wantRuns(t *testing.T, want int32) {
	t.Helper()
	if got := s.runs.Load(); got != want {
		t.Errorf("the tool ran %d times, want %d", got, want)
	}
}
