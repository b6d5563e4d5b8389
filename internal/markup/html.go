// Package markup decides whether a page or a drawing is passive: safe to open in
// a browser, whoever wrote it. It refuses and never rewrites. Its errors are
// phrases that name the line and what was found there.
package markup

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html"

	"github.com/edgeclaw/edgeclaw/internal/names"
)

const maxSize = 4 << 20

// CheckHTML returns an error if text, read as UTF-8, could run a script, embed
// another document or send the reader elsewhere unasked. It may still name
// pictures and styles on other hosts.
//
// Whether "<x" opens a tag depends on the tree around it (svg, math, noscript,
// style, comments), and there parsers disagree. How a tag is read once it has
// opened does not. So every "<x" is judged as a tag, wherever it stands.
func CheckHTML(text string) error {
	if err := checkCharacters(text); err != nil {
		return err
	}
	// Tags that overlap are read more than once, which must not take quadratic time.
	budget := 8 * len(text)
	var tokens *html.Tokenizer
	for at, reached := nextTag(text, 0), 0; at < len(text); at = nextTag(text, at+1) {
		for tokens != nil && reached < at && tokens.Next() != html.ErrorToken {
			reached += len(tokens.Raw())
			budget -= len(tokens.Raw())
		}
		if tokens == nil || reached != at {
			tokens, reached = html.NewTokenizer(strings.NewReader(text[at:])), at
		}
		if tokens.Next() == html.ErrorToken {
			return fault(text, at, "a tag that is never closed")
		}
		tokens.NextIsNotRawText()
		reached += len(tokens.Raw())
		if budget -= len(tokens.Raw()); budget < 0 {
			return fault(text, at, "too many tags inside other tags")
		}
		if found := activeTag(tokens.Token()); found != "" {
			return fault(text, at, found)
		}
	}
	return nil
}

// nextTag finds the next "<" that a letter follows, or else the end.
func nextTag(text string, from int) int {
	for at := from; at+1 < len(text); at++ {
		if letter := text[at+1] | 0x20; text[at] == '<' && 'a' <= letter && letter <= 'z' {
			return at
		}
	}
	return len(text)
}

// checkCharacters refuses what could make a browser guess another encoding, in
// which the same bytes are other tags.
func checkCharacters(text string) error {
	if len(text) > maxSize {
		return fmt.Errorf("it has %d bytes, and the limit is %d", len(text), maxSize)
	}
	for at, r := range text {
		switch {
		case r == 0 || r == 0x1b:
			return fault(text, at, fmt.Sprintf("the control character %U", r))
		case r == utf8.RuneError && !strings.HasPrefix(text[at:], "\uFFFD"):
			return fault(text, at, "bytes that are not UTF-8")
		}
	}
	return nil
}

func fault(text string, at int, found string) error {
	return fmt.Errorf("line %d has %s", 1+strings.Count(text[:at], "\n"), found)
}

// activeTag says what is active about a tag whose names are in lower case, or "".
func activeTag(tag html.Token) string {
	element := withoutPrefix(tag.Data)
	switch element {
	case "script", "handler", "listener", "iframe", "frame", "frameset", "fencedframe", "portal", "object", "embed", "applet", "base", "link":
		return "the element <" + element + ">"
	}
	for _, attribute := range tag.Attr {
		if found := activeAttribute(element, withoutPrefix(attribute.Key), squeeze(attribute.Val)); found != "" {
			return found
		}
	}
	return ""
}

func activeAttribute(element, name, value string) string {
	switch {
	case strings.HasPrefix(name, "on"):
		return "the event handler " + names.Quote(name)
	case name == "srcdoc", name == "base":
		return "the attribute " + names.Quote(name)
	case name == "attributename" && (withoutPrefix(value) == "href" || strings.HasPrefix(value, "on")):
		return "an animation of " + names.Quote(value)
	case name == "http-equiv" && value != "content-type" && value != "x-ua-compatible" && value != "content-language":
		return "http-equiv=" + names.Quote(value)
	case isProse(name):
		return ""
	}
	for _, scheme := range []string{"javascript:", "vbscript:"} {
		if strings.HasPrefix(value, scheme) || name == "style" && strings.Contains(value, scheme) {
			return "a " + scheme + " URL"
		}
	}
	// A browser runs no script in an SVG that it shows as a picture.
	picture := (element == "img" || element == "source") && strings.HasPrefix(value, "data:image/svg+xml")
	if strings.HasPrefix(value, "data:") && !isMedia(value) && !picture {
		return "a data: URL that is not a picture, sound, film or font"
	}
	return ""
}

// isProse is true of attributes that no browser takes for a URL.
func isProse(name string) bool {
	switch name {
	case "title", "alt", "placeholder", "label", "value", "content":
		return true
	}
	return strings.HasPrefix(name, "aria-") || strings.HasPrefix(name, "data-")
}

// isMedia is true of a data: URL that cannot be opened as a document.
func isMedia(url string) bool {
	url, isData := strings.CutPrefix(url, "data:")
	kind, _, _ := strings.Cut(url, ",")
	kind, _, _ = strings.Cut(kind, ";")
	family, _, _ := strings.Cut(kind, "/")
	return isData && !strings.Contains(kind, "xml") && (family == "image" || family == "audio" || family == "video" || family == "font")
}

func withoutPrefix(name string) string { return name[strings.LastIndexByte(name, ':')+1:] }

// squeeze drops the case, blanks and control characters that URLs ignore.
func squeeze(value string) string {
	return strings.Map(func(r rune) rune {
		if r <= ' ' {
			return -1
		}
		return r
	}, strings.ToLower(value))
}
