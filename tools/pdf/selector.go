package pdf

import (
	"strconv"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

// selectPages reads a selector such as "2,4-6" or "9-". Pages come in the order
// given, each once. An empty selector is every page.
func selectPages(selector string, total int) (pages []int, err error) {
	if selector = strings.TrimSpace(selector); selector == "" || strings.EqualFold(selector, "all") {
		selector = "1-"
	}
	malformed := tools.Errorf(tools.InvalidArgs, "%s does not select pages", names.Quote(selector)).
		WithHint(`count from 1, as in "1", "1-3", "2,4-6" or "9-"`)
	seen := make([]bool, total+1)
	for part := range strings.SplitSeq(strings.ReplaceAll(selector, "–", "-"), ",") {
		from, to, ranged := strings.Cut(strings.TrimSpace(part), "-")
		if from == "" && !ranged {
			continue
		}
		first, err := strconv.Atoi(strings.TrimSpace(from))
		last := first
		if ranged && to == "" {
			last = max(first, total)
		} else if ranged && err == nil {
			last, err = strconv.Atoi(strings.TrimSpace(to))
		}
		if err != nil || first < 1 || last < first {
			return nil, malformed
		}
		if last > total {
			return nil, tools.Errorf(tools.InvalidArgs, "page %d is out of range: the last page is %d", last, total).
				WithHint("ask for pages from 1 to %d", total)
		}
		for page := first; page <= last; page++ {
			if !seen[page] {
				pages, seen[page] = append(pages, page), true
			}
		}
	}
	if len(pages) == 0 {
		return nil, malformed
	}
	return pages, nil
}

// runLength is how many of the first pages follow one another.
func runLength(pages []int) (length int) {
	for length < len(pages) && pages[length] == pages[0]+length {
		length++
	}
	return length
}

// selectorOf is the reverse of selectPages.
func selectorOf(pages []int) string {
	var parts []string
	for len(pages) > 0 {
		part, length := strconv.Itoa(pages[0]), runLength(pages)
		if length > 1 {
			part += "-" + strconv.Itoa(pages[length-1])
		}
		parts, pages = append(parts, part), pages[length:]
	}
	return strings.Join(parts, ",")
}
