package files

import (
	"bytes"
	"iter"
	"strings"
)

// matches yields where in text the wanted text starts, taking CRLF for LF. It looks
// on from step bytes into each match. Only a window of the text is ever copied.
func matches(text, wanted string, step int) iter.Seq[int] {
	return func(yield func(int) bool) {
		buffer := make([]byte, 0, min(len(text), window+4*len(wanted))+1)
		for at, end := 0, 0; end < len(text); {
			if end = min(len(text), at+cap(buffer)-1); strings.HasPrefix(text[end-1:], "\r\n") {
				end++
			}
			plain := appendWithLF(buffer, text[at:end])
			for gap := bytes.Index(plain, asBytes(wanted)); gap >= 0; gap = bytes.Index(plain, asBytes(wanted)) {
				if at = skip(text, at, gap); !yield(at) {
					return
				}
				at, plain = skip(text, at, step), plain[gap+step:]
			}
			at = skip(text, at, len(plain)-len(wanted)+1) // a match may cross the window's edge
		}
	}
}

// skip returns the place that is count bytes after at, where CRLF counts as one.
func skip(text string, at, count int) int {
	for ; count > 0; count, at = count-1, at+1 {
		if strings.HasPrefix(text[at:], "\r\n") {
			at++
		}
	}
	return at
}

func appendWithLF(to []byte, text string) []byte {
	for {
		line, rest, found := strings.Cut(text, "\r\n")
		if to = append(to, line...); !found {
			return to
		}
		to, text = append(to, '\n'), rest
	}
}

func withLF(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }
