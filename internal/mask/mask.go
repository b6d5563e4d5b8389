// Package mask hides the secrets that a program or server was given, in what it sends back.
package mask

import (
	"cmp"
	"encoding/json"
	"net/url"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/sorting"
)

// shortest is the least length that is masked. Shorter values are too common as text.
const shortest = 6

// Set is some secrets. Its zero value hides nothing.
type Set struct{ spellings []string }

// Of returns the set of these secrets.
func Of(secrets ...string) (s Set) {
	for _, secret := range secrets {
		s.Add(secret)
	}
	return s
}

// Add also takes the spellings that a secret has inside JSON or a URL, as in a quoted request.
func (s *Set) Add(secret string) {
	if len(secret) < shortest {
		return
	}
	inJSON, inURL := strings.TrimSuffix(string(jsontext.Of(secret)[1:]), `"`), url.QueryEscape(secret)
	inPath := strings.ReplaceAll(inURL, "+", "%20")
	for _, form := range []string{secret, inJSON, inURL, inPath, strings.ReplaceAll(inPath, "%2F", "/"), (&url.URL{Path: secret}).EscapedPath()} {
		if !slices.Contains(s.spellings, form) {
			s.spellings = append(s.spellings, form)
		}
	}
	sorting.Sort(s.spellings, func(a, b string) int { return cmp.Compare(len(b), len(a)) }) // one may hold another
}

// Empty reports whether it hides nothing.
func (s *Set) Empty() bool { return len(s.spellings) == 0 }

// Text puts *** in place of each secret.
func (s *Set) Text(text string) string {
	for _, spelling := range s.spellings {
		text = strings.ReplaceAll(text, spelling, "***")
	}
	return text
}

// Value masks the text in a value that came from JSON. A masked number becomes text,
// which a schema could not bear.
func (s *Set) Value(value any, numbersToo bool) any {
	switch value := value.(type) {
	case string:
		return s.Text(value)
	case json.Number:
		if masked := s.Text(value.String()); numbersToo && masked != value.String() {
			return masked
		}
	case []any:
		for i, item := range value {
			value[i] = s.Value(item, numbersToo)
		}
	case map[string]any:
		masked := make(map[string]any, len(value))
		for key, item := range value {
			masked[s.Text(key)] = s.Value(item, numbersToo)
		}
		return masked
	}
	return value
}
