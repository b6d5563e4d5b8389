// Package search offers web_search and search_news, on DuckDuckGo, SearXNG or
// Brave, and search_wikipedia and search_arxiv, on those sites' own APIs.
//
// An empty result means that the service said so. A bot challenge, a rate limit
// and an answer that cannot be read are each an error with a code of its own.
package search

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/internal/endpoint"
)

const (
	maxResults = 20
	maxQuery   = 400 // Brave's limit, and the lowest of any service
	maxAnswer  = 2 << 20

	botChallenge  tools.Code = "bot_challenge"
	jsonDisabled  tools.Code = "json_disabled"
	enginesFailed tools.Code = "engines_failed"
)

// Options configure the search tools. The zero value searches DuckDuckGo.
// An address that is set here may be a private one.
type Options struct {
	// Provider is "duckduckgo" (the default), "searxng" or "brave".
	Provider string
	// BaseURL is the provider's address. SearXNG has no default.
	BaseURL string
	// APIKey is for Brave, and is sent to no other provider.
	APIKey string
	// WikipediaURL is a MediaWiki's api.php. The default is the English Wikipedia's.
	WikipediaURL string
	// ArxivURL is the address of arXiv's query API.
	ArxivURL string
	// MaxResults, up to 20, is for calls that give none. The default is 5 for
	// web_search, and 10 for the other tools.
	MaxResults int
	// Timeout limits one search. The default is 15 seconds.
	Timeout time.Duration
	// Proxy chooses a request's proxy. The default is the environment's.
	Proxy func(*http.Request) (*url.URL, error)
	// Disabled switches all the tools off.
	Disabled bool
}

type arguments struct {
	Query      string `json:"query" min:"1" max:"400"`
	MaxResults int    `json:"max_results,omitempty" min:"1" max:"20"`
	TimeLimit  string `json:"timelimit,omitempty" enum:"d,w,m,y" jsonschema:"only the past day, week, month or year"`
}

// undated are the arguments of a search that has no time limit.
type undated struct {
	Query      string `json:"query" min:"1" max:"400"`
	MaxResults int    `json:"max_results,omitempty" min:"1" max:"20"`
}

// A provider searches the web and the news.
type provider interface {
	web(context.Context, arguments) (result, error)
	news(context.Context, arguments) (result, error)
}

// New returns the search tools. It touches nothing until one is called.
func New(options Options) ([]*tools.Tool, error) {
	if options.MaxResults < 0 || options.MaxResults > maxResults {
		return nil, tools.Errorf(tools.InvalidArgs, "max_results must be 1 to %d", maxResults).WithHint("write max_results = 5")
	}
	options.Provider = cmp.Or(names.Fold(options.Provider), "duckduckgo")
	options.Timeout = cmp.Or(options.Timeout, 15*time.Second)
	engine, err := options.provider()
	if err != nil {
		return nil, err
	}
	wiki, err := options.endpoint("Wikipedia", "wikipedia_url", "https://en.wikipedia.org/w/api.php").At(options.WikipediaURL)
	if err != nil {
		return nil, err
	}
	papers, err := options.endpoint("arXiv", "arxiv_url", "https://export.arxiv.org/api/query").At(options.ArxivURL)
	if err != nil {
		return nil, err
	}
	many, limit, net := cmp.Or(options.MaxResults, 10), options.Timeout+time.Second, []tools.Class{tools.Net}
	return []*tools.Tool{
		tools.New(tools.Spec[arguments]{
			Name: "web_search", Description: "Search the web. Gives titles, URLs and snippets.",
			Aliases: []tools.Alias{{Name: "web_search_tool"}, {Name: "rune@web-search"}, {Name: "search", Adapt: defaultCount(many)}},
			Risk:    net, Adapt: adaptTimeLimit, Timeout: limit, Available: options.providerAvailable,
		}, func(ctx context.Context, args arguments) (result, error) {
			return run(ctx, options.Timeout, args, cmp.Or(options.MaxResults, 5), engine.web)
		}),
		tools.New(tools.Spec[arguments]{
			Name: "search_news", Description: "Search news articles.",
			Risk: net, Adapt: adaptTimeLimit, Timeout: limit, Available: options.providerAvailable,
		}, func(ctx context.Context, args arguments) (result, error) {
			return run(ctx, options.Timeout, args, many, engine.news)
		}),
		tools.New(tools.Spec[undated]{
			Name: "search_wikipedia", Description: "Search Wikipedia's articles.",
			Risk: net, Adapt: dropTimeLimit, Timeout: limit, Available: options.available,
		}, func(ctx context.Context, args undated) (result, error) {
			return run(ctx, options.Timeout, arguments{Query: args.Query, MaxResults: args.MaxResults}, many, wikipedia{wiki}.search)
		}),
		tools.New(tools.Spec[undated]{
			Name: "search_arxiv", Description: "Search scientific papers on arXiv.",
			Risk: net, Timeout: limit, Available: options.available,
		}, func(ctx context.Context, args undated) (feed, error) {
			return run(ctx, options.Timeout, arguments{Query: args.Query, MaxResults: args.MaxResults}, many, arxiv{papers}.search)
		}),
	}, nil
}

