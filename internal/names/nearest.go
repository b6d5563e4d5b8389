package names

import (
	"fmt"
	"strings"
)

// Fold drops what people vary freely, so that dryRun, dry-run and DRY_RUN
// compare equal.
func Fold(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' {
			return -1
		}
		return r
	}, strings.ToLower(name))
}

// Nearest returns the candidate that word most likely meant, or "" when none
// is close.
func Nearest(word string, candidates []string) string {
	word = Fold(word)
	if word == "" || len(word) > 2*MaxLength {
		return ""
	}
	best, bestCost := "", max(1, len(word)/3)+1
	for _, candidate := range candidates {
		if cost := edits(word, Fold(candidate)); cost < bestCost {
			best, bestCost = candidate, cost
		}
	}
	if best != "" || len(word) < 3 {
		return best
	}
	// Not a typo, so perhaps an abbreviation: "addr", "flash", "uno".
	for _, candidate := range candidates {
		folded := Fold(candidate)
		related := strings.Contains(folded, word) || len(folded) >= 4 && strings.HasPrefix(word, folded)
		if related && (best == "" || len(candidate) < len(best)) {
			best = candidate
		}
	}
	return best
}

// Suggest is the hint for an unknown word: the nearest candidate, or else all
// of them.
func Suggest(word string, candidates []string) string {
	if nearest := Nearest(word, candidates); nearest != "" {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	if len(candidates) == 0 {
		return "there are none"
	}
	return "use one of: " + strings.Join(candidates, ", ")
}

// edits counts insertions, deletions, changes and swaps of neighbours.
func edits(a, b string) int {
	older, previous, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range previous {
		previous[j] = j
	}
	for i := 1; i <= len(a); i++ {
		row[0] = i
		for j := 1; j <= len(b); j++ {
			change := previous[j-1]
			if a[i-1] != b[j-1] {
				change++
			}
			row[j] = min(change, previous[j]+1, row[j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
		older, previous, row = previous, row, older
	}
	return previous[len(b)]
}
