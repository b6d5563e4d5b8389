package app

import (
	"context"

	"github.com/edgeclaw/edgeclaw/internal/service/events"
)

type outboxServices struct {
	events *events.Log
}

func (a *App) outboxPart() (part, error) { return part{}, nil }

func (a *App) eventsPart() (part, error) {
	a.events = events.New(a.store, a.options.Logger)
	return part{tools: a.events.Tools(), run: func(ctx context.Context) error {
		if a.network.channel != nil {
			a.events.Publish(ctx, a.network.channel.Event)
		}
		return nil
	}}, nil
}
