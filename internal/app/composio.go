package app

import (
	"cmp"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/composio"
)

func (a *App) composioPart() (part, error) {
	return a.family(func(c *config.Config) ([]*tools.Tool, error) {
		if err := c.CheckComposio(); err != nil {
			return nil, err
		}
		s := c.Composio
		key, _ := c.Secret("composio.api_key_env", s.APIKeyEnv) // it may be the daemon's alone; the tool says that it is missing
		built, err := composio.New(composio.Options{
			APIKey: cmp.Or(key, strings.TrimSpace(s.APIKey)), EntityID: s.EntityID, BaseURL: s.BaseURL,
			Timeout: time.Duration(s.TimeoutSecs) * time.Second,
			Proxy:   a.proxyFor("tool.composio"), Disabled: s.Enabled != nil && !*s.Enabled,
		})
		if err != nil {
			return nil, c.Blame("composio", err)
		}
		return built, nil
	})
}
