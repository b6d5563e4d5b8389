package search

import (
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/html"

	"github.com/edgeclaw/edgeclaw/tools/internal/endpoint"
)

func TestAnyTitleAndLinkSurviveThePage(t *testing.T) {
	random, alphabet := rand.New(rand.NewPCG(1, 2)), []rune(`ab<>&"'%+=/?#;é語`)
	word := func() string {
		letters := make([]rune, 1+random.IntN(12))
		for i := range letters {
			letters[i] = alphabet[random.IntN(len(alphabet))]
		}
		return string(letters)
	}
	for range 500 {
		want := hit{Title: word(), Snippet: word(), URL: "https://a.example/?q=" + url.QueryEscape(word())}
		markup := `<a class="result__a" href="/l/?uddg=` + url.QueryEscape(want.URL) + `&amp;rut=1">` + html.EscapeString(want.Title) +
			`</a><div class="result__snippet"><div></div>` + html.EscapeString(want.Snippet) + `</div>after`
		if got := readPage([]byte(markup)).hits; len(got) != 1 || got[0] != want {
			t.Fatalf("%s gave %v", markup, got)
		}
	}
}

func FuzzAnswers(f *testing.F) {
	f.Add(fixture(f, "results.html"))
	f.Add(fixture(f, "feed.xml"))
	f.Fuzz(func(t *testing.T, text string) {
		from := &endpoint.Endpoint{}
		found, _ := rank(from, arguments{MaxResults: 3}, readPage([]byte(text)).hits)
		papers, _ := arxiv{from}.read(endpoint.Answer{Status: 200, Body: []byte(text)}, 3)
		if len(found.Results) > 3 || len(papers.Entries) > 3 {
			t.Fatalf("too many: %v %v", found, papers)
		}
		for _, h := range found.Results {
			if words := h.Title + h.Snippet; !strings.HasPrefix(h.URL, "http") || !utf8.ValidString(words) || strings.ContainsFunc(words+h.URL, unicode.IsControl) {
				t.Fatalf("got %+v", h)
			}
		}
	})
}

func BenchmarkTheLargestPage(b *testing.B) {
	one := fixture(b, "results.html")
	markup := []byte(strings.Repeat(one, maxAnswer/len(one)))
	b.ReportAllocs()
	for b.Loop() {
		readPage(markup)
	}
}
