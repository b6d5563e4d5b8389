package search

import (
	"bytes"
	"net/url"
	"strings"

	"golang.org/x/net/html"
)

const maxFormFields = 30

// page is what one of DuckDuckGo's HTML pages says.
type page struct {
	hits      []hit
	next      url.Values // the form that asks for the next page
	empty     bool       // it says that nothing matches
	challenge bool
}

// pageReader goes by tokens and builds no tree, so that no nesting costs memory.
type pageReader struct {
	page
	unwanted bool // in an ad, or the notice that nothing matches
	open     bool // the last hit may still get its snippet
	form     url.Values

	// The element whose text is being read into a hit.
	into  *string
	tag   string
	depth int
	text  []byte
}

func readPage(markup []byte) page {
	var r pageReader
	for tokens := html.NewTokenizer(bytes.NewReader(markup)); ; {
		switch tokens.Next() {
		case html.ErrorToken:
			r.finishText()
			return r.page
		case html.TextToken:
			if r.into != nil {
				r.text = append(r.text, tokens.Text()...)
			}
		case html.StartTagToken, html.SelfClosingTagToken:
			r.start(tokens.Token())
		case html.EndTagToken:
			if name, _ := tokens.TagName(); r.into != nil && string(name) == r.tag {
				if r.depth--; r.depth == 0 {
					r.finishText()
				}
			}
		}
	}
}

func (r *pageReader) start(tag html.Token) {
	has := func(class string) bool {
		for word := range strings.FieldsSeq(attribute(tag, "class")) {
			if word == class {
				return true
			}
		}
		return false
	}
	noResults := has("no-results") || has("result--no-result")
	r.empty = r.empty || noResults
	switch {
	case attribute(tag, "id") == "challenge-form" || has("anomaly-modal__title"):
		r.challenge = true
	case has("result"):
		r.finishText()
		r.unwanted, r.open = has("result--ad") || noResults, false
	case has("result__a"):
		r.finishText()
		link := unwrap(attribute(tag, "href"))
		if r.open = !r.unwanted && link != "" && len(r.hits) < maxRead; r.open {
			r.hits = append(r.hits, hit{URL: link})
			r.into, r.tag, r.depth = &r.hits[len(r.hits)-1].Title, tag.Data, 1
		}
	case has("result__snippet") && r.open:
		r.finishText()
		r.into, r.tag, r.depth, r.open = &r.hits[len(r.hits)-1].Snippet, tag.Data, 1, false
	case tag.Data == "form":
		r.form = url.Values{}
	case tag.Data == "input" && r.form != nil:
		if name := attribute(tag, "name"); name != "" && len(r.form) < maxFormFields {
			r.form.Set(name, attribute(tag, "value"))
		}
		if r.form.Has("s") { // the offset, which the search box lacks
			r.next = r.form
		}
	case tag.Data == "br" && r.into != nil:
		r.text = append(r.text, ' ')
	case tag.Data == r.tag:
		r.depth++
	}
}

func (r *pageReader) finishText() {
	if r.into != nil {
		*r.into = string(r.text)
	}
	r.into, r.text = nil, r.text[:0]
}

func attribute(tag html.Token, name string) string {
	for _, a := range tag.Attr {
		if a.Key == name {
			return a.Val
		}
	}
	return ""
}

// unwrap is where one of DuckDuckGo's links leads, or "" for an ad's.
func unwrap(link string) string {
	for range 3 { // an ad's link may be wrapped as well
		u, err := url.Parse(strings.TrimSpace(link))
		if err != nil {
			return ""
		}
		host := strings.ToLower(u.Hostname())
		own := host == "" || host == "duckduckgo.com" || strings.HasSuffix(host, ".duckduckgo.com")
		switch {
		case own && u.Path == "/y.js":
			return ""
		case own && strings.TrimSuffix(u.Path, "/") == "/l":
			link = u.Query().Get("uddg")
		case u.Scheme == "" && host != "":
			return "https:" + u.String()
		default:
			return link
		}
	}
	return ""
}
