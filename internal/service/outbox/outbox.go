// Package outbox delivers messages at least once, in order for each recipient.
// docs/channels.md describes it from the outside.
//
// Messages stay in the store, and memory holds only an index of them. What the
// store has yet to be told, such as a delivery, waits in [unsaved] for a commit.
package outbox

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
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
	Channel   string `json:"channel"`
	Recipient string `json:"recipient"`
	// ID is made up if it is empty.
	ID string `json:"id"`
	// Payload is a JSON object, to which "id" and "time" are added where it lacks
	// them. With none, it is made of the other fields.
	Payload json.RawMessage `json:"payload,omitempty"`
	// Subject and Text are what a channel for people shows.
	Subject string `json:"subject,omitempty"`
	Text    string `json:"text,omitempty"`
}

// Quota bounds all that waits. A zero field has its default.
type Quota struct {
	Messages int `json:"messages"`
	Bytes    int `json:"bytes"`
}

func (q Quota) withDefaults() Quota {
	return Quota{cmp.Or(q.Messages, 10_000), cmp.Or(q.Bytes, 16<<20)}
}

// Options configure an [Outbox]. Store is required.
type Options struct {
	Store    *store.Store
	Channels map[string]Channel
	Quota    Quota
	// Connect holds open what the channels need, until ctx ends, for a drain with no daemon.
	Connect func(ctx context.Context) error
	// Event is told of messages that were dropped or refused.
	Event  func(name string, details any)
	Logger *slog.Logger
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
	turn    chan struct{} // full while a session lasts
	running chan struct{} // closed once Run has begun
	chores  chan struct{}

	// See load.go.
	willRun, opened, loaded atomic.Bool
	loading                 sync.Mutex // is taken before mu
	inherited               uint64     // the sequence at the opening

	// mu is taken inside transactions, so none may begin while it is held.
	mu       sync.Mutex
	channels map[string]Channel
	quota    Quota
	sequence uint64 // the last number that a message or dead letter got
	lanes    map[string]*lane
	ledgers  map[address]*ledger
	losses   losses
	unsaved  unsaved
	session  *session            // nil while nothing is being sent
	awaited  map[string]*Outcome // by id, of the messages that a caller waits for
}

// New reads nothing and starts nothing.
func New(options Options) *Outbox {
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	return &Outbox{
		options: options, channels: options.Channels, quota: options.Quota.withDefaults(),
		turn: make(chan struct{}, 1), running: make(chan struct{}), chores: make(chan struct{}, 1),
		lanes: map[string]*lane{}, ledgers: map[address]*ledger{}, awaited: map[string]*Outcome{},
		unsaved: unsaved{changes: map[place]*change{}},
	}
}

// Put queues m when tx commits. A full quota does not fail it: another message gives way.
func (o *Outbox) Put(tx *bolt.Tx, m Message) error { return o.put(tx, o.newRecord(m)) }

func (o *Outbox) put(tx *bolt.Tx, r record) error {
	text, err := r.encode()
	if err != nil {
		return err
	}
	o.readyToQueue(tx)
	o.mu.Lock()
	e, sending := o.newEntry(text), o.session != nil
	o.mu.Unlock()
	if err := write(tx, r.address().place(e.number), text); err != nil {
		return err
	}
	tx.OnCommit(func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.admit(r.address(), e)
	})
	if sending {
		return nil
	}
	return o.save(tx) // nothing else would take what the quota has dropped off the disk
}

// PutLazy queues m, and writes it to disk only if it is not delivered soon. It must
// not be called inside a transaction.
func (o *Outbox) PutLazy(m Message) {
	r := o.newRecord(m)
	text, err := r.encode()
	if err = cmp.Or(err, o.ready()); err != nil {
		o.options.Logger.Error("a message could not be queued", "channel", m.Channel, "recipient", m.Recipient, "error", err)
		return
	}
	o.mu.Lock()
	e, sending := o.newEntry(text), o.session != nil
	if sending {
		o.unsaved.hold(r.address().place(e.number), text)
	} else {
		o.unsaved.set(r.address().place(e.number), text)
	}
	o.admit(r.address(), e)
	o.mu.Unlock()
	if !sending {
		o.options.Store.Later(o.save)
	}
}

