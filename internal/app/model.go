package app

import (
	"context"

	"github.com/edgeclaw/edgeclaw/agent"
	"github.com/edgeclaw/edgeclaw/agent/openai"
	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/tools"
)

func (a *App) promptTool(c *config.Config) (*tools.Tool, error) {
	settings := c.Model
	options := agent.Options{Registry: a.registry, MaxRounds: settings.MaxRounds}
	if settings.BaseURL != "" {
		key, missing := c.Secret("model.api_key_env", settings.APIKeyEnv)
		client, err := openai.New(openai.Options{BaseURL: settings.BaseURL, Model: settings.Name, APIKey: key, Timeout: settings.Timeout})
		if err != nil {
			return nil, c.Blame("model", err)
		}
		if options.Model = client; missing != nil {
			options.Model = unusableModel{missing}
		}
	}
	return agent.New(options).Tool(), nil
}

// unusableModel lets a missing key fail the prompts, and leave all else working.
type unusableModel struct{ why error }

func (m unusableModel) Complete(context.Context, agent.Request) (agent.Response, error) {
	return agent.Response{}, m.why
}
