package tools

import (
	"path"
	"slices"
	"strings"
)

// noTool is a list that no tool's name matches.
const noTool = "!"

// Limit is the principal that may call only tools whose own names match one of the
// globs, as far as it could before. With no globs it may call none. The limit is
// part of the principal, so it binds whatever that principal starts or stores.
func (p Principal) Limit(globs ...string) Principal {
	usable := slices.DeleteFunc(slices.Clone(globs), func(glob string) bool { return glob == "" || strings.ContainsAny(glob, " ;") })
	if len(usable) == 0 {
		usable = []string{noTool}
	}
	slices.Sort(usable)
	p.Only = bothLimits(p.Only, strings.Join(slices.Compact(usable), " "))
	return p
}

func bothLimits(a, b string) string {
	lists := strings.FieldsFunc(a+";"+b, func(r rune) bool { return r == ';' })
	slices.Sort(lists)
	return strings.Join(slices.Compact(lists), ";")
}

func (p Principal) withinLimit(tool string) bool {
	if p.Only == "" {
		return true
	}
	for list := range strings.SplitSeq(p.Only, ";") {
		if !slices.ContainsFunc(strings.Split(list, " "), func(glob string) bool {
			matched, _ := path.Match(glob, tool) // a malformed glob allows nothing
			return matched
		}) {
			return false
		}
	}
	return true
}
