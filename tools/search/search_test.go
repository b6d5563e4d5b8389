package search

import (
	"fmt"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/internal/endpoint"
)

const (
	soil      = `{"query": "soil"}`
	challenge = `<form id="challenge-form" action="/anomaly.js"></form>`
	frontPage = `<script>DDG.deep.initialize('/d.js?q=soil&vqd=4-987&p=1')</script>`
	siteInfo  = `"general": {"server": "//xx.wiki.example", "articlepath": "/wiki/$1"}`
	atom      = `<feed xmlns="http://www.w3.org/2005/Atom">`
)

func TestDuckDuckGoLeavesAdsOutAndUnwrapsLinks(t *testing.T) {
	page := fixture(t, "results.html")
	for _, page := range []string{page, "\ufeff" + strings.ReplaceAll(page, "\n", "\r\n"), strings.NewReplacer("<a ", "<A ", "</a>", "</A>", " class=", " CLASS=").Replace(page)} {
		r := newRig(t, Options{APIKey: key}, ok(strings.Replace(page, `About CLASS=`, `About class=`, 1)))
		r.gives("web_search", `{"query": " soil\n&b=1 !g ", "max_results": 3, "timelimit": "Week"}`, `{"query":"soil &b=1 !g","provider":"duckduckgo","results":[`+
			`{"rank":1,"title":"Soil & sensors","url":"https://a.example/c++?x=1&y=a%20b","snippet":"Use <Wire.h> at 20 °C."},`+
			`{"rank":2,"title":"No snippet","url":"https://b.example/","snippet":""},`+
			`{"rank":3,"title":"Bots and challenge-form","url":"https://c.example/l/?uddg=kept","snippet":"About class=\"no-results\" and anomaly-modal__title."}]}`)
		r.sent("POST /html/ b=&df=w&kl=wt-wt&q=soil+%26b%3D1+%27%21g%27")
	}
}

func TestDuckDuckGoTurnsOnePage(t *testing.T) {
	first := fixture(t, "results.html")
	r := newRig(t, Options{}, ok(first), ok(strings.ReplaceAll(first, "b.example", "d.example")))
	if found := r.finds("web_search", soil).Results; len(found) != 4 || found[3].URL != "https://d.example/" || found[3].Rank != 4 {
		t.Errorf("got %v", found)
	}
	r.sent("POST /html/ b=&kl=wt-wt&q=soil", "POST /html/ q=soil+sensor&s=10&vqd=4-123")
	if found := newRig(t, Options{}, ok(first), canned{202, challenge}).finds("web_search", soil); len(found.Results) != 3 || !strings.Contains(found.Note, "bot") {
		t.Errorf("got %v", found)
	}
}

func TestRequestsAndResults(t *testing.T) {
	const args = `{"query": "soil", "timelimit": "m"}`
	for _, c := range []struct {
		provider, tool string
		answers        []canned
		sent           []string
		want           string
	}{
		{
			"duckduckgo", "search_news",
			[]canned{ok(frontPage), ok(`{"results": [{"date": 1896066000, "title": "A &amp; B", "excerpt": "<b>Soil</b> dries", "url": "https://n.example/1", "source": "Gazette"}]}`)},
			[]string{"GET /?q=soil", "GET /news.js?df=m&l=wt-wt&noamp=1&o=json&p=-1&q=soil&vqd=4-987"},
			`"title":"A & B","url":"https://n.example/1","snippet":"Soil dries","date":"2030-01-31T05:00:00Z","source":"Gazette"`,
		},
		{
			"searxng", "search_news",
			[]canned{ok(`{"results": [{"url": "javascript:x()"}, {"title": "T\u001b", "url": "https://n.example/1", "content": "a <b> c", "publishedDate": "2030-01-31T06:00:00.5+01:00"}]}`)},
			[]string{"GET /search?categories=news&format=json&q=soil&time_range=month"},
			`"title":"T","url":"https://n.example/1","snippet":"a <b> c","date":"2030-01-31T05:00:00Z"`,
		},
		{
			"brave", "web_search",
			[]canned{ok(`{"type": "search", "web": {"results": [{"title": "T", "url": "https://a.example/", "description": "<strong>Soil</strong>&#x27;s <Wire.h>"}]}}`)},
			[]string{"GET /res/v1/web/search?count=5&freshness=pm&q=soil&result_filter=web&text_decorations=false " + key},
			`"title":"T","url":"https://a.example/","snippet":"Soil's <Wire.h>"`,
		},
		{
			"brave", "search_news",
			[]canned{ok(`{"type": "news", "results": [{"title": "T", "url": "https://n.example/1", "page_age": "2030-01-31T05:00:00", "meta_url": {"hostname": "n.example"}}]}`)},
			[]string{"GET /res/v1/news/search?count=10&freshness=pm&q=soil " + key},
			`"title":"T","url":"https://n.example/1","snippet":"","date":"2030-01-31T05:00:00Z","source":"n.example"`,
		},
		{
			"wikipedia", "search_wikipedia",
			[]canned{ok(`{"query": {` + siteInfo + `, "search": [{"title": "AC/DC & C++?", "snippet": "<span class=\"searchmatch\">Soil</span> &lt;x"}]}}`)},
			[]string{"GET /w/api.php?action=query&format=json&formatversion=2&list=search&meta=siteinfo&srlimit=10&srprop=snippet%7Ctimestamp&srsearch=soil&srwhat=text"},
			`"title":"AC/DC & C++?","url":"https://xx.wiki.example/wiki/AC/DC_%26_C%2B%2B%3F","snippet":"Soil <x"`,
		},
	} {
		r := newRig(t, Options{Provider: strings.Replace(c.provider, "wikipedia", "brave", 1), APIKey: key}, c.answers...)
		r.gives(c.tool, args, `{"query":"soil","provider":"`+c.provider+`","results":[{"rank":1,`+c.want+`}]}`)
		r.sent(c.sent...)
	}
}

