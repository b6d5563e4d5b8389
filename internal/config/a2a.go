package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/netguard"
)

// A2A is the [a2a] table.
type A2A struct {
	Enabled *bool      `toml:"enabled"`
	Agents  []A2AAgent `toml:"agents"`
}

// A2AAgent is one [[a2a.agents]] table: the login for a remote agent.
type A2AAgent struct {
	URL      string `toml:"url"`
	Token    string `toml:"token"`
	TokenEnv string `toml:"token_env"`
	Header   string `toml:"header"`
}

// A2AAgentKey is the key of the agent with this index.
func A2AAgentKey(index int) string { return fmt.Sprint("a2a.agents.", index) }

// CheckA2A finds the faults in [a2a].
func (c *Config) CheckA2A() error {
	var seen []string
	for i, agent := range c.A2A.Agents {
		key := A2AAgentKey(i)
		address, err := netguard.Parse(agent.URL)
		if err != nil {
			return c.Faultf(key+".url", `write the agent's address, as in url = "https://example.org/agent"`, "%v", err)
		}
		place := strings.TrimRight(netguard.Redact(address), "/")
		switch {
		case address.User != nil || address.RawQuery != "":
			return c.Faultf(key+".url", "leave it out, and put the secret in token_env", "the URL has a login or a query")
		case slices.Contains(seen, place):
			return c.Faultf(key+".url", "keep one of them", "%s is under [[a2a.agents]] twice", place)
		case strings.TrimSpace(agent.Token+agent.TokenEnv) == "":
			return c.Faultf(key+".url", "set token_env, or remove the table: an agent with no login needs none", "%s has no token", place)
		case agent.Header != "" && names.CheckDevice(agent.Header) != nil:
			return c.Faultf(key+".header", `write only its name, as in header = "X-API-Key"`, "the header's name is not valid")
		}
		if err := c.checkSecret(key+".token", agent.Token, agent.TokenEnv); err != nil {
			return err
		}
		seen = append(seen, place)
	}
	return nil
}
