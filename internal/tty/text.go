package tty

import (
	"os"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/term"
)

// Printable keeps a board's or a model's text from steering the terminal, or
// from reordering what a person is asked to approve.
func Printable(text string) string {
	var shown strings.Builder
	for _, r := range text {
		if r == '\n' || r == '\t' || !unicode.IsControl(r) && !unicode.Is(unicode.Bidi_Control, r) {
			shown.WriteRune(r)
		} else {
			shown.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return shown.String()
}

// Size guesses for a serial console, which reports none.
func Size() (width, height int) {
	width, height, err := term.GetSize(int(os.Stderr.Fd()))
	if err != nil || width < 2 {
		return 80, 24
	}
	return width, height
}

// Clip cuts a line to so many columns.
func Clip(line string, width int) string {
	used := 0
	for i, r := range line {
		if used += columns(r); used > width {
			return line[:i]
		}
	}
	return line
}

// columns is how wide a terminal draws a printable character.
func columns(r rune) int {
	switch {
	case unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf):
		return 0
	case r >= 0xff61 && r <= 0xffdc: // half-width forms
		return 1
	case unicode.In(r, unicode.Han, unicode.Hangul), r >= 0x3000 && r <= 0x33ff, r >= 0xff01 && r <= 0xff60, r >= 0x1f300 && r <= 0x1faff:
		return 2
	}
	return 1
}

// IsYes takes anything but y and yes for a no.
func IsYes(answer string) bool {
	answer = strings.TrimSpace(answer)
	return strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes")
}