func TestArxiv(t *testing.T) {
	r := newRig(t, Options{}, ok(fixture(t, "feed.xml")))
	r.gives("search_arxiv", soil, `{"feed_title":"arXiv Query: search_query=all:soil","updated":"2030-01-31T05:00:00Z","entries":[`+
		`{"title":"Soil moisture from a shed","summary":"We show that $x < y$.","published":"2030-01-02T03:04:05Z","updated":"2030-01-09T03:04:05Z",`+
		`"authors":["Zoë One","B. Two"],"links":["http://arxiv.example/abs/3001.00001v2","http://arxiv.example/pdf/3001.00001v2"]}]}`)
	r.sent("GET /api/query?max_results=10&search_query=all%3Asoil&sortBy=relevance&sortOrder=descending&start=0")
	for query, want := range map[string]string{
		`"soil moisture" (low-cost) 3.5?`: `all:"soil moisture" AND all:low-cost AND all:3.5`,
		`OR TinyML: a OR "b AND`:          `all:TinyML AND all:a OR all:b`,
		`au:Knuth AND cat:cs.DS`:          `au:Knuth AND cat:cs.DS`,
	} {
		if got := arxivQuery(query); got != want {
			t.Errorf("%s became %s", query, got)
		}
	}
}

func TestEachFailureIsToldApartFromNoResults(t *testing.T) {
	const nothing, strange, limited = tools.Code(""), endpoint.Unexpected, endpoint.RateLimited
	for _, c := range []struct {
		provider, tool string
		answer         canned
		code           tools.Code
		words          string
	}{
		{"", "web_search", ok(`<div class="result result--no-result"><a class="result__a" href="https://x.example">EOF</a></div>`), nothing, ""},
		{"", "web_search", ok(`<span class="no-results">No results.</span>`), nothing, ""},
		{"", "web_search", ok(challenge), botChallenge, "searxng"},
		{"", "web_search", canned{202, challenge}, botChallenge, "bot"},
		{"", "web_search", canned{202, ""}, limited, "202"},
		{"", "web_search", canned{429, ""}, limited, "later"},
		{"", "web_search", canned{503, ""}, "unreachable", "503"},
		{"", "web_search", ok(strings.ReplaceAll(fixture(t, "results.html"), "result__a", "hit")), strange, "update edgeclaw"},
		{"", "web_search", ok(`<a class="result__a" href="/go?to=x">x</a>`), strange, ""},
		{"", "web_search", ok(""), strange, ""},
		{"", "web_search", ok(strings.Repeat("<div>", maxAnswer/5)), strange, ""},
		{"", "web_search", ok(strings.Repeat(" ", maxAnswer+1)), tools.TooLarge, "2 MiB"},
		{"", "search_news", ok(challenge), botChallenge, ""},
		{"", "search_news", ok("no token"), strange, ""},
		{"", "search_news", ok(frontPage), strange, ""},
		{"", "search_news", ok(`{"results": [], "next": "vqd=4-1"}`), nothing, ""},
		{"searxng", "web_search", ok(`{"results": [], "unresponsive_engines": []}`), nothing, ""},
		{"searxng", "web_search", ok(`{"results": [], "unresponsive_engines": [["bing", "CAPTCHA"]]}`), enginesFailed, "bing (CAPTCHA)"},
		{"searxng", "web_search", canned{403, "<h1>Forbidden</h1>"}, jsonDisabled, "search.formats"},
		{"searxng", "web_search", canned{429, "Too Many Requests"}, limited, "pass_ip"},
		{"searxng", "web_search", ok(`<script id="anubis_challenge">`), botChallenge, ""},
		{"searxng", "web_search", canned{400, `{"error": "No query"}`}, tools.Failed, "No query"},
		{"searxng", "web_search", ok(`{"results": [{"link": "https://x.example"}]}`), strange, ""},
		{"searxng", "web_search", ok(`{}`), strange, ""},
		{"brave", "web_search", ok(`{"type": "search"}`), nothing, ""},
		{"brave", "web_search", ok(`{"type": "search", "web": {}}`), strange, ""},
		{"brave", "search_news", ok(`{"type": "news"}`), strange, ""},
		{"brave", "web_search", canned{422, `{"error": {"code": "SUBSCRIPTION_TOKEN_INVALID", "detail": "not ` + key + `"}}`}, endpoint.BadKey, "not ***"},
		{"brave", "web_search", canned{429, `{"error": {"code": "QUOTA_LIMITED"}}`}, limited, "QUOTA"},
		{"", "search_wikipedia", ok(`{"query": {` + siteInfo + `, "search": []}}`), nothing, ""},
		{"", "search_wikipedia", ok(`{"error": {"code": "ratelimited"}}`), limited, ""},
		{"", "search_wikipedia", ok(`{"error": {"code": "x", "info": "Search is busy"}}`), tools.Failed, "Search is busy"},
		{"", "search_wikipedia", ok(`<html>`), strange, "wikipedia_url"},
		{"", "search_arxiv", ok(atom + `</feed>`), nothing, ""},
		{"", "search_arxiv", ok(atom + `<totalResults>7</totalResults></feed>`), strange, "7 papers"},
		{"", "search_arxiv", canned{400, atom + `<entry><id>http://arxiv.org/api/errors#x</id><summary>bad field</summary></entry></feed>`}, tools.Failed, "bad field"},
		{"", "search_arxiv", ok(atom + strings.Repeat("<entry/>", maxTags) + `</feed>`), strange, ""},
		{"", "search_arxiv", ok(`<html></html>`), strange, "arxiv_url"},
	} {
		t.Run(fmt.Sprint(c.provider, " ", c.tool, " ", c.code), func(t *testing.T) {
			r := newRig(t, Options{Provider: c.provider, APIKey: key}, c.answer)
			if c.code != nothing {
				r.fails(c.tool, soil, c.code, c.words)
			} else if got := string(r.call(c.tool, soil).Result); !strings.Contains(got, `:[],"note":"nothing matches`) {
				t.Errorf("got %s", got)
			}
		})
	}
}

