package config

import (
	"fmt"
	"iter"
	"path"

	"github.com/edgeclaw/edgeclaw/internal/names"
)

// Policy is the [policy.*] tables.
type Policy struct {
	CLI    Rules `toml:"cli"`
	Config Rules `toml:"config"`
	MQTT   Rules `toml:"mqtt"`
	MCP    Rules `toml:"mcp"`
	Model  Rules `toml:"model"`
}

// Rules is one [policy.*] table.
type Rules struct {
	Allow []string `toml:"allow"`
	Ask   []string `toml:"ask"`
	Deny  []string `toml:"deny"`
}

// PolicyEntries yields every entry of every list in [policy.*] and [signing.keys.*], with its key.
func (c *Config) PolicyEntries() iter.Seq2[string, *string] {
	type table struct {
		name  string
		rules Rules
	}
	p := c.Policy
	tables := []table{{"policy.cli", p.CLI}, {"policy.config", p.Config}, {"policy.mqtt", p.MQTT}, {"policy.mcp", p.MCP}, {"policy.model", p.Model}}
	for _, name := range c.Signing.Names() {
		tables = append(tables, table{"signing.keys." + name, c.Signing.Keys[name].Rules})
	}
	return func(yield func(string, *string) bool) {
		for _, table := range tables {
			for list, entries := range [][]string{table.rules.Allow, table.rules.Ask, table.rules.Deny} {
				for i := range entries {
					if !yield(fmt.Sprintf("%s.%s.%d", table.name, []string{"allow", "ask", "deny"}[list], i), &entries[i]) {
						return
					}
				}
			}
		}
	}
}

func (c *Config) checkPolicy() error {
	for key, entry := range c.PolicyEntries() {
		if _, err := path.Match(*entry, ""); err != nil || *entry == "" {
			return c.Faultf(key, `write a class, a tool's name or a glob such as "hardware_*"`, "%s is not a valid policy entry", names.Quote(*entry))
		}
	}
	return nil
}
