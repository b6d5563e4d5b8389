package pagetext

import (
	"math"
	"strings"
	"unicode"

	"github.com/edgeclaw/edgeclaw/tools/pdf/internal/cos"
)

// Distances, as parts of the font's size.
const (
	// wordGap is wider than kerning, and narrower than the tightest space.
	wordGap = 0.12
	// spaceGap is enough where there is a space character: some writers take its width back, to kern.
	spaceGap = 0.03
	// lineGap keeps subscripts on their line, so that VDD is one word.
	lineGap = 0.55
	// overprint is how near a glyph is drawn again to make it bold.
	overprint = 0.1
)

// lookBack is how many glyphs are remembered, to notice overprinting.
const lookBack = 128

// mark is a glyph on the page. Points and directions are complex numbers.
type mark struct {
	text                string
	start, end, heading complex128
	size                float64
}

// layout finds the words and lines in a run of glyphs, from the gaps between them.
type layout struct {
	text   []byte
	line   []mark
	spaced bool
}

// add takes a glyph, whose width and em are in the space that at maps to the page.
func (l *layout) add(text string, width, em float64, at matrix) {
	if text == " " {
		l.spaced = true
		return
	}
	along, start := complex(at[0], at[1]), complex(at[4], at[5])
	scale := max(math.Hypot(at[0], at[1]), 1e-9)
	next := mark{text, start, start + along*complex(width, 0), along * complex(1/scale, 0), em * math.Hypot(at[2], at[3])}
	separator := byte('\n')
	if len(l.line) > 0 {
		last := l.line[len(l.line)-1]
		turnBack := complex(real(last.heading), -imag(last.heading))
		gap, size := (next.start-last.end)*turnBack, max(last.size, next.size)
		switch {
		case real(next.heading*turnBack) < 0.9 || math.Abs(imag(gap)) > lineGap*size:
		case real(gap) < -overprint*size && l.repeats(next):
			return
		case real(gap) > wordGap*size, real(gap) < -size, l.spaced && real(gap) > spaceGap*size:
			separator = ' '
		default:
			separator = 0
		}
	}
	if separator == '\n' {
		l.line = l.line[:0]
	}
	if separator != 0 && len(l.text) > 0 {
		l.text = append(l.text, separator)
	}
	l.text, l.line, l.spaced = append(l.text, text...), append(l.line[max(len(l.line)-lookBack, 0):], next), false
	if len(l.text) > MaxText {
		cos.Exceed("it has more than %d KiB of text", MaxText>>10)
	}
}

func (l *layout) repeats(next mark) bool {
	for _, old := range l.line {
		if apart := old.start - next.start; old.text == next.text && math.Abs(real(apart))+math.Abs(imag(apart)) < overprint*next.size {
			return true
		}
	}
	return false
}

// plain spells out ligatures, and drops what is not text.
func plain(text string) string {
	var out strings.Builder
	for _, r := range text {
		switch {
		case r >= 'ﬀ' && r <= 'ﬆ':
			out.WriteString([...]string{"ff", "fi", "fl", "ffi", "ffl", "st", "st"}[r-'ﬀ'])
		case r == '\u00ad':
			out.WriteByte('-')
		case unicode.IsSpace(r):
			out.WriteByte(' ')
		case !unicode.IsControl(r) && r != unicode.ReplacementChar && r != '\ufeff':
			out.WriteRune(r)
		}
	}
	return out.String()
}

// Tidy gives any reader's text one form: single spaces, no empty lines, no
// ligatures and no control characters.
func Tidy(text string) string {
	var lines []string
	for line := range strings.Lines(text) {
		if words := strings.Fields(plain(line)); len(words) > 0 {
			lines = append(lines, strings.Join(words, " "))
		}
	}
	return strings.Join(lines, "\n")
}
