package app

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"

	"github.com/edgeclaw/edgeclaw/agent"
	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/service/agents"
)

func (a *App) agentsPart() (part, error) {
	service := agents.New(agents.Options{
		Store: a.store, Registry: a.registry, Sessions: a.sessions, Hands: filepath.Join(string(a.config.Home), "hands"),
		Ask: func(ctx context.Context, task agent.Task) (agent.Outcome, error) { return a.agent().Ask(ctx, task) },
	})
	settings, err := a.agentsSettings(a.config)
	return part{tools: service.Configure(settings), reload: func(c *config.Config) error {
		settings, err := a.agentsSettings(c)
		if err != nil {
			return err
		}
		return a.registry.Replace(service.Configure(settings)...)
	}}, err
}

func (a *App) agentsSettings(c *config.Config) (agents.Settings, error) {
	const defaultMaxRounds = 10
	settings := agents.Settings{MainModel: c.Model.Name, MaxRounds: cmp.Or(c.Model.MaxRounds, defaultMaxRounds)}
	for i := range c.Agents {
		delegate, err := a.newDelegate(c, i)
		if err != nil {
			return agents.Settings{}, err
		}
		settings.Delegates = append(settings.Delegates, delegate)
	}
	return settings, nil
}

func (a *App) newDelegate(c *config.Config, index int) (delegate agents.Delegate, err error) {
	key := config.DelegateKey(index)
	d, model, err := c.ResolveDelegate(index)
	if err != nil {
		return delegate, err
	}
	if err := agents.CheckTools(d.AllowedTools); err != nil {
		return delegate, c.Blame(key+".allowed_tools", err)
	}
	delegate = agents.Delegate{
		Name: d.Name, Description: d.Description, Instructions: strings.TrimSpace(d.SystemPrompt), Provider: d.Provider, ModelName: d.Model,
		Tools: d.AllowedTools, MaxRounds: d.MaxIterations, MaxDepth: d.MaxDepth,
	}
	if d.APIKey == "" {
		delegate.Model, err = a.newModel(c, key, model)
	} else if delegate.Model, err = a.clientWithKey(model.Endpoint, d.APIKey, "agents"); err != nil {
		err = c.Blame(key, err)
	}
	return delegate, err
}
