package app

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/edgeclaw/edgeclaw/agent"
	"github.com/edgeclaw/edgeclaw/agent/anthropic"
	"github.com/edgeclaw/edgeclaw/agent/openai"
	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/modelapi"
)

// newModel checks a model's table, and returns nil for one that names no model.
// key is the table's, for faults.
func (a *App) newModel(c *config.Config, key string, settings config.Model) (agent.Model, error) {
	settings, err := c.ResolveModel(key, settings)
	if err != nil || settings.Name == "" {
		return nil, err
	}
	first, err := a.newModelClient(c, key, settings.Endpoint)
	if err != nil || settings.Fallback == nil {
		return first, err
	}
	second, err := a.newModelClient(c, key+".fallback", *settings.Fallback)
	if err != nil {
		return nil, err
	}
	return &modelapi.Fallback{First: first, Second: second, Name: settings.Fallback.Name, Logger: a.options.Logger}, nil
}

func (a *App) newModelClient(c *config.Config, key string, settings config.Endpoint) (client agent.Model, err error) {
	secret, missing := c.Secret(key+".api_key_env", settings.APIKeyEnv)
	if missing != nil && !c.Has(key+".api_key_env") {
		missing = c.Faultf(key, "set it in the environment that edgeclaw starts in, or name another variable with api_key_env",
			"the model's key, %s, is not set", settings.APIKeyEnv)
	}
	client, err = a.clientWithKey(settings, secret, config.TableName(key))
	switch {
	case err != nil:
		return nil, c.Blame(key, err)
	case missing != nil:
		return unusableModel{missing}, nil //nolint:nilerr // it fails each prompt instead
	}
	return client, nil
}

func (a *App) clientWithKey(e config.Endpoint, secret, table string) (agent.Model, error) {
	options := openai.Options{
		BaseURL: e.BaseURL, Model: e.Name, APIKey: strings.TrimSpace(secret), Timeout: e.Timeout, Retries: *e.Retries, MaxTokens: e.MaxTokens,
		ConfigTable: table, Proxy: a.modelProxy(e),
	}
	if temperature, ok := e.Temperature.(float64); ok {
		options.Temperature = &temperature
	}
	if e.Provider == "anthropic" {
		return anthropic.New(anthropic.Options(options))
	}
	return openai.New(options)
}

func (a *App) modelProxy(e config.Endpoint) func(*http.Request) (*url.URL, error) {
	if e.Provider == "anthropic" {
		return a.proxyFor("provider.anthropic")
	}
	return a.proxyFor("provider.openai")
}

// unusableModel lets a missing key fail the prompts, and leave all else working.
type unusableModel struct{ why error }

func (m unusableModel) Complete(context.Context, agent.Request) (agent.Response, error) {
	return agent.Response{}, m.why
}
