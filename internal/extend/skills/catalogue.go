package skills

import (
	"fmt"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
)

const (
	defaultPromptBytes = 800
	// leastDescription is the length below which a description says no more than the name.
	leastDescription = 24
)

// catalogue describes the skills in at most budget bytes of JSON. The longest
// descriptions are cut first, then all are left out, and then the last names.
func catalogue(skills []*skill, budget int) string {
	fits := func(text string) bool { return len(jsontext.Of(text)) <= budget }
	for limit := budget; limit >= leastDescription; limit -= max(1, limit/16) {
		entries := make([]string, len(skills))
		for i, s := range skills {
			entries[i] = s.name + ": " + plaintext.Shorten(s.description, limit)
		}
		if text := "Skills: " + strings.Join(entries, " | "); fits(text) {
			return text
		}
	}
	var listed []string
	text := fmt.Sprintf("skills_search finds %d skills.", len(skills))
	for _, s := range skills {
		listed = append(listed, s.name)
		longer := fmt.Sprintf("skills_search finds %d skills, such as %s.", len(skills), strings.Join(listed, ", "))
		if !fits(longer) {
			break
		}
		text = longer
	}
	return text
}
