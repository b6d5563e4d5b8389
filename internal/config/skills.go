package config

import (
	"maps"
	"regexp"
	"slices"

	"github.com/edgeclaw/edgeclaw/internal/names"
)

// Skills is the [skills] table.
type Skills struct {
	PromptBytes  int      `toml:"prompt_bytes"`
	PrivateHosts []string `toml:"private_hosts"`
	// Env has, by a skill's name, the environment variables that it is given.
	Env map[string][]string `toml:"env"`
}

// CheckSkills returns the first fault in the [skills] table.
func (c *Config) CheckSkills() error {
	const least, most = 100, 3000
	if err := c.CheckCount("skills.prompt_bytes", c.Skills.PromptBytes, least, most); err != nil {
		return err
	}
	for _, skill := range slices.Sorted(maps.Keys(c.Skills.Env)) {
		for _, variable := range c.Skills.Env[skill] {
			switch {
			case !regexp.MustCompile(`^[A-Za-z_]\w*$`).MatchString(variable): // it may be a secret, so it is not shown
				return c.Faultf("skills.env."+skill, `list names, as in ["API_KEY"], and set them in edgeclaw's environment`,
					"an entry for %s is not a variable's name", names.Quote(skill))
			case regexp.MustCompile(`^(PATH|HOME|TMPDIR|ENV|SHELLOPTS|(BASH|LD_|SKILL_).*)$`).MatchString(variable):
				return c.Faultf("skills.env."+skill, "take it out", "%s decides what runs, so a skill cannot be given it", variable)
			}
		}
	}
	return c.checkHosts("skills.private_hosts", c.Skills.PrivateHosts)
}
