package agent

import (
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
)

// maxNote bounds a purpose, a to-do or a line of progress, in bytes.
const maxNote = 160

// printable makes what a model gave as a tool's name safe for a terminal.
func printable(tool string) string {
	if names.CheckID(strings.TrimPrefix(tool, "rune@")) != nil {
		return names.Quote(tool)
	}
	return tool
}

// opening keeps about the first keep bytes.
func opening(text string, keep int) string {
	if len(text) <= keep {
		return text
	}
	return strings.ToValidUTF8(text[:keep], "") + " [...]"
}

// oneLine is opening with no line ends or other control characters.
func oneLine(text string, keep int) string {
	return plaintext.OneLine(opening(text, keep))
}
