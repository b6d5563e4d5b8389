package app

import "github.com/edgeclaw/edgeclaw/internal/store"

func (a *App) openStore() (err error) {
	a.store, err = store.Open(a.config.Home.Database())
	return err
}

func (a *App) statePart() (part, error) { return part{}, nil }
