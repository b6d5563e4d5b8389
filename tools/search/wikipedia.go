package search

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/edgeclaw/edgeclaw/tools/internal/endpoint"
)

type wikipedia struct{ *endpoint.Endpoint }

func (w wikipedia) search(ctx context.Context, args arguments) (result, error) {
	answer, err := w.Ask(ctx, endpoint.Request{Header: acceptJSON(), Query: url.Values{
		"action": {"query"}, "format": {"json"}, "formatversion": {"2"}, "meta": {"siteinfo"},
		"list": {"search"}, "srsearch": {args.Query}, "srwhat": {"text"}, "srlimit": {strconv.Itoa(args.MaxResults)}, "srprop": {"snippet|timestamp"},
	}})
	if err != nil {
		return result{}, err
	}
	type article struct{ Title, Snippet, Timestamp string }
	var body struct {
		Query struct {
			General struct{ Server, ArticlePath string }
			Search  *list[article]
		}
		Error struct{ Code, Info string }
	}
	err = json.Unmarshal(answer.Body, &body)
	if body.Error.Code == "ratelimited" { // MediaWiki's errors come with 200
		answer.Status = http.StatusTooManyRequests
	}
	if answer.Status != http.StatusOK || body.Error.Code != "" {
		return result{}, w.Refusal(answer, body.Error.Info)
	}
	// The wiki says where its articles are, which is not where a proxy is.
	site := body.Query.General
	if err != nil || body.Query.Search == nil || !strings.Contains(site.ArticlePath, "$1") || len(site.Server+site.ArticlePath) > maxLink {
		return result{}, w.Strange()
	}
	if strings.HasPrefix(site.Server, "//") {
		site.Server = "https:" + site.Server
	}
	return rank(w.Endpoint, args, body.Query.Search.hits(func(a article) hit {
		if a.Title == "" {
			return hit{}
		}
		name := strings.ReplaceAll(url.QueryEscape(strings.ReplaceAll(a.Title, " ", "_")), "%2F", "/")
		return hit{Title: a.Title, URL: site.Server + strings.Replace(site.ArticlePath, "$1", name, 1), Snippet: textOf(a.Snippet), Date: dateOf(a.Timestamp)}
	}))
}
