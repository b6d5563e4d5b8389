package config

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/names"
)

const (
	maxDelegates = 16
	// defaultDelegateDepth is RantaiClaw's.
	defaultDelegateDepth = 3
)

// Delegate is one [[agents]] table. It has RantaiClaw's keys, and a few more.
type Delegate struct {
	Name         string `toml:"name"`
	Description  string `toml:"description"`
	SystemPrompt string `toml:"system_prompt"`

	Provider    string        `toml:"provider"`
	Model       string        `toml:"model"`
	BaseURL     string        `toml:"base_url"`
	APIKey      string        `toml:"api_key"`
	APIKeyEnv   string        `toml:"api_key_env"`
	Temperature any           `toml:"temperature"`
	Timeout     time.Duration `toml:"timeout"`

	Agentic       *bool    `toml:"agentic"`
	AllowedTools  []string `toml:"allowed_tools"`
	MaxIterations int      `toml:"max_iterations"`
	MaxDepth      int      `toml:"max_depth"`
}

// DelegateKey is the key of the [[agents]] table at this index.
func DelegateKey(index int) string { return fmt.Sprint("agents.", index) }

// vendors are the servers that RantaiClaw knows by a provider's name.
func vendors() map[string]Endpoint {
	return map[string]Endpoint{
		"anthropic":  {Provider: "anthropic"},
		"ollama":     {Provider: "openai", BaseURL: "http://127.0.0.1:11434/v1"},
		"openai":     {Provider: "openai", BaseURL: "https://api.openai.com/v1", APIKeyEnv: "OPENAI_API_KEY"},
		"openrouter": {Provider: "openai", BaseURL: "https://openrouter.ai/api/v1", APIKeyEnv: "OPENROUTER_API_KEY"},
	}
}

// ResolveDelegate checks the [[agents]] table at index, and returns it with its defaults,
// and its model's table.
func (c *Config) ResolveDelegate(index int) (Delegate, Model, error) {
	d, key := c.Agents[index], DelegateKey(index)
	if err := c.checkDelegate(index); err != nil {
		return d, Model{}, err
	}
	if d.Agentic != nil && !*d.Agentic {
		d.AllowedTools = nil
	}
	d.MaxDepth = cmp.Or(d.MaxDepth, defaultDelegateDepth)
	if custom, address, _ := strings.Cut(d.Provider, ":"); strings.EqualFold(custom, "custom") && address != "" {
		d.Provider, d.BaseURL = "openai", cmp.Or(d.BaseURL, address)
	}
	d.Provider = strings.ToLower(d.Provider)
	model, err := c.delegateServer(key, d)
	if err != nil {
		return d, model, err
	}
	model.Name, model.Timeout = cmp.Or(d.Model, model.Name), cmp.Or(d.Timeout, model.Timeout)
	if model.Name == "" {
		return d, model, c.Faultf(key, `add it, as in model = "qwen3:4b"`, "the agent %s has no model", d.Name)
	}
	if d.APIKey+d.APIKeyEnv != "" {
		model.APIKeyEnv = d.APIKeyEnv
	}
	if d.Temperature != nil {
		model.Temperature = d.Temperature
	}
	model, err = c.ResolveModel(key, model)
	d.Provider, d.Model = cmp.Or(d.Provider, model.Provider), model.Name
	return d, model, err
}

// delegateServer never lends a key to a server other than the one that it is for.
func (c *Config) delegateServer(key string, d Delegate) (Model, error) {
	vendor, known := vendors()[d.Provider]
	address, err := url.Parse(d.BaseURL)
	switch main := c.Model; {
	case d.BaseURL != "" && (err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https"):
		return Model{}, c.Faultf(key+".base_url", `write it as in "http://127.0.0.1:11434/v1"`, "the server of %s is not an http:// or https:// address", d.Name)
	case d.BaseURL != "":
		return Model{Endpoint: Endpoint{Provider: vendor.Provider, BaseURL: d.BaseURL}}, nil
	case main.Name != "" && (d.Provider == "" || d.Provider == cmp.Or(main.Provider, "openai")):
		if d.Provider != "" && d.APIKey+d.APIKeyEnv != "" && strings.TrimRight(main.BaseURL, "/") != vendor.BaseURL {
			return Model{}, c.Faultf(key+".provider", "give the agent the base_url that its key is for",
				"the key of %s could be for %s itself or for the server of [model]", d.Name, d.Provider)
		}
		if d.Model != "" {
			main.Fallback = nil // it asked for that model, and no other
		}
		return main, nil
	case d.Provider == "":
		return Model{}, c.Faultf(key, "give it a provider or a base_url, or set up [model]", "the agent %s has no server", d.Name)
	case !known:
		return Model{}, c.Faultf(key+".provider", names.Suggest(d.Provider, slices.Sorted(maps.Keys(vendors())))+" (any other needs its base_url)",
			"provider cannot be %s", names.Quote(d.Provider))
	}
	return Model{Endpoint: vendor}, nil
}

func (c *Config) checkDelegate(index int) error {
	d, key := c.Agents[index], DelegateKey(index)
	switch invalid := names.CheckID(d.Name); {
	case index == maxDelegates:
		return c.Faultf(key, "remove some, since the model is told of each", "there are more than %d agents", maxDelegates)
	case d.Name == "":
		return c.Faultf(key, `add it, as in name = "expert"`, "this agent has no name")
	case invalid != nil:
		return c.Faultf(key+".name", `set a name such as "expert"`, "%v", invalid)
	case slices.ContainsFunc(c.Agents[:index], func(earlier Delegate) bool { return strings.EqualFold(earlier.Name, d.Name) }):
		return c.Faultf(key+".name", "give each its own name", "two agents are named %q", d.Name)
	case len(d.Description) > 200:
		return c.Faultf(key+".description", "keep it to a line, since the model reads it", "the description is longer than 200 bytes")
	case d.APIKey != "" && d.APIKeyEnv != "":
		return c.Faultf(key+".api_key_env", "keep one of them", "the agent %s has both api_key and api_key_env", d.Name)
	case d.Agentic != nil && *d.Agentic && len(d.AllowedTools) == 0:
		return c.Faultf(key+".agentic", `list them, or write allowed_tools = ["*"] for all`, "the agent %s is agentic but has no allowed_tools", d.Name)
	case d.MaxIterations > 100, d.MaxIterations == 0 && c.Has(key+".max_iterations"):
		return c.Faultf(key+".max_iterations", "use 1 to 100", "max_iterations cannot be %d", d.MaxIterations)
	case d.MaxDepth == 0 && c.Has(key+".max_depth"):
		return c.Faultf(key+".max_depth", "use 1 to 4", "max_depth cannot be 0")
	}
	return nil
}
