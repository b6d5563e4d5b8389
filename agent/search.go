package agent

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/sorting"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	searchName = "tool_search"
	// One search loads at most maxFound tools, and names maxOthers more.
	maxFound, maxOthers = 3, 8

	stopWords = " a an and are as at be by can do for from how i if in is it its me my of or please that the this to tool use want what with you "
)

type searchArgs struct {
	Query string `json:"query" min:"1" max:"512" alias:"q,name,keywords"`
}

type searchResult struct {
	// Tools are shown to the model from now on.
	Tools  []foundTool `json:"tools"`
	Others []string    `json:"others,omitempty"`
	Note   string      `json:"note,omitempty"`
}

type foundTool struct {
	Name        string `json:"name"`
	Description string `json:"description"`
}

func (a *Agent) searchTool() *tools.Tool {
	return tools.New(tools.Spec[searchArgs]{
		Name: searchName, Description: "Load more tools, or a tool's other arguments: schedules, alerts, undo, messages and more.",
		Risk: []tools.Class{tools.Read}, HideFromModel: true, // the toolbox shows it where it is of use
	}, func(ctx context.Context, args searchArgs) (searchResult, error) {
		allowed := a.options.Registry.ForModel(tools.Caller(ctx))
		for i, tool := range allowed {
			allowed[i] = withSchema(a.options.Registry, tool)
		}
		ranked := rank(args.Query, allowed, a.options.Keywords)
		result := searchResult{Tools: []foundTool{}}
		var found []string
		for i, match := range ranked[:min(len(ranked), maxFound+maxOthers)] {
			if i < maxFound && match.score >= ranked[0].score/2 {
				found, result.Tools = append(found, match.Name), append(result.Tools, foundTool{match.Name, match.Description})
			} else {
				result.Others = append(result.Others, match.Name)
			}
		}
		if len(found) == 0 {
			result.Note = "nothing matches; try one of these words: " + strings.Join(families(allowed), " ")
		} else if l := loopOf(ctx); l != nil {
			l.toolbox.load(found...)
			result.Note = "you can now call these tools"
		}
		return result, nil
	})
}

// families are the first words of the tools' names.
func families(list []tools.Info) (first []string) {
	for _, tool := range list {
		family, _, _ := strings.Cut(tool.Name, "_")
		first = append(first, family)
	}
	return slices.Compact(first)
}

type match struct {
	tools.Info
	score float64
}

// rank returns the tools that match, the best first. A word counts for more the fewer
// tools have it, and the more prominent its place in one.
func rank(query string, list []tools.Info, keywords map[string]string) []match {
	const named = 1000
	matches := make([]match, len(list))
	weights := make([]map[string]float64, len(list))
	spelt := strings.FieldsFunc(query, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`,;"'()`, r) })
	for i, tool := range list {
		matches[i].Info, weights[i] = tool, weigh(tool, keywords[tool.Name])
		for _, name := range append([]string{tool.Name}, tool.Aliases...) {
			// A name that is a plain word, such as "schedule", is more likely meant as that word.
			if strings.ContainsAny(name, "_-") && slices.ContainsFunc(append(spelt, query), func(word string) bool { return names.Fold(word) == names.Fold(name) }) {
				matches[i].score = named
			}
		}
	}
	for _, term := range slices.Compact(slices.Sorted(slices.Values(terms(query)))) {
		hits, total := make([]float64, len(list)), 0.0
		known := slices.ContainsFunc(weights, func(w map[string]float64) bool { return w[term] > 0 })
		for i := range list {
			if hits[i] = weights[i][term]; !known {
				hits[i] = nearWeight(term, weights[i])
			}
			total += min(hits[i], 1)
		}
		for i, hit := range hits {
			matches[i].score += hit * math.Log(1+float64(len(list))/max(total, 1))
		}
	}
	matches = slices.DeleteFunc(matches, func(m match) bool { return m.score == 0 })
	sorting.SortStable(matches, func(a, b match) int { return cmp.Compare(b.score, a.score) })
	return matches
}

func weigh(tool tools.Info, keywords string) map[string]float64 {
	weights := map[string]float64{}
	add := func(text string, weight float64) {
		seen := terms(text)
		slices.Sort(seen)
		for _, term := range slices.Compact(seen) {
			weights[term] += weight
		}
	}
	add(tool.Name, 2)
	add(keywords, 3)
	add(strings.Join(tool.Aliases, " "), 1)
	add(tool.Description, 1)
	var arguments []string
	for _, property := range parseObject(parseObject(tool.Parameters).get("properties")) {
		arguments = append(arguments, property.key)
	}
	add(strings.Join(arguments, " "), 0.5)
	return weights
}

// nearWeight gives half for a word that only begins like one of the tool's, or is misspelt.
func nearWeight(term string, weights map[string]float64) (weight float64) {
	const enough = 4 // letters to go by
	for other, full := range weights {
		if min(len(term), len(other)) >= enough && (strings.HasPrefix(other, term) || strings.HasPrefix(term, other) || oneSlipApart(term, other)) {
			weight = max(weight, full/2)
		}
	}
	return weight
}

// oneSlipApart reports whether two long words differ by a letter, or by a swap of two.
func oneSlipApart(a, b string) bool {
	if min(len(a), len(b)) < 6 {
		return false
	}
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return len(a) < 2 && len(b) < 2 || len(a) == 2 && len(b) == 2 && a[0] == b[1] && a[1] == b[0]
}

// terms are text's words without their commonest endings.
func terms(text string) (stems []string) {
	for word := range strings.FieldsFuncSeq(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		if len(word) < 2 || strings.Contains(stopWords, " "+word+" ") {
			continue
		}
		for _, ending := range []string{"s", "ing", "ed", "e"} {
			if stem, ok := strings.CutSuffix(word, ending); ok && len(stem) >= 3 {
				word = stem
			}
		}
		stems = append(stems, word)
	}
	return stems
}
