package config

import (
	"cmp"
	"strings"
	"time"
)

const (
	anthropicVariable          = "ANTHROPIC_API_KEY"
	defaultRetries, maxRetries = 3, 10
)

// Model is the [model] table.
type Model struct {
	Endpoint
	MaxRounds int       `toml:"max_rounds"`
	Fallback  *Endpoint `toml:"fallback"`
}

// Endpoint is one model on one server.
type Endpoint struct {
	Provider  string        `toml:"provider"`
	BaseURL   string        `toml:"base_url"`
	Name      string        `toml:"name"`
	APIKeyEnv string        `toml:"api_key_env"`
	Timeout   time.Duration `toml:"timeout"`
	Retries   *int          `toml:"retries"`
	MaxTokens int           `toml:"max_tokens"`
	// Temperature is a whole number or a fraction, as TOML has both.
	Temperature any `toml:"temperature"`
}

func (c *Config) checkModel() error {
	if err := c.CheckCount("model.max_rounds", c.Model.MaxRounds, 1, 100); err != nil {
		return err
	}
	_, err := c.ResolveModel("model", c.Model)
	return err
}

// ResolveModel checks the model's table at key, and fills in its defaults.
// Temperature becomes a float64, or stays nil.
func (c *Config) ResolveModel(key string, m Model) (_ Model, err error) {
	if m.Endpoint, err = c.resolveEndpoint(key, m.Endpoint); err != nil || m.Fallback == nil {
		return m, err
	}
	second, err := c.resolveEndpoint(key+".fallback", *m.Fallback)
	switch m.Fallback = &second; {
	case err != nil:
	case second.Name == "":
		m.Fallback = nil
	case m.Name == "":
		err = c.Faultf(key+".fallback", "name the first model too, or make this one the first", "[%s] has a fallback but no model of its own", TableName(key))
	}
	return m, err
}

func (c *Config) resolveEndpoint(key string, e Endpoint) (Endpoint, error) {
	e.Provider, e.Retries = cmp.Or(strings.ToLower(e.Provider), "openai"), cmp.Or(e.Retries, new(defaultRetries))
	// The default key goes only to the default server.
	if e.Provider == "anthropic" && e.BaseURL == "" {
		e.APIKeyEnv = cmp.Or(e.APIKeyEnv, anthropicVariable)
	}
	if whole, ok := e.Temperature.(int64); ok {
		e.Temperature = float64(whole)
	}
	if err := c.oneOf(key+".provider", e.Provider, "openai", "anthropic"); err != nil {
		return e, err
	}
	switch _, isNumber := e.Temperature.(float64); {
	case e.Name != "" && e.BaseURL == "" && e.Provider == "openai":
		return e, c.Faultf(key, `add it, as in base_url = "http://127.0.0.1:11434/v1"`, "[%s] has a name but no base_url", TableName(key))
	case e.Name == "" && e.BaseURL != "":
		return e, c.Faultf(key, `add it, as in name = "qwen3:4b"`, "[%s] has a base_url but no name", TableName(key))
	case e.Name == "" && e.Provider == "anthropic":
		return e, c.Faultf(key, `add it, as in name = "claude-haiku-4-5"`, "[%s] has a provider but no name", TableName(key))
	case *e.Retries > maxRetries:
		return e, c.Faultf(key+".retries", "use 0 to 10", "retries cannot be %d", *e.Retries)
	case e.Temperature != nil && !isNumber:
		return e, c.Faultf(key+".temperature", "write it with no quotes, as in temperature = 0.2", "temperature must be a number")
	}
	return e, c.checkVariable(key+".api_key_env", e.APIKeyEnv)
}

// TableName is a table's key as its heading has it, with no indexes.
func TableName(key string) string {
	var parts []string
	for part := range strings.SplitSeq(key, ".") {
		if strings.Trim(part, "0123456789") != "" {
			parts = append(parts, part)
		}
	}
	return strings.Join(parts, ".")
}
