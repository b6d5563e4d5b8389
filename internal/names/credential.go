package names

import (
	"slices"
	"strings"
)

// IsCredential reports whether a header's name suggests that its value is secret.
func IsCredential(header string) bool {
	header = strings.ToLower(header)
	says := func(word string) bool { return strings.Contains(header, word) }
	// A challenge only says which kind of login is wanted.
	return header != "www-authenticate" &&
		slices.ContainsFunc(strings.Fields("auth cookie credential csrf jwt key password secret session signature token xsrf"), says)
}
