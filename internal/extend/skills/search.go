package skills

import (
	"cmp"
	"context"
	"strings"
	"unicode"

	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/internal/sorting"
	"github.com/edgeclaw/edgeclaw/tools"
)

type searchArgs struct {
	Query string `json:"query" min:"1" max:"500"`
	Limit int    `json:"limit,omitempty" default:"10" min:"1" max:"200"`
}

type match struct {
	Slug    string `json:"slug"`
	Name    string `json:"display_name"`
	Summary string `json:"summary"`
	Active  bool   `json:"active"`
	// Excerpt is the line of its instructions that matches best.
	Excerpt string `json:"excerpt,omitempty"`

	score int
}

type matches struct {
	Results []match `json:"results"`
}

func (l *Library) searchTool() *tools.Tool {
	return tools.New(tools.Spec[searchArgs]{
		Name: "skills_search", Description: "Search the installed skills' descriptions and instructions.", Risk: []tools.Class{tools.Read},
	}, func(_ context.Context, args searchArgs) (matches, error) {
		terms := searchTerms(args.Query)
		found := []match{}
		skills, _ := l.refresh()
		for _, s := range skills {
			if m := score(s, terms); m.score > 0 {
				m.Active = l.unmet(s).err() == nil
				found = append(found, m)
			}
		}
		sorting.SortStable(found, func(a, b match) int { return cmp.Compare(b.score, a.score) })
		return matches{found[:min(len(found), args.Limit)]}, nil
	})
}

func searchTerms(query string) []string {
	words := strings.FieldsFunc(strings.ToLower(query), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	var terms []string
	for _, word := range words {
		if among(word, "a an and are can do for from how i in is it me my of on or the to what which with") {
			continue
		}
		if len(word) > 4 {
			word = strings.TrimSuffix(word, "s")
		}
		terms = append(terms, word)
	}
	if terms == nil {
		return words
	}
	return terms
}

func score(s *skill, terms []string) match {
	hits := func(text string) (count int) {
		text = strings.ToLower(text)
		for _, term := range terms {
			if strings.Contains(text, term) {
				count++
			}
		}
		return count
	}
	_, text, _ := load(s.dir, s.dir) // if it has just broken, its description is still known
	for _, c := range s.commands {
		text += "\n" + c.name + ": " + c.description
	}
	m := match{Slug: s.id(), Name: s.name, Summary: s.description}
	m.score = 4*hits(s.name) + 3*hits(s.description+" "+strings.Join(s.tags, " ")) + hits(text)
	lines := strings.Split(text, "\n")
	_, end := frontMatter(lines)
	best := 0
	for _, line := range lines[end+1:] {
		if count := hits(line); count > best {
			best, m.Excerpt = count, plaintext.Fit(plaintext.OneLine(line), 200)
		}
	}
	return m
}
