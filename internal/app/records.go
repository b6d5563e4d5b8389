package app

import (
	"time"

	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/service/knowledge"
	"github.com/edgeclaw/edgeclaw/internal/service/tasks"
)

func (a *App) knowledgePart() (part, error) {
	return part{tools: knowledge.Tools(a.store)}, nil
}

func (a *App) tasksPart() (part, error) {
	board := tasks.New(tasks.Options{Store: a.store, Announce: a.events.AddTx})
	configure := func(c *config.Config) error {
		timeout := c.Tasks.ClaimTimeout
		if err := c.CheckTime("tasks.claim_timeout", timeout, time.Second, 365*24*time.Hour); err != nil {
			return err
		}
		board.Configure(tasks.Settings{Enabled: c.Tasks.Enabled, ClaimTimeout: timeout})
		return nil
	}
	return part{tools: board.Tools(), reload: configure}, configure(a.config)
}
