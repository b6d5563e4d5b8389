package main

import (
	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/tools"
)

// findHome says so when there are two folders to choose from.
func (c *cli) findHome() (config.Home, error) {
	home, err := config.FindHome()
	if doubt := home.Doubt(); err == nil && doubt != "" {
		c.terminal.note(doubt)
	}
	return home, err
}

// homeToEdit is findHome for a command that writes the config.
func (c *cli) homeToEdit() (config.Home, error) {
	home, err := c.findHome()
	if err == nil && c.configPath == "" {
		err = home.CheckWritable()
	}
	return home, err
}

// withAdvice fits a failure's hint to this host's daemon, unless it is about another's.
func (c *cli) withAdvice(err error) *tools.Error {
	failure := *tools.AsError(err)
	if home, _ := config.FindHome(); c.device == "" && c.operator == nil {
		failure.Hint = home.Advice(failure.Hint)
	}
	return &failure
}

func (c *cli) loadConfig() (*config.Config, error) {
	home, err := config.FindHome()
	if err != nil {
		return nil, err
	}
	return config.Load(home, c.configPath)
}
