package modelapi

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"unicode"
)

func isPlain(r rune) bool {
	return r == '_' || r == '-' || r < unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r))
}

// MaxCallID is the longest id that OpenAI takes.
const MaxCallID = 40

// CallID is an id that both vendors take, whichever server made it up: OpenAI
// limits the length, and Anthropic the characters.
func CallID(id string) string {
	if id != "" && len(id) <= MaxCallID && !strings.ContainsFunc(id, func(r rune) bool { return !isPlain(r) }) {
		return id
	}
	sum := sha256.Sum256([]byte(id))
	return fmt.Sprintf("c%x", sum[:8])
}

// ToolName is a name that both vendors take for a past call, in which a model
// may have written anything.
func ToolName(name string) string {
	name = strings.Map(func(r rune) rune {
		if isPlain(r) {
			return r
		}
		return '_'
	}, name)
	if name == "" {
		return "_"
	}
	return name[:min(len(name), 64)]
}