func (o *Outbox) newEntry(text []byte) entry {
	o.sequence++
	return entry{o.sequence, len(text)}
}

func (o *Outbox) admit(to address, e entry) {
	o.index(to, e)
	o.makeRoom()
	o.dispatch()
}

func (o *Outbox) channel(name string) (Channel, bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	channel, known := o.channels[name]
	return channel, known
}

// Check says why a user may not send there, or returns nil.
func (o *Outbox) Check(channel, recipient string) error {
	found, known := o.channel(channel)
	if !known || channel == ReplyChannel {
		return o.noChannel(channel)
	}
	if err := names.CheckID(recipient); err != nil {
		return tools.Errorf(tools.InvalidArgs, "recipient: %v", err).
			WithHint(`it is a name such as "alerts"; only the config says where a name leads`)
	}
	if found.check != nil {
		return found.check(recipient)
	}
	return nil
}

func (o *Outbox) noChannel(name string) *tools.Error {
	fix := map[string]string{
		"mqtt":     "set broker or listen under [mqtt]",
		"webhook":  "set url under [channels.webhook], or LOOPFORGE_WEBHOOK_URL in edgeclaw's environment",
		"pushover": "set token and user_key under [channels.pushover], or PUSHOVER_TOKEN and PUSHOVER_USER_KEY in edgeclaw's environment",
	}[name]
	if fix != "" {
		return tools.Errorf(tools.Unavailable, "the %s channel is not set up", name).WithHint("%s", fix)
	}
	if slices.Contains([]string{"slack", "discord", "telegram", "email"}, name) {
		fix = "use the webhook channel, with a URL under [channels.webhook] that leads there"
	} else {
		fix = names.Suggest(name, []string{"console", "mqtt", "pushover", "webhook"})
	}
	return tools.Errorf(tools.InvalidArgs, "there is no channel named %s", names.Quote(name)).WithHint("%s", fix)
}

// Classes are what sending on a channel needs.
func (o *Outbox) Classes(channel string) []tools.Class {
	if found, _ := o.channel(channel); found.Classes != nil {
		return slices.Clone(found.Classes)
	}
	if channel == "webhook" || channel == "pushover" { // also while they are not set up
		return []tools.Class{tools.Write, tools.Net}
	}
	return []tools.Class{tools.Write}
}

// State must not be called inside a transaction.
func (o *Outbox) State(channel, recipient string) State {
	_ = o.load() // a store that cannot be read has nothing to show
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.state(address{channel, recipient})
}

func (o *Outbox) state(of address) (state State) {
	if l := o.lanes[of.channel]; l != nil && l.queues[of.recipient] != nil {
		state.Waiting = len(l.queues[of.recipient].entries)
	}
	if kept := o.ledgers[of.account()]; kept != nil {
		state.Dropped, state.Last = kept.Dropped, kept.Last
	}
	return state
}

// Reconfigure takes other channels and another quota, and tries all that waits.
func (o *Outbox) Reconfigure(channels map[string]Channel, quota Quota) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.channels, o.quota = maps.Clone(channels), quota.withDefaults()
	o.makeRoom()
	o.rouse(func(q *queue) bool {
		q.heldUntil = time.Time{} // it may be another server now
		return true
	})
}

// Wake is for a connection that has just been made: what waits for it goes at once.
func (o *Outbox) Wake() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, l := range o.lanes {
		l.connected = time.Now()
	}
	// A message that may be what breaks the connection keeps to its back-off.
	o.rouse(func(q *queue) bool { return o.channels[q.channel].connected != nil && q.aloneFailures < 2 })
}
