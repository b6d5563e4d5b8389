package relevance

import (
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/edgeclaw/edgeclaw/internal/plaintext"
)

const snippetBytes = 320

// Rate returns a page's score, which is 0 if it does not match, and the text from its best line on.
func (q Query) Rate(page string) (score float64, snippet string) {
	var (
		onPage               [maxTerms]float64
		best, mentions       float64
		bestAt, lineAt       int
		lines, pointingLines int
		previous             string
	)
	page = lowered(page)
	for line := range strings.Lines(page) {
		var onLine [maxTerms]float64
		first := -1
		for at, word := range words(line) {
			for i, t := range q.terms {
				if strength := t.match(word); strength > 0 {
					onLine[i], onPage[i] = max(onLine[i], strength), max(onPage[i], strength)
					if first < 0 {
						first = at
					}
				}
			}
		}
		text, after := strings.TrimSpace(line), page[lineAt+len(line):]
		points := pointsElsewhere(text)
		if lines++; points {
			pointingLines++
		}
		if first >= 0 {
			share, weight := q.share(onLine), 0.1
			if !points {
				weight, mentions = prominence(previous, text, line[:first], after), mentions+share
			}
			if rating := share * share * weight; rating > best {
				if best, bestAt = rating, lineAt; first > snippetBytes/2 {
					bestAt += first - snippetBytes/4
				}
			}
		}
		if lineAt += len(line); text != "" {
			previous = text
		}
	}
	if !q.satisfied(onPage) {
		return 0, ""
	}
	share := q.share(onPage)
	score = share * (best + share + math.Min(math.Log2(1+mentions), 3)/2)
	if slices.ContainsFunc(q.terms, func(t term) bool { return isPin(t.lower) }) {
		score += share * count(page, "alternate function", "pin name", "pin function", "pin description", "pin definition", "ball definition")
	}
	if pointingLines >= 5 && pointingLines*3 > lines {
		score /= 10
	}
	for !utf8.RuneStart(page[bestAt]) && bestAt > 0 {
		bestAt--
	}
	return score, strings.Clone(plaintext.Shorten(strings.TrimSpace(page[bestAt:]), snippetBytes))
}

// share is how much of the query some matches make up. A name counts as three words.
func (q Query) share(matches [maxTerms]float64) float64 {
	var found, all float64
	for i, t := range q.terms {
		weight := 1.0
		if t.name {
			weight = 3
		}
		found, all = found+weight*matches[i], all+weight
	}
	return found / all
}

// satisfied wants one of the names or, if there are none, more than half of the words.
func (q Query) satisfied(matches [maxTerms]float64) bool {
	found := 0
	for i, t := range q.terms {
		if matches[i] > 0 && t.name {
			return true
		} else if matches[i] > 0 {
			found++
		}
	}
	return !q.named && 2*found > len(q.terms)
}

// pointsElsewhere knows a line of the contents or the index by its dots, or by
// the page number after its comma.
func pointsElsewhere(line string) bool {
	if strings.Contains(line, ". . . .") || strings.Contains(line, ".....") || strings.Contains(line, "……") || strings.Contains(line, "](#") {
		return true
	}
	rest := strings.TrimRight(line, "0123456789")
	return rest != line && (strings.HasSuffix(rest, ", ") || strings.HasSuffix(rest, ". . ") || strings.HasSuffix(rest, " page "))
}

// isHeading knows "15.11.1 Title" and "## Title".
func isHeading(line string) bool {
	label, title, _ := strings.Cut(line, " ")
	initial, _ := utf8.DecodeRuneInString(title)
	numbered := strings.Trim(label, "0123456789.") == "" && strings.Contains(strings.Trim(label, "."), ".")
	return isShort(line) && unicode.IsLetter(initial) && (numbered || label != "" && strings.Trim(label, "#") == "")
}

func isShort(line string) bool {
	return len(line) < 100 && !strings.HasSuffix(line, ".") && !strings.HasSuffix(line, ",")
}

func count(text string, signs ...string) (found float64) {
	text = strings.ToLower(text)
	for _, sign := range signs {
		if strings.Contains(text, sign) {
			found++
		}
	}
	return found
}

// prominence weighs a line whose first match has lead before it, between the
// previous line and the rest of the page.
func prominence(previous, line, lead, rest string) (weight float64) {
	opens := strings.IndexFunc(lead, unicode.IsLetter) < 0
	caption := strings.HasPrefix(line, "Table ") || strings.HasPrefix(line, "Register ") || strings.HasPrefix(line, "Figure ")
	switch last := line[strings.LastIndexByte(line, ' ')+1:]; {
	case isHeading(line) && strings.Trim(last, "0123456789") == "" && rest != "" && isDigit(rest[0]):
		return 0.5 // a table of contents without dots
	case isHeading(line):
		weight = 4
	case isHeading(previous) && len(lead) < 16,
		lead == "Name: ",
		isShort(line) && !strings.Contains(line, "(continued)") && caption && count(line, "register", " bit") > 0,
		isShort(line) && strings.HasSuffix(strings.ToLower(lead), "register ("),
		isShort(line) && lead == "" && count(line, "register") > 0:
		weight = 3
	case opens && (strings.Contains(line, " – ") || strings.Contains(line, ": ")), strings.HasPrefix(lead, "[") && strings.HasSuffix(lead, "] "):
		weight = 2
	case !strings.Contains(line, " "):
		return 0.5 // a label in a drawing
	case opens:
		return 1.5
	default:
		return 1
	}
	// What follows a register's own heading.
	return weight + count(rest[:min(len(rest), 400)], "offset", "reset", "initial value", "read/write", "r/w", "bit ")/2
}

// isPin knows PA5, P0.13 and GPIO17.
func isPin(lower string) bool {
	port := strings.TrimRight(lower, "0123456789.")
	return port != lower && (port == "gpio" || port == "io" || len(port) <= 2 && strings.HasPrefix(port, "p"))
}
