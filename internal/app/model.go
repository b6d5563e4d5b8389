package app

import (
	"context"

	"github.com/edgeclaw/edgeclaw/agent"
	"github.com/edgeclaw/edgeclaw/agent/openai"
	"github.com/edgeclaw/edgeclaw/internal/config"
)

// newModel returns nil for a table that names no model. key is the table's, for faults.
func (a *App) newModel(c *config.Config, key string, settings config.Model) (agent.Model, error) {
	if settings.BaseURL == "" {
		return nil, nil
	}
	secret, missing := c.Secret(key+".api_key_env", settings.APIKeyEnv)
	client, err := openai.New(openai.Options{BaseURL: settings.BaseURL, Model: settings.Name, APIKey: secret, Timeout: settings.Timeout})
	switch {
	case err != nil:
		return nil, c.Blame(key, err)
	case missing != nil:
		return unusableModel{missing}, nil //nolint:nilerr // it fails each prompt instead
	}
	return client, nil
}

// unusableModel lets a missing key fail the prompts, and leave all else working.
type unusableModel struct{ why error }

func (m unusableModel) Complete(context.Context, agent.Request) (agent.Response, error) {
	return agent.Response{}, m.why
}
