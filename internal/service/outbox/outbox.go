// Package outbox delivers messages at least once, in order for each recipient.
package outbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"log/slog"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/tools"
)

// ReplyChannel carries the replies to commands. It is not for users, so Check
// refuses it. Its recipient is a request's id.
const ReplyChannel = "reply"

// Message is one thing to deliver.
type Message struct {
	Channel, Recipient string
	// ID is made up if it is empty.
	ID string
	// Payload is a JSON object, to which "id" and "time" are added where it lacks them.
	Payload json.RawMessage
	// Subject and Text are what a channel for people shows.
	Subject, Text string
}

// Channel is a way out. Only Send is required.
type Channel struct {
	// Send returns nil once the message is safely out.
	Send func(ctx context.Context, m Message) error
	// Classes are what sending needs. The default is [tools.Write].
	Classes []tools.Class
}

// Options configure an [Outbox]. Store is required.
type Options struct {
	Store    *store.Store
	Channels map[string]Channel
	Logger   *slog.Logger
}

// State is how the messages to one recipient are faring.
type State struct {
	Waiting int      `json:"waiting"`
	Dropped int      `json:"dropped,omitempty"`
	Last    *Outcome `json:"last,omitempty"`
}

// Outcome is how one attempt at delivery ended.
type Outcome struct {
	Time  time.Time    `json:"time"`
	ID    string       `json:"id"`
	OK    bool         `json:"ok"`
	Error *tools.Error `json:"error,omitempty"`
}

// Outbox is safe for concurrent use.
type Outbox struct {
	options Options
	wake    chan struct{}
}

// New reads nothing and starts nothing.
func New(options Options) *Outbox { return &Outbox{options: options, wake: make(chan struct{}, 1)} }

// Put queues m when tx commits.
func (o *Outbox) Put(tx *bolt.Tx, m Message) error {
	m.ID = cmp.Or(m.ID, rand.Text())
	tx.OnCommit(o.Wake)
	_, err := store.Append(tx, "outbox", m, 10000)
	return err
}

// PutLazy queues m, and writes it to disk only if it is not delivered soon.
func (o *Outbox) PutLazy(m Message) {
	_ = o.options.Store.Update(func(tx *bolt.Tx) error { return o.Put(tx, m) })
}

// Check says why a user may not send there, or returns nil.
func (o *Outbox) Check(channel, recipient string) error {
	if _, known := o.options.Channels[channel]; !known || channel == ReplyChannel {
		return tools.Errorf(tools.InvalidArgs, "there is no channel named %s", names.Quote(channel))
	}
	if err := names.CheckID(recipient); err != nil {
		return tools.Errorf(tools.InvalidArgs, "recipient: %v", err)
	}
	return nil
}

// Classes are what sending on a channel needs.
func (o *Outbox) Classes(channel string) []tools.Class {
	if classes := o.options.Channels[channel].Classes; classes != nil {
		return slices.Clone(classes)
	}
	return []tools.Class{tools.Write}
}

// State must not be called inside a transaction.
func (o *Outbox) State(channel, recipient string) (state State) {
	o.each(func(_ []byte, m Message) {
		if m.Channel == channel && m.Recipient == recipient {
			state.Waiting++
		}
	})
	return state
}

func (o *Outbox) each(visit func([]byte, Message)) {
	_ = o.options.Store.View(func(tx *bolt.Tx) error {
		return store.Each(tx, "outbox", func(key []byte, m Message) bool { visit(slices.Clone(key), m); return true })
	})
}

// Wake has what waits tried at once.
func (o *Outbox) Wake() {
	select {
	case o.wake <- struct{}{}:
	default:
	}
}

// Run delivers until ctx ends.
func (o *Outbox) Run(ctx context.Context) error {
	for {
		var keys [][]byte
		var messages []Message
		o.each(func(key []byte, m Message) { keys, messages = append(keys, key), append(messages, m) })
		var retry <-chan time.Time
		stuck := map[string]bool{}
		for i, m := range slices.Backward(messages) {
			fields := map[string]any{"id": m.ID, "time": time.Now().UTC()}
			_ = json.Unmarshal(m.Payload, &fields)
			m.Payload, _ = json.Marshal(fields)
			send, address := o.options.Channels[m.Channel].Send, m.Channel+"/"+m.Recipient
			if stuck[address] || send == nil || send(ctx, m) != nil {
				stuck[address], retry = true, time.After(time.Second)
				continue
			}
			_ = o.options.Store.Update(func(tx *bolt.Tx) error { return store.Delete(tx, "outbox", keys[i]) })
		}
		select {
		case <-ctx.Done():
			return nil
		case <-o.wake:
		case <-retry:
		}
	}
}
