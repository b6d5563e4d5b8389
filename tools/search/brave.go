package search

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"golang.org/x/net/html"

	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/internal/endpoint"
)

const maxBraveWords = 50

type brave struct{ *endpoint.Endpoint }

type braveEntry struct {
	Title, URL, Description string
	PageAge                 string                    `json:"page_age"`
	MetaURL                 struct{ Hostname string } `json:"meta_url"`
}

type braveAnswer struct {
	Type    string
	Web     *struct{ Results *list[braveEntry] } // left out when nothing matches
	Results *list[braveEntry]                    // of news
	Error   struct{ Code, Detail string }
}

func (b brave) web(ctx context.Context, args arguments) (result, error) {
	body, err := b.ask(ctx, "web/search", args, url.Values{"result_filter": {"web"}, "text_decorations": {"false"}})
	switch {
	case err != nil:
		return result{}, err
	case body.Type != "search" || body.Web != nil && body.Web.Results == nil:
		return result{}, b.Strange()
	case body.Web == nil:
		return rank(b.Endpoint, args, nil)
	}
	return rank(b.Endpoint, args, body.Web.Results.hits(braveEntry.hit))
}

func (b brave) news(ctx context.Context, args arguments) (result, error) {
	body, err := b.ask(ctx, "news/search", args, url.Values{})
	if err != nil {
		return result{}, err
	}
	if body.Type != "news" || body.Results == nil {
		return result{}, b.Strange()
	}
	return rank(b.Endpoint, args, body.Results.hits(func(e braveEntry) hit {
		found := e.hit()
		found.Source = e.MetaURL.Hostname
		return found
	}))
}

// hit keeps what looks like a tag, such as <Wire.h>, unless it is Brave's highlighting.
func (e braveEntry) hit() hit {
	snippet := strings.ReplaceAll(strings.ReplaceAll(e.Description, "<strong>", ""), "</strong>", "")
	return hit{Title: html.UnescapeString(e.Title), URL: e.URL, Snippet: html.UnescapeString(snippet), Date: dateOf(e.PageAge)}
}

func (b brave) ask(ctx context.Context, path string, args arguments, values url.Values) (body braveAnswer, _ error) {
	if words := len(strings.Fields(args.Query)); words > maxBraveWords {
		return body, tools.Errorf(tools.InvalidArgs, "the query has %d words, and Brave's limit is %d", words, maxBraveWords).WithHint("keep the words that matter")
	}
	values.Set("q", args.Query)
	values.Set("count", strconv.Itoa(args.MaxResults))
	if args.TimeLimit != "" {
		values.Set("freshness", "p"+args.TimeLimit)
	}
	answer, err := b.Ask(ctx, endpoint.Request{Path: path, Query: values, Header: acceptJSON()})
	if err != nil {
		return body, err
	}
	err = json.Unmarshal(answer.Body, &body)
	if body.Error.Code == "SUBSCRIPTION_TOKEN_INVALID" { // it comes with 422
		answer.Status = http.StatusUnauthorized
	}
	if answer.Status != http.StatusOK {
		return body, b.Refusal(answer, cmp.Or(body.Error.Detail, body.Error.Code))
	}
	if err != nil {
		return body, b.Strange()
	}
	return body, nil
}
