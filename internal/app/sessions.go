package app

import "github.com/edgeclaw/edgeclaw/agent"

type sessionServices struct {
	sessions agent.SessionStore
}

func (a *App) sessionsPart() (part, error) { return part{}, nil }
