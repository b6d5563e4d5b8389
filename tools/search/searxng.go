package search

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"

	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/internal/endpoint"
)

type searxng struct{ *endpoint.Endpoint }

// searxngRoot accepts the address of the search page for the server's.
func searxngRoot(address string) string {
	if root, cut := strings.CutSuffix(strings.TrimRight(address, "/ "), "/search"); cut && !strings.HasSuffix(root, "/") {
		return root
	}
	return address
}

func (s searxng) web(ctx context.Context, args arguments) (result, error) {
	return s.search(ctx, args, "general")
}

func (s searxng) news(ctx context.Context, args arguments) (result, error) {
	return s.search(ctx, args, "news")
}

func (s searxng) search(ctx context.Context, args arguments, category string) (result, error) {
	// These marks choose an engine or another site, a language and a time-out.
	query := quoteWords(args.Query, func(word string) bool { return strings.ContainsAny(word[:1], "!?:<") })
	values := url.Values{"q": {query}, "format": {"json"}, "categories": {category}}
	if args.TimeLimit != "" {
		values.Set("time_range", map[string]string{"d": "day", "w": "week", "m": "month", "y": "year"}[args.TimeLimit])
	}
	answer, err := s.Ask(ctx, endpoint.Request{Path: "search", Query: values, Header: acceptJSON()})
	if err != nil {
		return result{}, err
	}
	type entry struct{ Title, URL, Content, PublishedDate string }
	var body struct {
		Results      *list[entry]
		Unresponsive list[[2]string] `json:"unresponsive_engines"`
		Error        string
	}
	if err := json.Unmarshal(answer.Body, &body); err != nil || body.Results == nil || answer.Status != http.StatusOK {
		return result{}, s.failure(answer, body.Error)
	}
	ranked, err := rank(s.Endpoint, args, body.Results.hits(func(e entry) hit {
		return hit{Title: e.Title, URL: e.URL, Snippet: e.Content, Date: dateOf(e.PublishedDate)}
	}))
	var failed []string
	for _, engine := range body.Unresponsive {
		if engine != nil {
			failed = append(failed, engine[0]+" ("+engine[1]+")")
		}
	}
	if err != nil || len(failed) == 0 {
		return ranked, err
	}
	ranked.Note = "these engines failed: " + s.Quote(strings.Join(failed, ", "))
	if len(ranked.Results) == 0 {
		return result{}, tools.Errorf(enginesFailed, "SearXNG has no results, and %s", ranked.Note).WithHint("try again later, or enable other engines in its settings.yml")
	}
	return ranked, nil
}

func (s searxng) failure(answer endpoint.Answer, said string) error {
	switch {
	case isChallenge(answer):
		return tools.Errorf(botChallenge, "the SearXNG server wants proof that this host is a browser").WithHint("use a server of your own")
	case answer.Status == http.StatusForbidden:
		return tools.Errorf(jsonDisabled, "SearXNG answered HTTP 403, as it does while JSON is switched off").
			WithHint("add json to search.formats in its settings.yml, and restart it")
	case answer.Status == http.StatusTooManyRequests:
		refusal := s.Refusal(answer, said)
		return refusal.WithHint("%s, or add this host to pass_ip in its limiter.toml", refusal.Hint)
	case answer.Status == http.StatusUnauthorized:
		return s.Refusal(answer, said).WithHint("put the login in base_url, as in https://user:password@host")
	case answer.Status != http.StatusOK || said != "":
		return s.Refusal(answer, said)
	}
	return s.Strange()
}

// isChallenge knows Cloudflare and Anubis, which stand before many public servers.
func isChallenge(answer endpoint.Answer) bool {
	return answer.Header.Get("Cf-Mitigated") == "challenge" || bytes.Contains(answer.Body, []byte(`id="anubis_challenge"`))
}
