package config

import (
	"cmp"
	"strings"
	"time"
)

// Agent is the [agent] table.
type Agent struct {
	Planner      string        `toml:"planner"`
	Mode         string        `toml:"mode"`
	Instructions string        `toml:"instructions"`
	Timeout      time.Duration `toml:"timeout"`
	MaxTokens    int           `toml:"max_tokens"`
	HistoryBytes int           `toml:"history_bytes"`
}

// checkAgent also puts the table's words in lower case.
func (c *Config) checkAgent() error {
	const maxInstructions, minTokens, minHistory, maxHistory = 16 << 10, 2000, 4 << 10, 256 << 10
	a := &c.Agent
	a.Planner, a.Mode = strings.ToLower(cmp.Or(a.Planner, "auto")), strings.ToLower(cmp.Or(a.Mode, "full"))
	switch {
	case len(a.Instructions) > maxInstructions:
		return c.Faultf("agent.instructions", "shorten them: they go with every request",
			"instructions has %d bytes, and the limit is %d", len(a.Instructions), maxInstructions)
	case c.file.Has("agent.max_tokens") && a.MaxTokens < minTokens:
		return c.Faultf("agent.max_tokens", "use 2000 or more: it counts the input and output of all rounds", "max_tokens cannot be %d", a.MaxTokens)
	}
	return cmp.Or(c.CheckTime("agent.timeout", a.Timeout, time.Second, 24*time.Hour), c.CheckCount("agent.history_bytes", a.HistoryBytes, minHistory, maxHistory),
		c.oneOf("agent.planner", a.Planner, "auto", "native", "json"), c.oneOf("agent.mode", a.Mode, "full", "minimal"))
}
