package agents

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

// A toolset has the names, aliases and globs of the only tools that an agent may use.
// It is matched afresh at each turn, so it takes in tools that come later.
type toolset []string

// CheckTools says what is wrong with a list of tools' names and globs.
func CheckTools(patterns []string) error {
	if len(patterns) > maxTools {
		return tools.Errorf(tools.TooLarge, "there are %d tools, and the limit is %d", len(patterns), maxTools).
			WithHint(`use globs such as "hardware_*"`)
	}
	for _, pattern := range patterns {
		if _, err := path.Match(pattern, ""); err != nil || pattern == "" || len(pattern) > maxName || strings.ContainsAny(pattern, ", \t\n") {
			return tools.Errorf(tools.InvalidArgs, "%s is neither a tool's name nor a glob", names.Quote(pattern)).
				WithHint(`write a list such as ["file_read", "hardware_*"]`)
		}
	}
	return nil
}

func (t toolset) unlimited() bool { return slices.Contains(t, "*") }

func (t toolset) has(tool tools.Info) bool {
	return slices.ContainsFunc(t, func(pattern string) bool {
		pattern = strings.Replace(strings.ToLower(pattern), "rune__", "rune@", 1)
		matched, _ := path.Match(pattern, tool.Name) // CheckTools has passed it
		return matched || slices.Contains(tool.Aliases, pattern)
	})
}

// missing lists the entries for which no tool exists, or none is switched on.
func (t toolset) missing(all []tools.Info) (missing []string) {
	for _, pattern := range t {
		if !slices.ContainsFunc(all, func(tool tools.Info) bool { return tool.Enabled && toolset{pattern}.has(tool) }) {
			missing = append(missing, pattern)
		}
	}
	return missing
}

// limits are toolsets that all apply: an agent's own, and those of the agents that
// made it or wait for it. Globs cannot be intersected, so each is kept.
type limits []toolset

// and is in a fixed order and has no repeats, so that equal limits look equal.
func (l limits) and(more ...toolset) limits {
	all := slices.DeleteFunc(slices.Concat(l, more), toolset.unlimited)
	slices.SortFunc(all, slices.Compare)
	return slices.CompactFunc(all, slices.Equal)
}

// allowed names the tools that are within every limit.
func (l limits) allowed(all []tools.Info) []string {
	allowed := []string{}
	for _, tool := range all {
		if !slices.ContainsFunc(l, func(t toolset) bool { return !t.has(tool) }) {
			allowed = append(allowed, tool.Name)
		}
	}
	return allowed
}

func missingNote(missing []string) string {
	if len(missing) == 0 {
		return ""
	}
	return fmt.Sprintf("it works without %s, which this edgeclaw lacks or has switched off", strings.Join(missing, ", "))
}
