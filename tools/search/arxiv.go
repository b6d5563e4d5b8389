package search

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/internal/endpoint"
)

const (
	maxSummary = 2000 // arXiv's own limit is 1920
	maxAuthors = 10
	maxLinks   = 5
)

type arxiv struct{ *endpoint.Endpoint }

type feed struct {
	Title   string  `json:"feed_title"`
	Updated string  `json:"updated"`
	Entries []paper `json:"entries"`
	Note    string  `json:"note,omitempty"`
}

type paper struct {
	Title       string   `json:"title"`
	Summary     string   `json:"summary"`
	Published   string   `json:"published"`
	Updated     string   `json:"updated"`
	Authors     []string `json:"authors"`
	MoreAuthors int      `json:"more_authors,omitempty"`
	Links       []string `json:"links"`
}

func (a arxiv) search(ctx context.Context, args arguments) (feed, error) {
	query := arxivQuery(args.Query)
	if query == "" {
		return feed{}, tools.Errorf(tools.InvalidArgs, "the query has no words").WithHint("give the words to search for")
	}
	answer, err := a.Ask(ctx, endpoint.Request{Query: url.Values{
		"search_query": {query}, "start": {"0"}, "max_results": {strconv.Itoa(args.MaxResults)}, "sortBy": {"relevance"}, "sortOrder": {"descending"},
	}})
	if err != nil {
		return feed{}, err
	}
	return a.read(answer, args.MaxResults)
}

func (a arxiv) read(answer endpoint.Answer, count int) (feed, error) {
	atom, readable := readAtom(answer.Body)
	switch {
	case len(atom.Entries) == 1 && strings.Contains(atom.Entries[0].ID, "/api/errors"):
		return feed{}, a.Refusal(answer, atom.Entries[0].Summary)
	case answer.Status != http.StatusOK:
		return feed{}, a.Refusal(answer, "")
	case !readable:
		return feed{}, a.Strange()
	case len(atom.Entries) == 0 && atom.Total > 0:
		return feed{}, tools.Errorf(endpoint.Unexpected, "arXiv counts %d papers, and sent none of them", atom.Total).WithHint("try again later")
	}
	found := feed{Title: endpoint.Line(atom.Title, maxSnippet), Updated: dateOf(atom.Updated), Entries: []paper{}}
	for _, entry := range atom.Entries[:min(len(atom.Entries), count)] {
		found.Entries = append(found.Entries, entry.paper())
	}
	if len(found.Entries) == 0 {
		found.Note = nothingMatches
	}
	return found, nil
}

func (e atomEntry) paper() paper {
	p := paper{
		Title: endpoint.Line(e.Title, maxSnippet), Summary: endpoint.Line(e.Summary, maxSummary), Published: dateOf(e.Published), Updated: dateOf(e.Updated),
		Authors: []string{}, MoreAuthors: max(len(e.Authors)-maxAuthors, 0), Links: []string{},
	}
	for _, name := range e.Authors[:min(len(e.Authors), maxAuthors)] {
		p.Authors = append(p.Authors, endpoint.Line(name, maxTitle))
	}
	for _, link := range e.Links[:min(len(e.Links), maxLinks)] {
		if address := webLink(link); address != "" {
			p.Links = append(p.Links, address)
		}
	}
	return p
}

// arxivQuery asks for every word and "quoted phrase", in any field. A query
// that names one of arXiv's fields is in its language already.
func arxivQuery(query string) string {
	if regexp.MustCompile(`(^|[ (])(ti|au|abs|co|jr|cat|rn|id|all|submittedDate):\S`).MatchString(query) {
		return query
	}
	var terms []string
	joiner := ""
	for _, term := range regexp.MustCompile(`"[^"]*[\pL\pN][^"]*"|[\pL\pN]([\pL\pM\pN.'-]*[\pL\pM\pN])?`).FindAllString(query, -1) {
		if term == "AND" || term == "OR" || term == "ANDNOT" {
			joiner = term
			continue
		}
		if len(terms) > 0 {
			terms = append(terms, cmp.Or(joiner, "AND"))
		}
		terms, joiner = append(terms, "all:"+term), ""
	}
	return strings.Join(terms, " ")
}
