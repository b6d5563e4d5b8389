package outbox

import (
	"context"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/tools"
)

// pushPatience is how long the pushover tool waits to learn whether its message went.
const pushPatience = 5 * time.Second

type sendArgs struct {
	Channel   string `json:"channel" jsonschema:"mqtt, webhook, console or pushover"`
	Recipient string `json:"recipient" jsonschema:"a name, such as alerts"`
	Message   string `json:"message" min:"1" max:"65536"`
	Subject   string `json:"subject,omitempty" max:"250"`
}

type pushArgs struct {
	Message  string `json:"message" min:"1" max:"1024"`
	Title    string `json:"title,omitempty" max:"250"`
	Priority int    `json:"priority,omitempty" min:"-2" max:"2" jsonschema:"2 sounds until it is acknowledged"`
	Sound    string `json:"sound,omitempty" max:"64"`
}

type receipt struct {
	Status    string `json:"status"`
	MessageID string `json:"message_id"`
	Channel   string `json:"channel"`
	Note      string `json:"note,omitempty"`
}

// Tools returns those that send, and those that look after the outbox.
func (o *Outbox) Tools() []*tools.Tool {
	read, write, send := []tools.Class{tools.Read}, []tools.Class{tools.Write}, []tools.Class{tools.Write, tools.Net}
	return []*tools.Tool{
		tools.New(tools.Spec[sendArgs]{
			Name: "channel_send", Aliases: []tools.Alias{{Name: "rune@channel-send"}},
			Description: "Queue a message for delivery.", Risk: send,
			Needs: func(args sendArgs) (tools.Needs, error) {
				return tools.Needs{All: o.Classes(strings.ToLower(args.Channel))}, nil
			},
		}, o.channelSend),
		tools.New(tools.Spec[pushArgs]{
			Name: "pushover", Description: "Send a notification to the user's phone.", Risk: send,
			Available: func() error { return o.Check("pushover", "user") },
		}, o.push),
		tools.New(tools.Spec[struct{}]{
			Name: "outbox_status", Description: "Show how many messages wait, and why.", Risk: read, HideFromModel: true,
		}, o.showStatus),
		tools.New(tools.Spec[drainArgs]{
			Name: "outbox_drain", Description: "Try now to deliver all that waits.", Risk: send, HideFromModel: true, Timeout: 2 * time.Hour,
		}, o.drainAll),
		tools.New(tools.Spec[deadListArgs]{
			Name: "dead_letter_list", Description: "List the messages that were refused for good, newest first.", Risk: read, HideFromModel: true,
		}, o.listDead),
		tools.New(tools.Spec[deadChoice]{
			Name: "dead_letter_retry", Description: "Queue a dead letter again, or all of them.", Risk: send, HideFromModel: true,
		}, func(ctx context.Context, choice deadChoice) (deadCount, error) { return o.exhume(ctx, choice, true) }),
		tools.New(tools.Spec[deadChoice]{
			Name: "dead_letter_drop", Description: "Delete a dead letter, or all of them.", Risk: write, HideFromModel: true,
		}, func(ctx context.Context, choice deadChoice) (deadCount, error) { return o.exhume(ctx, choice, false) }),
	}
}

func (o *Outbox) channelSend(ctx context.Context, args sendArgs) (receipt, error) {
	return o.queueFor(ctx, o.newRecord(Message{
		Channel: strings.ToLower(args.Channel), Recipient: args.Recipient, Subject: args.Subject, Text: args.Message,
	}))
}

func (o *Outbox) queueFor(ctx context.Context, r record) (receipt, error) {
	if err := o.Check(r.Channel, r.Recipient); err != nil {
		return receipt{}, err
	}
	who := tools.Caller(ctx)
	r.By = &who
	o.mu.Lock()
	room := o.quota.Bytes
	o.mu.Unlock()
	if size := len(jsontext.Of(r)); size > room {
		return receipt{}, tools.Errorf(tools.TooLarge, "the message takes %d bytes, and the whole outbox holds %d", size, room).
			WithHint("shorten it, or raise max_bytes under [outbox]")
	}
	if err := o.options.Store.Update(func(tx *bolt.Tx) error { return o.put(tx, r) }); err != nil {
		return receipt{}, err
	}
	queued := receipt{Status: "queued", MessageID: r.ID, Channel: r.Channel}
	if !o.isRunning() {
		queued.Note = "it goes with `edgeclaw channel drain`, or once the daemon runs"
	}
	return queued, nil
}

// push queues like any other sender, and then tries at once, with or without a daemon.
func (o *Outbox) push(ctx context.Context, args pushArgs) (receipt, error) {
	r := o.newRecord(Message{
		Channel: "pushover", Recipient: "user", Subject: args.Title, Text: args.Message,
		Payload: jsontext.Of(pushOptions{args.Priority, strings.ToLower(args.Sound)}),
	})
	o.mu.Lock()
	o.awaited[r.ID] = nil
	o.mu.Unlock()
	queued, err := o.queueFor(ctx, r)
	if err == nil {
		patient, cancel := context.WithTimeout(ctx, pushPatience+httpTimeout)
		_, _ = o.drain(patient, r.Channel, pushPatience) // whatever befalls that, the message is queued
		cancel()
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	outcome := o.awaited[r.ID]
	delete(o.awaited, r.ID)
	switch {
	case outcome == nil:
	case outcome.OK:
		queued.Status, queued.Note = "sent", ""
	case outcome.Error.Code == Refused:
		return receipt{}, outcome.Error
	default:
		queued.Note = strings.TrimSuffix(outcome.Error.Message+"; "+queued.Note, "; ")
	}
	return queued, err
}
