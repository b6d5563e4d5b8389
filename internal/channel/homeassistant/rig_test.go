package homeassistant

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/shutdown"
	"github.com/edgeclaw/edgeclaw/tools"
)

// world is a broker, a shelf and a board, all in memory.
type world struct {
	t      *testing.T
	bridge *Bridge
	stop   func()
	policy tools.Policy
	// turn is full while the board is busy, and answers has a person's.
	turn    chan struct{}
	answers chan bool

	mu                 sync.Mutex
	offline, full      bool
	greet              func()
	listeners          map[string]func(string, []byte, bool)
	retained           map[string]string
	published          map[string][]string
	shelf              []byte
	commits, polls     int
	panel              Panel
	jobs, ran, stopped []string
	pollError          error
}

func inWorld(t *testing.T, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		test(&world{
			t: t, turn: make(chan struct{}, 1), answers: make(chan bool), retained: map[string]string{}, published: map[string][]string{},
			policy: tools.Policy{Origins: map[tools.Origin]tools.Rules{tools.MQTT: {Allow: []string{"actuate"}}}},
			panel:  Panel{Pins: []Pin{{Name: "pump", Drivable: true, Known: true}}, Values: []Value{{Name: "air", Unit: "C", Heard: true, Fresh: true}}},
		})
	})
}

// start is the daemon's start, or its restart.
func (w *world) start(enabled bool) {
	if w.stop != nil {
		w.stop()
	}
	gate := tools.NewRegistry(tools.Options{Policy: w.policy, Approver: w.ask})
	if err := gate.Add(tools.New(tools.Spec[writeArgs]{Name: "gpio_write", Description: "Write.", Risk: []tools.Class{tools.Actuate}, Timeout: time.Hour}, w.write)); err != nil {
		w.t.Fatal(err)
	}
	w.listeners = map[string]func(string, []byte, bool){}
	w.bridge = New(Options{
		Enabled: enabled, Prefix: "homeassistant", Interval: 30 * time.Second, Device: "shed", Broker: w, Registry: gate, Shelf: w,
		Boards: []Board{{Name: "uno", Panel: w.look, Poll: func(context.Context) error {
			return get(w, func() error { w.polls++; return w.pollError })
		}}},
		Jobs:    func() []string { return get(w, func() []string { return w.jobs }) },
		LastRun: func(context.Context, string) Run { return Run{} }, ClockSettled: func() bool { return true }, Logger: slog.New(slog.DiscardHandler),
	})
	ctx, stop := shutdown.Context(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := w.bridge.Run(ctx); err != nil {
			w.t.Error(err)
		}
	})
	w.stop = func() { stop(); running.Wait() }
	w.t.Cleanup(w.stop)
	pass(time.Second)
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func get[T any](w *world, read func() T) T {
	w.mu.Lock()
	defer w.mu.Unlock()
	return read()
}

func (w *world) set(change func()) { get(w, func() bool { change(); return true }) }

func (w *world) look() Panel {
	return get(w, func() Panel {
		return Panel{Pins: append([]Pin{}, w.panel.Pins...), Values: append([]Value{}, w.panel.Values...), Commands: w.panel.Commands, Leased: w.panel.Leased}
	})
}

type writeArgs struct {
	Board string `json:"board"`
	Pin   string `json:"pin"`
	Value int    `json:"value"`
}

func (w *world) write(ctx context.Context, args writeArgs) (struct{}, error) {
	select {
	case w.turn <- struct{}{}:
	case <-ctx.Done():
		return struct{}{}, ctx.Err()
	}
	time.Sleep(100 * time.Millisecond)
	<-w.turn
	w.set(func() { w.ran, w.panel.Pins[0].Level = append(w.ran, fmt.Sprint(args.Value)), args.Value })
	return struct{}{}, nil
}

func (w *world) ask(ctx context.Context, _ tools.Action) (bool, error) {
	select {
	case answer := <-w.answers:
		return answer, nil
	case <-ctx.Done():
		w.set(func() { w.stopped = append(w.stopped, fmt.Sprint("shutdown=", shutdown.Underway(ctx))) })
		return false, ctx.Err()
	}
}

func (w *world) Connected() bool        { return get(w, func() bool { return !w.offline }) }
func (w *world) OnConnect(greet func()) { w.greet = greet }

func (w *world) connect() {
	w.set(func() { w.offline = false })
	w.greet()
	pass(time.Second)
}

func (w *world) Publish(_ context.Context, topic string, payload []byte, retain bool) error {
	return get(w, func() error {
		if w.offline {
			return errors.New("offline")
		}
		if w.published[topic] = append(w.published[topic], string(payload)); retain {
			w.retained[topic] = string(payload)
			maps.DeleteFunc(w.retained, func(_, kept string) bool { return kept == "" })
		}
		return nil
	})
}

func (w *world) Listen(filter string, receive func(string, []byte, bool)) (func(), error) {
	w.set(func() { w.listeners[filter] = receive })
	return func() {}, nil
}

func (w *world) Get(string) ([]byte, error) { return get(w, func() []byte { return w.shelf }), nil }

func (w *world) Commit(changes map[string][]byte) error {
	return get(w, func() error {
		if w.full {
			return errors.New("the disk is full")
		}
		w.shelf, w.commits = changes[ledgerKey], w.commits+1
		return nil
	})
}

// send sends the pump some commands, each once the last has been taken in.
func (w *world) send(payloads ...string) {
	for _, payload := range payloads {
		get(w, func() func(string, []byte, bool) { return w.listeners["edgeclaw/shed/ha/+/set"] })("edgeclaw/shed/ha/pin-uno-pump/set", []byte(payload), false)
		synctest.Wait()
	}
	pass(2 * time.Second)
}

func (w *world) states(object string) []string {
	return get(w, func() []string { return w.published[entityTopic("shed", object, "state")] })
}

func (w *world) wantState(object string, parts ...string) {
	w.t.Helper()
	states := append([]string{"nothing"}, w.states(object)...)
	for _, part := range parts {
		if last := states[len(states)-1]; !strings.Contains(last, part) {
			w.t.Errorf("%s shows %s, which lacks %s", object, last, part)
		}
	}
}

func (w *world) wantRan(levels string) {
	w.t.Helper()
	if got := get(w, func() string { return strings.Join(w.ran, "") }); got != levels {
		w.t.Errorf("the pump was set to %q, want %q", got, levels)
	}
}

func (w *world) config(component, object string) string {
	return get(w, func() string { return w.retained["homeassistant/"+component+"/shed/edgeclaw-"+object+"/config"] })
}
