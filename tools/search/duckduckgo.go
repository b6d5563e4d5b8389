package search

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"golang.org/x/net/html"

	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/internal/endpoint"
)

// duckduckgo has no API. pages is its site for browsers without JavaScript,
// and site the main one, which alone has news.
type duckduckgo struct{ pages, site *endpoint.Endpoint }

const anyRegion = "wt-wt"

func (d duckduckgo) web(ctx context.Context, args arguments) (result, error) {
	form := url.Values{"q": {quoteWords(args.Query, isBang)}, "b": {""}, "kl": {anyRegion}}
	if args.TimeLimit != "" {
		form.Set("df", args.TimeLimit)
	}
	first, err := d.page(ctx, form)
	if err != nil {
		return result{}, err
	}
	ranked, err := rank(d.pages, args, first.hits)
	if err != nil || len(ranked.Results) == args.MaxResults || !first.next.Has("vqd") {
		return ranked, err
	}
	second, err := d.page(ctx, first.next)
	if err != nil {
		ranked.Note = "there may be more, but the second page failed: " + err.Error()
		return ranked, nil //nolint:nilerr // the first page stands
	}
	return rank(d.pages, args, append(first.hits, second.hits...))
}

// isBang finds the words that make DuckDuckGo redirect to another site.
func isBang(word string) bool {
	return word[0] == '!' || word[0] == '\\' || strings.HasSuffix(word, "!")
}

func (d duckduckgo) page(ctx context.Context, form url.Values) (page, error) {
	answer, err := d.ask(ctx, d.pages, endpoint.Request{
		Path: "html/", Body: []byte(form.Encode()), Header: http.Header{"Content-Type": {"application/x-www-form-urlencoded"}},
	})
	if err != nil {
		return page{}, err
	}
	read := readPage(answer)
	if len(read.hits) == 0 && !read.empty {
		return page{}, d.pages.Strange()
	}
	return read, nil
}

func (d duckduckgo) ask(ctx context.Context, server *endpoint.Endpoint, request endpoint.Request) ([]byte, error) {
	const others = `, or set provider to "searxng" or "brave" under [web_search]`
	answer, err := server.Ask(ctx, request)
	switch status := answer.Status; {
	case err != nil:
		return nil, err
	case !json.Valid(answer.Body) && readPage(answer.Body).challenge:
		return nil, tools.Errorf(botChallenge, "DuckDuckGo takes this host for a bot, and wants a puzzle solved").WithHint("wait an hour" + others)
	case status == http.StatusAccepted || status == http.StatusForbidden || status == http.StatusTeapot:
		return nil, tools.Errorf(endpoint.RateLimited, "DuckDuckGo is limiting this host's requests (HTTP %d)", status).WithHint("try again later" + others)
	case status != http.StatusOK:
		return nil, server.Refusal(answer, "")
	}
	return answer.Body, nil
}

func (d duckduckgo) news(ctx context.Context, args arguments) (result, error) {
	query := quoteWords(args.Query, isBang)
	front, err := d.ask(ctx, d.site, endpoint.Request{Query: url.Values{"q": {query}}})
	if err != nil {
		return result{}, err
	}
	// The news wants a token that the query's own page has.
	token := regexp.MustCompile(`\bvqd=["']?(\d+-[\w-]{1,200})`).FindSubmatch(front)
	if token == nil {
		return result{}, d.site.Strange()
	}
	values := url.Values{"q": {query}, "vqd": {string(token[1])}, "l": {anyRegion}, "o": {"json"}, "noamp": {"1"}, "p": {"-1"}}
	if args.TimeLimit != "" {
		values.Set("df", args.TimeLimit)
	}
	body, err := d.ask(ctx, d.site, endpoint.Request{Path: "news.js", Query: values})
	if err != nil {
		return result{}, err
	}
	type article struct {
		Title, URL, Excerpt, Source string
		Date                        int64
	}
	var answer struct{ Results *list[article] }
	if json.Unmarshal(body, &answer) != nil || answer.Results == nil {
		return result{}, d.site.Strange()
	}
	return rank(d.site, args, answer.Results.hits(func(a article) hit {
		found := hit{Title: html.UnescapeString(a.Title), URL: unwrap(a.URL), Snippet: textOf(a.Excerpt), Source: a.Source}
		if a.Date > 0 {
			found.Date = dateOf(time.Unix(a.Date, 0).UTC().Format(time.RFC3339))
		}
		return found
	}))
}
