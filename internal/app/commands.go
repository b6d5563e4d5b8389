package app

import "context"

type commandServices struct{}

func (a *App) commandsPart() (part, error) {
	return part{run: func(ctx context.Context) error {
		if a.network.channel != nil {
			a.network.channel.Run(ctx)
		}
		return nil
	}}, nil
}
