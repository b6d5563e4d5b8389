package config

import (
	"cmp"
	"time"
)

// Model is the [model] table.
type Model struct {
	Provider  string        `toml:"provider"`
	BaseURL   string        `toml:"base_url"`
	Name      string        `toml:"name"`
	APIKeyEnv string        `toml:"api_key_env"`
	Timeout   time.Duration `toml:"timeout"`
	MaxRounds int           `toml:"max_rounds"`
}

func (c *Config) checkModel() error {
	switch m := c.Model; {
	case m.Name != "" && m.BaseURL == "":
		return c.Faultf("model", `add it, as in base_url = "http://127.0.0.1:11434/v1"`, "[model] has a name but no base_url")
	case m.Name == "" && m.BaseURL != "":
		return c.Faultf("model", `add it, as in name = "qwen3:4b"`, "[model] has a base_url but no name")
	case m.MaxRounds > 100, m.MaxRounds == 0 && c.file.Has("model.max_rounds"):
		return c.Faultf("model.max_rounds", "use 1 to 100", "max_rounds cannot be %d", m.MaxRounds)
	}
	return cmp.Or(c.oneOf("model.provider", c.Model.Provider, "openai"), c.checkVariable("model.api_key_env", c.Model.APIKeyEnv))
}
