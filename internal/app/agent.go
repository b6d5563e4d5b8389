package app

import (
	"github.com/edgeclaw/edgeclaw/agent"
	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/tools"
)

type agentServices struct{}

func (a *App) agentPart() (part, error) {
	prompt, err := a.promptTool(a.config)
	return part{tools: []*tools.Tool{prompt}, reload: func(c *config.Config) error {
		prompt, err := a.promptTool(c)
		if err != nil {
			return err
		}
		return a.registry.Replace(prompt)
	}}, err
}

func (a *App) promptTool(c *config.Config) (*tools.Tool, error) {
	model, err := a.newModel(c, "model", c.Model)
	return agent.New(agent.Options{Model: model, Registry: a.registry, MaxRounds: c.Model.MaxRounds}).Tool(), err
}
