package app

import (
	"github.com/edgeclaw/edgeclaw/agent"
	"github.com/edgeclaw/edgeclaw/internal/service/sessions"
)

type sessionServices struct {
	sessions agent.SessionStore
}

func (a *App) sessionsPart() (part, error) {
	stored := sessions.New(a.store)
	a.sessions = stored
	return part{tools: stored.Tools()}, nil
}
