package main

import (
	"github.com/edgeclaw/edgeclaw/internal/config"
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

func (c *cli) loadConfig() (*config.Config, error) {
	home, err := config.FindHome()
	if err != nil {
		return nil, err
	}
	return config.Load(home, c.configPath)
}
