// Package nearest finds the lines of a file that some other lines were probably
// meant to be, and says how they differ.
package nearest

import (
	"fmt"
	"iter"
	"strings"
	"unicode/utf8"

	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// MaxLines is the most lines of a file that callers should pass.
	MaxLines = 500_000
	// maxSample is how many bytes of the wanted lines decide where they belong.
	maxSample = 4 << 10
	maxVoters = 4
	maxShown  = 12
	width     = 160
)

// Match is the likeliest place.
type Match struct {
	Path string `json:"path"`
	Line int    `json:"line"`
	Text string `json:"text"`
}

// Explain adds the nearest match to an error that says the wanted lines are not
// in a file. Of equal places it takes the one closest to the index near. same
// compares a file's line, without its end, to the wanted line of that index.
func Explain(err *tools.Error, path string, lines, wanted []string, near int, same func(line string, index int) bool) *tools.Error {
	at, found := locate(lines, wanted, near)
	if !found {
		return tools.Errorf(err.Code, "%s, and nothing in it is similar", err.Message).WithHint("%s", err.Hint)
	}
	message := fmt.Sprintf("%s; the nearest match is at line %d", err.Message, at+1)
	from := at
	for i, want := range wanted {
		if at+i == len(lines) {
			message += fmt.Sprintf(", but the file ends before %q", Around(want, 0))
			break
		}
		if have := strings.TrimRight(lines[at+i], "\r\n"); !same(have, i) {
			differs := 0
			for differs < min(len(have), len(want)) && have[differs] == want[differs] {
				differs++
			}
			message += fmt.Sprintf(": line %d is %q, not %q", at+i+1, Around(have, differs), Around(want, differs))
			from = max(at, at+i-maxShown/2)
			break
		}
	}
	var text strings.Builder
	for _, line := range lines[from:min(len(lines), at+len(wanted), from+maxShown)] {
		text.WriteString(Around(strings.TrimRight(line, "\r\n"), 0) + "\n")
	}
	return tools.Errorf(err.Code, "%s", message).WithHint("%s", err.Hint).WithDetails(Match{path, from + 1, text.String()})
}

// Around cuts a long line to the part around a byte of it.
func Around(line string, at int) string {
	if len(line) <= 2*width {
		return line
	}
	if at <= width {
		return plaintext.Shorten(line, 2*width)
	}
	at -= width / 2
	for limit := at - utf8.UTFMax; at > limit && !utf8.RuneStart(line[at]); {
		at--
	}
	return "…" + plaintext.Shorten(line[at:], 2*width)
}

// locate lets each three letters that a line shares with a wanted line vote for
// the place that would align the two, which takes one pass over the file.
func locate(lines, wanted []string, near int) (best int, found bool) {
	type gram struct {
		voters []int // indexes of the wanted lines that have it
		seenIn int   // the last line to vote with it, from 1
	}
	grams, sampled, possible := map[uint32]*gram{}, 0, 0
	for i := 0; i < len(wanted) && sampled < maxSample; i++ {
		line := wanted[i][:min(len(wanted[i]), maxSample)]
		sampled += len(line) + 1
		for key := range trigrams(line) {
			if grams[key] == nil {
				grams[key] = &gram{}
			}
			if g := grams[key]; len(g.voters) == 0 || len(g.voters) < maxVoters && g.voters[len(g.voters)-1] != i {
				g.voters = append(g.voters, i)
				possible++
			}
		}
	}
	votes := make([]int32, len(lines))
	for n, line := range lines {
		for key := range trigrams(line) {
			if g := grams[key]; g != nil && g.seenIn != n+1 {
				g.seenIn = n + 1
				for _, i := range g.voters {
					if i <= n {
						votes[n-i]++
					}
				}
			}
		}
	}
	for n, count := range votes {
		if count > votes[best] || count == votes[best] && near-best > n-near {
			best = n
		}
	}
	return best, len(lines) > 0 && votes[best] > 0 && int(votes[best]) >= possible/4
}

// trigrams ignores white space and the case of ASCII letters.
func trigrams(line string) iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		var key uint32
		for i := range len(line) {
			if line[i] > ' ' {
				if key = key<<8&0xffffff | uint32(line[i]|0x20); !yield(key) {
					return
				}
			}
		}
	}
}
