package app

import (
	"context"

	"github.com/edgeclaw/edgeclaw/agent"
	"github.com/edgeclaw/edgeclaw/agent/anthropic"
	"github.com/edgeclaw/edgeclaw/agent/fallback"
	"github.com/edgeclaw/edgeclaw/agent/openai"
	"github.com/edgeclaw/edgeclaw/internal/config"
)

// newModel checks a model's table, and returns nil for one that names no model.
// key is the table's, for faults.
func (a *App) newModel(c *config.Config, key string, settings config.Model) (agent.Model, error) {
	settings, err := c.ResolveModel(key, settings)
	if err != nil || settings.Name == "" {
		return nil, err
	}
	first, err := newModelClient(c, key, settings.Endpoint)
	if err != nil || settings.Fallback == nil {
		return first, err
	}
	second, err := newModelClient(c, key+".fallback", *settings.Fallback)
	if err != nil {
		return nil, err
	}
	return fallback.New(fallback.Options{First: first, Second: second, Name: settings.Fallback.Name, Logger: a.options.Logger}), nil
}

func newModelClient(c *config.Config, key string, settings config.Endpoint) (client agent.Model, err error) {
	secret, missing := c.Secret(key+".api_key_env", settings.APIKeyEnv)
	if missing != nil && !c.Has(key+".api_key_env") {
		missing = c.Faultf(key, "set it in the environment that edgeclaw starts in, or name another variable with api_key_env",
			"the model's key, %s, is not set", settings.APIKeyEnv)
	}
	options := openai.Options{
		BaseURL: settings.BaseURL, Model: settings.Name, APIKey: secret, Timeout: settings.Timeout,
		Retries: *settings.Retries, MaxTokens: settings.MaxTokens, Table: config.TableName(key),
	}
	if temperature, ok := settings.Temperature.(float64); ok {
		options.Temperature = &temperature
	}
	if settings.Provider == "anthropic" {
		client, err = anthropic.New(anthropic.Options(options))
	} else {
		client, err = openai.New(options)
	}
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
