package search

import (
	"bytes"
	"encoding/xml"
	"slices"
	"strconv"
	"strings"
)

// maxTags bounds the memory that reading a feed takes.
const maxTags = 100_000

type atomFeed struct {
	Title, Updated string
	Total          int
	Entries        []atomEntry
}

type atomEntry struct {
	ID, Title, Summary, Published, Updated string
	Authors, Links                         []string
}

// readAtom goes by tokens, since [xml.Unmarshal] would add 37 KB to the program.
func readAtom(body []byte) (feed atomFeed, whole bool) {
	const deepest = 4 // feed, entry, author, name
	if bytes.Count(body, []byte("<")) > maxTags {
		return feed, false
	}
	var path []string
	var text []byte
	var entry atomEntry
	for decoder := xml.NewDecoder(bytes.NewReader(body)); ; {
		token, err := decoder.Token()
		if err != nil {
			return feed, false
		}
		switch token := token.(type) {
		case xml.StartElement:
			if path == nil && token.Name != (xml.Name{Space: "http://www.w3.org/2005/Atom", Local: "feed"}) {
				return feed, false
			}
			if path = append(path, token.Name.Local); len(path) < deepest || path[2] == "author" {
				text = text[:0] // but not for markup within a summary
			}
			for _, attribute := range token.Attr {
				if attribute.Name.Local == "href" && slices.Equal(path, []string{"feed", "entry", "link"}) {
					entry.Links = append(entry.Links, attribute.Value)
				}
			}
		case xml.CharData:
			text = append(text, token...)
		case xml.EndElement:
			if len(path) == 1 {
				return feed, true
			}
			if len(path) <= deepest {
				feed.take(&entry, strings.Join(path[1:], "/"), text)
			}
			path = path[:len(path)-1]
		}
	}
}

// take stores the text of an element that has ended.
func (f *atomFeed) take(entry *atomEntry, path string, text []byte) {
	switch path {
	case "title":
		f.Title = string(text)
	case "updated":
		f.Updated = string(text)
	case "totalResults":
		f.Total, _ = strconv.Atoi(string(bytes.TrimSpace(text)))
	case "entry":
		f.Entries, *entry = append(f.Entries, *entry), atomEntry{}
	case "entry/id":
		entry.ID = string(text)
	case "entry/title":
		entry.Title = string(text)
	case "entry/summary":
		entry.Summary = string(text)
	case "entry/published":
		entry.Published = string(text)
	case "entry/updated":
		entry.Updated = string(text)
	case "entry/author/name":
		entry.Authors = append(entry.Authors, string(text))
	}
}
