package search

import (
	"slices"
	"strings"
	"time"

	"golang.org/x/net/html"

	"github.com/edgeclaw/edgeclaw/internal/netguard"
	"github.com/edgeclaw/edgeclaw/tools/internal/endpoint"
)

const (
	maxTitle   = 200
	maxSnippet = 500
	maxLink    = 2 << 10
	// maxRead is how many of an answer's entries are looked at.
	maxRead = 60

	nothingMatches = "nothing matches; try fewer or other words"
)

type result struct {
	Query    string `json:"query"`
	Provider string `json:"provider"`
	Results  []hit  `json:"results"`
	// Note says why there are no results, or fewer than there might be.
	Note string `json:"note,omitempty"`
}

type hit struct {
	Rank    int    `json:"rank"`
	Title   string `json:"title"`
	URL     string `json:"url"`
	Snippet string `json:"snippet"`
	Date    string `json:"date,omitempty"`
	Source  string `json:"source,omitempty"`
}

// list holds the first entries of a JSON array, so that a flood of them costs no memory.
type list[T any] [maxRead]*T

func (l *list[T]) hits(convert func(T) hit) (hits []hit) {
	for i := 0; l != nil && i < len(l); i++ {
		if l[i] != nil {
			hits = append(hits, convert(*l[i]))
		}
	}
	return hits
}

// rank makes the result of what a service listed. If it listed something and
// none of it is a web page, its form has changed.
func rank(from *endpoint.Endpoint, args arguments, found []hit) (result, error) {
	ranked := result{Query: args.Query, Provider: strings.ToLower(from.Name), Results: []hit{}}
	for _, h := range found {
		h.URL = webLink(h.URL)
		if h.URL == "" || len(ranked.Results) == args.MaxResults || slices.ContainsFunc(ranked.Results, func(other hit) bool { return other.URL == h.URL }) {
			continue
		}
		h.Rank = len(ranked.Results) + 1
		h.Title, h.Snippet, h.Source = endpoint.Line(h.Title, maxTitle), endpoint.Line(h.Snippet, maxSnippet), endpoint.Line(h.Source, maxTitle)
		ranked.Results = append(ranked.Results, h)
	}
	if len(found) == 0 {
		ranked.Note = nothingMatches
	} else if len(ranked.Results) == 0 {
		return result{}, from.Strange()
	}
	return ranked, nil
}

// webLink is a link as it may be passed on, or "" unless it is to a web page.
func webLink(text string) string {
	link, err := netguard.Parse(text)
	if err != nil || len(text) > maxLink {
		return ""
	}
	return strings.ReplaceAll(link.String(), " ", "%20")
}

// textOf is the text of a piece of HTML.
func textOf(markup string) string {
	var text strings.Builder
	for tokens := html.NewTokenizer(strings.NewReader(markup)); ; {
		switch tokens.Next() {
		case html.ErrorToken:
			return text.String()
		case html.TextToken:
			text.Write(tokens.Text())
		}
	}
}

// dateOf gives a service's date in RFC 3339, or "". One with no zone is taken as UTC.
func dateOf(text string) string {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", time.DateOnly} {
		if date, err := time.Parse(layout, strings.TrimSpace(text)); err == nil {
			return date.UTC().Format(time.RFC3339)
		}
	}
	return ""
}
