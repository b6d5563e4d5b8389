package mqtt

import (
	"context"
	"encoding/json"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/testenv/mosquitto"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	cmdTopic    = "edgeclaw/shed/cmd"
	replyTopic  = "edgeclaw/shed/reply/"
	statusTopic = "edgeclaw/shed/status"
	// stuck is how long a test waits for something that should happen at once.
	stuck = time.Minute
)

// device is a running channel with the real gate and a few tools behind it.
type device struct {
	*Channel
	t       *testing.T
	log     logBook
	calls   atomic.Int32  // that reached the gate
	waiting chan struct{} // gets a value when a call of "wait" has begun
	release chan struct{} // close it to end those calls
	stop    func()        // returns when Run has
}

type words struct {
	Text  string `json:"text,omitempty"`
	Times int    `json:"times,omitempty"`
}

type question struct {
	Prompt  string `json:"prompt"`
	Session string `json:"session,omitempty"`
}

func tool[A any](name string, risk tools.Class, run func(context.Context, A) (A, error)) *tools.Tool {
	return tools.New(tools.Spec[A]{Name: name, Description: name, Risk: []tools.Class{risk}}, run)
}

func (d *device) gate() *tools.Registry {
	gate := tools.NewRegistry(tools.Options{})
	must(d.t, gate.Add(
		tool("echo", tools.Read, func(_ context.Context, in words) (words, error) {
			return words{Text: strings.Repeat(in.Text, max(in.Times, 1))}, nil
		}),
		tool("wait", tools.Read, func(ctx context.Context, _ words) (words, error) {
			d.waiting <- struct{}{}
			select {
			case <-d.release:
				return words{}, nil
			case <-ctx.Done():
				return words{}, ctx.Err()
			}
		}),
		tool("pages", tools.Read, func(ctx context.Context, _ words) (words, error) {
			for page := 1; page <= 1000; page++ {
				tools.Report(ctx, tools.Progress{Stage: "write", Done: page, Total: 1000})
			}
			return words{}, nil
		}),
		tool("erase", tools.Flash, func(context.Context, words) (words, error) { return words{}, nil }),
		tool(tools.PromptTool, tools.Read, func(_ context.Context, in question) (question, error) { return in, nil }),
	))
	return gate
}

// launch runs a channel until the test ends. The device is "shed" unless named.
func launch(t *testing.T, options Options) *device {
	t.Helper()
	d := &device{t: t, waiting: make(chan struct{}, 1), release: make(chan struct{})}
	gate := d.gate()
	if options.Device == "" {
		options.Device = "shed"
	}
	options.Logger = slog.New(slog.NewTextHandler(&d.log, nil))
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	var calls sync.RWMutex
	if options.Take == nil {
		options.Take = func(c Command) {
			d.calls.Add(1)
			c.Safe()
			calls.RLock()
			go func() {
				defer calls.RUnlock()
				report, end := d.Progress(c.ID)
				reply := gate.Call(tools.WithProgress(ctx, report), tools.Principal{Origin: tools.MQTT}, c.Request)
				end()
				d.Answer(c.ID, encodeReply(reply))
			}()
		}
	}
	var err error
	d.Channel, err = New(options)
	must(t, err)
	connected, goOffline := context.WithCancel(context.Background())
	running.Go(func() { d.Run(connected) })
	d.stop = func() { cancel(); calls.Lock(); goOffline(); calls.Unlock(); running.Wait() }
	t.Cleanup(func() {
		if d.stop(); t.Failed() {
			t.Logf("the channel's log:\n%s", &d.log)
		}
	})
	return d
}

// online is launch, and waits for the connection.
func online(t *testing.T, options Options) *device {
	t.Helper()
	d := launch(t, options)
	await(t, d.Ready(), "the connection")
	return d
}

// logged waits for text to be in the log.
func (d *device) logged(text string) {
	d.t.Helper()
	for {
		log, grown := d.log.watch()
		if strings.Contains(log, text) {
			return
		}
		await(d.t, grown, "the log to say "+text)
	}
}

type logBook struct {
	mu    sync.Mutex
	text  strings.Builder
	grown chan struct{}
}

func (l *logBook) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.grown != nil {
		close(l.grown)
		l.grown = nil
	}
	return l.text.Write(p)
}

func (l *logBook) watch() (text string, grown <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.grown == nil {
		l.grown = make(chan struct{})
	}
	return l.text.String(), l.grown
}

func (l *logBook) String() string {
	text, _ := l.watch()
	return text
}

func await[T any](t *testing.T, from <-chan T, what string) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(stuck):
		t.Fatalf("still waiting for %s", what)
	}
	return value
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// expect checks the next message, which must have QoS 1.
func expect(t *testing.T, from *mosquitto.Subscription, topic, payload string) mosquitto.Message {
	t.Helper()
	got := from.Next()
	if got.Topic != topic || string(got.Payload) != payload || got.QoS != 1 {
		t.Fatalf("got %s %.200s at QoS %d, want %s %.200s at QoS 1", got.Topic, got.Payload, got.QoS, topic, payload)
	}
	return got
}

// expectRefusal checks that the next message is an error reply that says text.
func expectRefusal(t *testing.T, from *mosquitto.Subscription, level string, code tools.Code, text string) {
	t.Helper()
	got := from.Next()
	var reply tools.Reply
	must(t, json.Unmarshal(got.Payload, &reply))
	if got.Topic != replyTopic+level || topicLevel(reply.ID) != level || reply.OK || reply.Error == nil {
		t.Fatalf("got %s %.200s, want an error on reply/%s", got.Topic, got.Payload, level)
	}
	expectError(t, reply.Error, code, text)
}

// expectError checks that err has a fix, and text in its cause or its fix.
func expectError(t *testing.T, err error, code tools.Code, text string) {
	t.Helper()
	if err == nil {
		t.Fatalf("got no error, want %s with %q", code, text)
	}
	if got := tools.AsError(err); got.Code != code || got.Hint == "" || !strings.Contains(got.Message+"; "+got.Hint, text) {
		t.Errorf("got %s: %s (%s), want %s with %q and a hint", got.Code, got.Message, got.Hint, code, text)
	}
}

// ping shows that commands get through, and that no other reply is before its own.
func ping(t *testing.T, operator mosquitto.Client, replies *mosquitto.Subscription) {
	t.Helper()
	operator.Publish(cmdTopic, []byte(`{"id":"ping","tool":"echo"}`))
	expect(t, replies, replyTopic+"ping", `{"id":"ping","ok":true,"result":{}}`)
}

func expectOneConnection(t *testing.T, broker *mosquitto.Broker) {
	t.Helper()
	if count := strings.Count(broker.Log(), " as edgeclaw-shed "); count != 1 {
		t.Errorf("the device connected %d times, want once", count)
	}
}
