package app

import (
	"context"
	"fmt"

	"github.com/edgeclaw/edgeclaw/internal/service/events"
	"github.com/edgeclaw/edgeclaw/internal/service/outbox"
)

type outboxServices struct {
	events *events.Log
	outbox *outbox.Outbox
}

func (a *App) outboxPart() (part, error) {
	channels := map[string]outbox.Channel{"console": {Send: func(_ context.Context, m outbox.Message) error {
		_, err := fmt.Fprintf(a.options.Console, "%s\n", m.Payload)
		return err
	}}}
	if a.config.MQTT.On() {
		channels["mqtt"] = outbox.Channel{Send: func(ctx context.Context, m outbox.Message) error {
			return a.network.channel.Deliver(ctx, m.Recipient, m.Payload)
		}}
		channels[outbox.ReplyChannel] = outbox.Channel{Send: func(ctx context.Context, m outbox.Message) error {
			return a.network.channel.Reply(ctx, m.Recipient, m.Payload)
		}}
	}
	a.outbox = outbox.New(outbox.Options{Store: a.store, Channels: channels, Logger: a.options.Logger})
	return part{run: a.outbox.Run}, nil
}

func (a *App) eventsPart() (part, error) {
	a.events = events.New(a.store, a.options.Logger)
	return part{tools: a.events.Tools(), run: func(ctx context.Context) error {
		if a.network.channel != nil {
			a.events.Publish(ctx, a.network.channel.Event)
		}
		return nil
	}}, nil
}
