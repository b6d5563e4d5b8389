package config

import "cmp"

// Composio is the [composio] table.
type Composio struct {
	Enabled     *bool  `toml:"enabled"`
	APIKey      string `toml:"api_key"`
	APIKeyEnv   string `toml:"api_key_env"`
	EntityID    string `toml:"entity_id"`
	BaseURL     string `toml:"base_url"`
	TimeoutSecs int    `toml:"timeout_secs"`
}

// CheckComposio finds the faults in [composio] that its tool cannot.
func (c *Config) CheckComposio() error {
	s := c.Composio
	return cmp.Or(c.checkSecret("composio.api_key", s.APIKey, s.APIKeyEnv), c.CheckCount("composio.timeout_secs", s.TimeoutSecs, 1, 900))
}
