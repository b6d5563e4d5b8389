package readable

import (
	"errors"
	"strings"

	"golang.org/x/net/html"
)

// maxGaps bounds a tag's attributes, for each of which html.Tokenizer keeps a hundred bytes.
const maxGaps = 100_000

// tokenizer is an html.Tokenizer that gives up within a tag that has too many parts.
type tokenizer struct {
	*html.Tokenizer
	source string
	// start is where the token in hand begins, and fed how much has been passed on.
	start, fed int
	gaps       int
}

func newTokenizer(source string) *tokenizer {
	z := &tokenizer{source: source}
	z.Tokenizer = html.NewTokenizer(z)
	return z
}

func (z *tokenizer) Next() html.TokenType {
	z.start, z.gaps = z.start+len(z.Raw()), 0
	return z.Tokenizer.Next()
}

// text is that of the token in hand. It shares the source's memory, unless it had escapes.
func (z *tokenizer) text() string {
	text := z.Text()
	if source := z.source[z.start:]; len(text) <= len(source) && source[:len(text)] == string(text) {
		return source[:len(text)]
	}
	return string(text)
}

// Read feeds the html.Tokenizer in small pieces, so that what is counted is near what it has read.
func (z *tokenizer) Read(into []byte) (int, error) {
	if z.gaps > maxGaps {
		return 0, errors.New("a tag has too many attributes")
	}
	n, err := strings.NewReader(z.source[z.fed:]).Read(into[:min(len(into), 16<<10)])
	z.fed += n
	if token := z.source[z.start:]; len(token) > 1 && token[0] == '<' && token[1] != '!' {
		for _, b := range into[:n] {
			if b <= ' ' || b == '/' || b == '"' || b == '\'' {
				z.gaps++
			}
		}
	}
	return n, err
}
