package config

import "cmp"

// WebSearch is the [web_search] table.
type WebSearch struct {
	Enabled      *bool  `toml:"enabled"`
	Provider     string `toml:"provider"`
	BaseURL      string `toml:"base_url"`
	APIKeyEnv    string `toml:"api_key_env"`
	WikipediaURL string `toml:"wikipedia_url"`
	ArxivURL     string `toml:"arxiv_url"`
	MaxResults   int    `toml:"max_results"`
	TimeoutSecs  int    `toml:"timeout_secs"`
}

// CheckWebSearch finds the faults in [web_search] that its tools cannot.
func (c *Config) CheckWebSearch() error {
	s := c.WebSearch
	return cmp.Or(
		c.checkVariable("web_search.api_key_env", s.APIKeyEnv),
		c.CheckCount("web_search.max_results", s.MaxResults, 1, 20),
		c.CheckCount("web_search.timeout_secs", s.TimeoutSecs, 1, 300),
	)
}
