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
		if _, err := path.Match(pattern, ""); err != nil || pattern == "" || len(pattern) > maxName || strings.ContainsAny(pattern, ",; \t\n") {
			return tools.Errorf(tools.InvalidArgs, "%s is neither a tool's name nor a glob", names.Quote(pattern)).
				WithHint(`write a list such as ["file_read", "hardware_*"]`)
		}
	}
	return nil
}

// globs is the set as a task takes it: nil is all tools, and an empty list none.
func (t toolset) globs() []string {
	if slices.Contains(t, "*") {
		return nil
	}
	globs := []string{}
	for _, pattern := range t {
		globs = append(globs, strings.Replace(strings.ToLower(pattern), "rune__", "rune@", 1))
	}
	return globs
}

func (t toolset) has(tool tools.Info) bool {
	return t.globs() == nil || slices.ContainsFunc(t.globs(), func(pattern string) bool {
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

func missingNote(missing []string) string {
	if len(missing) == 0 {
		return ""
	}
	return fmt.Sprintf("it works without %s, which this edgeclaw lacks or has switched off", strings.Join(missing, ", "))
}
