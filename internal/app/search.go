package app

import (
	"time"

	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/search"
)

func (a *App) searchPart() (part, error) {
	return a.family(func(c *config.Config) ([]*tools.Tool, error) {
		if err := c.CheckWebSearch(); err != nil {
			return nil, err
		}
		s := c.WebSearch
		key, _ := c.Secret("web_search.api_key_env", s.APIKeyEnv) // it may be the daemon's alone; the tools say that it is missing
		built, err := search.New(search.Options{
			Provider: s.Provider, BaseURL: s.BaseURL, APIKey: key, WikipediaURL: s.WikipediaURL, ArxivURL: s.ArxivURL,
			MaxResults: s.MaxResults, Timeout: time.Duration(s.TimeoutSecs) * time.Second,
			Proxy: a.proxyFor("tool.web_search"), Disabled: s.Enabled != nil && !*s.Enabled,
		})
		if err != nil {
			return nil, c.Blame("web_search", err)
		}
		return built, nil
	})
}
