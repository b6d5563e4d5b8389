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
		if timeout != 0 && (timeout < time.Second || timeout > 365*24*time.Hour) {
			return c.Faultf("tasks.claim_timeout", `use "1s" to "8760h", or leave it out`, "claim_timeout cannot be %v", timeout)
		}
		board.Configure(tasks.Settings{Enabled: c.Tasks.Enabled, ClaimTimeout: timeout})
		return nil
	}
	return part{tools: board.Tools(), reload: configure}, configure(a.config)
}
