package app

import (
	"sync/atomic"

	"github.com/edgeclaw/edgeclaw/agent"
	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/tools"
)

type agentServices struct {
	currentAgent atomic.Pointer[agent.Agent]
}

// agent is the one of the config in force.
func (a *App) agent() *agent.Agent { return a.currentAgent.Load() }

func (a *App) agentPart() (part, error) {
	if err := a.configureAgent(a.config); err != nil {
		return part{}, err
	}
	return part{tools: []*tools.Tool{a.agent().Tool()}, reload: func(c *config.Config) error {
		if err := a.configureAgent(c); err != nil {
			return err
		}
		return a.registry.Replace(a.agent().Tool())
	}}, nil
}

func (a *App) configureAgent(c *config.Config) error {
	model, err := a.newModel(c, "model", c.Model)
	if err == nil {
		a.currentAgent.Store(agent.New(agent.Options{Model: model, Registry: a.registry, MaxRounds: c.Model.MaxRounds}))
	}
	return err
}
