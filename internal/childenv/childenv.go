// Package childenv keeps edgeclaw's secrets from the system programs that it runs.
package childenv

import (
	"os"
	"slices"
	"strings"
)

// Plain is the variables that say where things are, and those with these prefixes.
func Plain(prefixes ...string) []string {
	prefixes = append(prefixes, "PATH=", "HOME=", "USER=", "TMPDIR=", "LD_LIBRARY_PATH=", "XDG_")
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(entry, prefix) })
	})
}