func TestNamesAndCounts(t *testing.T) {
	var page strings.Builder
	for i := range 100 {
		fmt.Fprintf(&page, `<a class="result__a" href="https://a.example/%d">x</a>`, i)
	}
	usual, set := newRig(t, Options{}, ok(page.String())), newRig(t, Options{MaxResults: 7}, ok(page.String()))
	for name, want := range map[string]int{"web_search": 5, "web_search_tool": 5, "rune@web-search": 5, "rune__web-search": 5, "search": 10} {
		got := [...]int{len(usual.finds(name, soil).Results), len(set.finds(name, soil).Results), len(set.finds(name, `{"query": "x", "maxResults": "20", "timelimit": ""}`).Results)}
		if got != [...]int{want, 7, 20} {
			t.Errorf("%s gave %v", name, got)
		}
	}
}

func TestRefusalsSendNothing(t *testing.T) {
	r := newRig(t, Options{Provider: "Brave", APIKey: key}, ok(""))
	r.fails("web_search", `{"query": " \u0000\n"}`, tools.InvalidArgs, "blank")
	r.fails("web_search", `{"query": "`+strings.Repeat("x", 401)+`"}`, tools.InvalidArgs, "400")
	r.fails("web_search", `{"query": "`+strings.Repeat("x ", 51)+`"}`, tools.InvalidArgs, "51 words")
	r.fails("web_search", `{"query": "x", "timelimit": "h"}`, tools.InvalidArgs, "timelimit")
	r.fails("search_arxiv", `{"query": "?!"}`, tools.InvalidArgs, "no words")
	r.sent()
	newRig(t, Options{Provider: "brave"}, ok("")).fails("search_news", soil, tools.Unavailable, "api_key_env")
	off := newRig(t, Options{Disabled: true}, ok(""))
	for _, tool := range off.registry.List() {
		off.fails(tool.Name, soil, tools.Unavailable, "enabled = true")
	}
	off.sent()
}

func TestBadOptionsNameTheirKey(t *testing.T) {
	for want, options := range map[string]Options{
		"provider": {Provider: "gogle"}, "no address": {Provider: "searxng"}, "base_url": {BaseURL: "localhost:8888"}, "max_results": {MaxResults: 21},
		"wikipedia_url": {WikipediaURL: "http://w/?a=b"}, "arxiv_url": {ArxivURL: "ftp://a"}, "line break": {Provider: "brave", APIKey: "a\nb"},
	} {
		if _, err := New(options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: %v", options, err)
		}
	}
}
