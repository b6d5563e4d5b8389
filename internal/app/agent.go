package app

import (
	"sync/atomic"

	"github.com/edgeclaw/edgeclaw/agent"
	"github.com/edgeclaw/edgeclaw/internal/config"
)

type agentServices struct {
	currentAgent atomic.Pointer[agent.Agent]
}

// agent is the one of the config in force.
func (a *App) agent() *agent.Agent { return a.currentAgent.Load() }

func (a *App) agentPart() (part, error) {
	options, err := a.agentOptions(a.config)
	if err != nil {
		return part{}, err
	}
	a.currentAgent.Store(agent.New(options))
	return part{tools: a.agent().Tools(), reload: func(c *config.Config) error {
		options, err := a.agentOptions(c)
		if err != nil {
			return err
		}
		a.currentAgent.Store(a.agent().WithOptions(options))
		return a.registry.Replace(a.agent().Tools()...)
	}}, nil
}

func (a *App) agentOptions(c *config.Config) (agent.Options, error) {
	settings := c.Agent
	model, err := a.newModel(c, "model", c.Model)
	options := agent.Options{
		Model: model, Registry: a.registry, Sessions: a.sessions, Instructions: settings.Instructions,
		MaxRounds: c.Model.MaxRounds, MaxTokens: settings.MaxTokens, Timeout: settings.Timeout, HistoryBytes: settings.HistoryBytes,
		Planner: map[string]agent.Planner{"native": agent.NativePlanner{}, "json": agent.JSONPlanner{}}[settings.Planner],
	}
	if settings.Mode == "minimal" {
		options.Only = []string{"shell", "file_read", "file_write", "glob_search"}
		return options, err
	}
	boards := a.drivenBoards()
	// skill_view's description has the skills' own. It is hidden while there are none.
	options.Core = append([]agent.CoreTool{{Name: "skill_view", Args: []string{}}}, coreTools(boards)...)
	options.Keywords = toolKeywords()
	options.Instructions = describeBoards(boards) + settings.Instructions
	return options, err
}
