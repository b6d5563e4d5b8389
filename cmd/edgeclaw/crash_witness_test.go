package main

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/creack/pty"
	paho "github.com/eclipse/paho.mqtt.golang"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

// witness is the world around a daemon: who sends it commands, the far end of its
// serial line, and the receivers of its messages.
type witness struct {
	t              *testing.T
	client         paho.Client
	webhook, port  string
	heardOnTheWire func() string
	sent           atomic.Int64

	mu       sync.Mutex
	answers  map[string]tools.Reply
	waiting  map[string]chan struct{}
	messages map[string][]string // the id of each copy, by the message's text
}

func newWitness(t *testing.T, broker string) *witness {
	w := &witness{t: t, answers: map[string]tools.Reply{}, waiting: map[string]chan struct{}{}, messages: map[string][]string{}}
	w.serveWire()

	var posts atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		if body, err := io.ReadAll(request.Body); err != nil || posts.Add(1)%25 == 0 {
			response.WriteHeader(http.StatusServiceUnavailable)
		} else {
			w.takeMessage(body)
		}
	}))
	t.Cleanup(server.Close)
	w.webhook = server.URL

	subscribed := make(chan struct{})
	announce := sync.OnceFunc(func() { close(subscribed) })
	w.client = paho.NewClient(paho.NewClientOptions().AddBroker(broker).SetClientID("witness").SetCleanSession(false).
		SetMaxReconnectInterval(100 * time.Millisecond).
		SetDefaultPublishHandler(func(_ paho.Client, m paho.Message) {
			if strings.Contains(m.Topic(), "/reply/") {
				w.takeReply(m.Payload())
			} else {
				w.takeMessage(m.Payload())
			}
		}).
		SetOnConnectHandler(func(client paho.Client) {
			client.SubscribeMultiple(map[string]byte{"edgeclaw/shed/reply/+": 1, "edgeclaw/shed/out/+": 1}, nil).Wait()
			announce()
		}))
	token := w.client.Connect()
	token.Wait()
	testenv.Must(t, token.Error())
	t.Cleanup(func() { w.client.Disconnect(0) })
	<-subscribed
	return w
}

// serveWire listens at the far end of a line that outlives each daemon.
func (w *witness) serveWire() {
	far, near, err := pty.Open()
	testenv.Must(w.t, err)
	w.port = near.Name()
	testenv.Must(w.t, near.Close())
	w.t.Cleanup(func() { far.Close() })
	var text bytes.Buffer
	var last atomic.Bool
	done := make(chan struct{})
	go func() {
		defer close(done)
		// A read fails whenever nobody has the near end open, once all has been read.
		for final := false; !final && w.t.Context().Err() == nil; time.Sleep(time.Millisecond) {
			final = last.Load()
			_, _ = text.ReadFrom(far)
		}
	}()
	w.heardOnTheWire = func() string {
		last.Store(true)
		<-done
		return text.String()
	}
}

func (w *witness) takeMessage(payload []byte) {
	var message struct{ ID, Message string }
	if json.Unmarshal(payload, &message) != nil || message.ID == "" {
		w.t.Errorf("a message has no id: %s", payload)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.messages[message.Message] = append(w.messages[message.Message], message.ID)
}

func (w *witness) takeReply(payload []byte) {
	var reply tools.Reply
	if err := json.Unmarshal(payload, &reply); err != nil {
		w.t.Errorf("%v in %s", err, payload)
	}
	if !reply.OK && reply.Error.Code == tools.Busy {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if first, repeated := w.answers[reply.ID]; repeated &&
		(first.OK != reply.OK || !bytes.Equal(first.Result, reply.Result) || !first.OK && first.Error.Code != reply.Error.Code) {
		w.t.Errorf("%s had two answers: %s %+v, and then %s", reply.ID, first.Result, first.Error, payload)
	}
	w.answers[reply.ID] = reply
	if waiting := w.waiting[reply.ID]; waiting != nil {
		close(waiting)
		delete(w.waiting, reply.ID)
	}
}

func (w *witness) sendUntilAnswered(e errand) {
	answered := make(chan struct{})
	w.mu.Lock()
	w.waiting[e.id] = answered
	w.mu.Unlock()
	for began := time.Now(); time.Since(began) < testenv.Patience; {
		if w.client.IsConnectionOpen() {
			w.sent.Add(1)
			w.client.Publish("edgeclaw/shed/cmd", 1, false, e.request())
		}
		select {
		case <-answered:
			return
		case <-w.t.Context().Done():
			return
		case <-time.After(200 * time.Millisecond):
		}
	}
	w.t.Errorf("%s was never answered", e.id)
}

func (w *witness) answer(id string) tools.Reply {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.answers[id]
}

func (w *witness) copies(mark string) []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.messages["<"+mark+">"])
}