func (o Options) endpoint(name, key, address string) endpoint.Endpoint {
	return endpoint.Endpoint{Name: name, Setting: key + " under [web_search]", Default: address, MaxAnswer: maxAnswer, Proxy: o.Proxy}
}

func (o Options) provider() (provider, error) {
	switch o.Provider {
	case "duckduckgo":
		pages, err := o.endpoint("DuckDuckGo", "base_url", "https://html.duckduckgo.com").At(o.BaseURL)
		if err != nil {
			return nil, err
		}
		site, err := o.endpoint("DuckDuckGo", "base_url", "https://duckduckgo.com").At(o.BaseURL)
		return duckduckgo{pages, site}, err
	case "searxng":
		if o.BaseURL == "" {
			return nil, tools.Errorf(tools.InvalidArgs, `the provider "searxng" has no address`).WithHint(`add your server's, as in base_url = "http://127.0.0.1:8888"`)
		}
		server, err := o.endpoint("SearXNG", "base_url", "").At(searxngRoot(o.BaseURL))
		return searxng{server}, err
	case "brave":
		api := o.endpoint("Brave", "base_url", "https://api.search.brave.com/res/v1")
		api.KeyHeader, api.Key = "X-Subscription-Token", o.APIKey
		server, err := api.At(o.BaseURL)
		return brave{server}, err
	}
	return nil, tools.Errorf(tools.InvalidArgs, "there is no search provider %s", names.Quote(o.Provider)).
		WithHint("%s", names.Suggest(o.Provider, []string{"duckduckgo", "searxng", "brave"}))
}

func (o Options) available() error {
	if o.Disabled {
		return tools.Errorf(tools.Unavailable, "search is switched off").WithHint("set enabled = true under [web_search]")
	}
	return nil
}

func (o Options) providerAvailable() error {
	if !o.Disabled && o.Provider == "brave" && o.APIKey == "" {
		return tools.Errorf(tools.Unavailable, "there is no key for Brave").
			WithHint("name a variable with api_key_env under [web_search], and set it in the environment that edgeclaw starts in")
	}
	return o.available()
}

func run[R any](ctx context.Context, limit time.Duration, args arguments, count int, search func(context.Context, arguments) (R, error)) (none R, _ error) {
	if args.Query = endpoint.Line(args.Query, maxQuery); args.Query == "" {
		return none, tools.Errorf(tools.InvalidArgs, "the query is blank").WithHint("give the words to search for")
	}
	args.MaxResults = cmp.Or(args.MaxResults, count)
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return search(ctx, args)
}

// spelling finds the key under which a caller gave an argument, or else returns its name.
func spelling(args map[string]any, name string) string {
	for key := range args {
		if names.Fold(key) == names.Fold(name) {
			return key
		}
	}
	return name
}

func defaultCount(count int) tools.Adapter {
	return func(args map[string]any) error {
		if key := spelling(args, "max_results"); args[key] == nil {
			args[key] = json.Number(strconv.Itoa(count))
		}
		return nil
	}
}

// adaptTimeLimit accepts a period written out, and "" for none.
func adaptTimeLimit(args map[string]any) error {
	key := spelling(args, "timelimit")
	if text, ok := args[key].(string); ok {
		switch word := strings.ToLower(strings.TrimSpace(text)); word {
		case "":
			delete(args, key)
		case "day", "week", "month", "year":
			args[key] = word[:1]
		}
	}
	return nil
}

// dropTimeLimit is for Wikipedia, whose articles have no date of publication.
func dropTimeLimit(args map[string]any) error {
	delete(args, spelling(args, "timelimit"))
	return nil
}

// quoteWords puts the words that a service would take as commands in quotes.
func quoteWords(query string, isCommand func(word string) bool) string {
	words := strings.Fields(query)
	for i, word := range words {
		if isCommand(word) {
			words[i] = "'" + word + "'"
		}
	}
	return strings.Join(words, " ")
}

func acceptJSON() http.Header { return http.Header{"Accept": {"application/json"}} }
