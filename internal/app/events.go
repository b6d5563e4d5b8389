package app

import (
	"context"

	"github.com/edgeclaw/edgeclaw/internal/service/events"
)

func (a *App) eventsPart() (part, error) {
	a.events = events.New(a.store, a.options.Logger)
	return part{
		tools: a.events.Tools(),
		prepare: func() error {
			if a.network.channel != nil {
				a.network.channel.OnConnect(a.events.Wake)
			}
			return nil
		},
		run: func(ctx context.Context) error {
			if a.network.channel != nil {
				a.events.Publish(ctx, a.network.channel.Event)
			}
			return nil
		},
	}, nil
}
