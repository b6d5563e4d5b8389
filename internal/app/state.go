package app

import (
	"time"

	"github.com/edgeclaw/edgeclaw/internal/service/state"
	"github.com/edgeclaw/edgeclaw/internal/store"
)

func (a *App) openStore() (err error) {
	if err := a.config.Home.Enter(); err != nil {
		return err
	}
	a.store, err = store.OpenWith(a.config.Home.Database(), store.Options{Logger: a.options.Logger, Recover: true, Brief: true})
	return err
}

func (a *App) newState() *state.Keeper {
	return state.New(state.Options{
		Store: a.store, Events: a.events, Logger: a.options.Logger,
		SnapshotEvery: a.config.State.SnapshotEvery, Workspace: a.config.Home.Workspace(),
	})
}

func (a *App) statePart() (part, error) {
	const key = "state.snapshot_every"
	if every := a.config.State.SnapshotEvery; a.config.Has(key) && every < time.Second {
		return part{}, a.config.Faultf(key, `set it to "1s" or more, or leave it out for "6h"`, "snapshot_every is %v", every)
	}
	keeper := a.newState()
	return part{tools: keeper.Tools(), run: keeper.Run}, nil
}
