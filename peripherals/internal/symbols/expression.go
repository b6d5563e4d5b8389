package symbols

import (
	"strconv"
	"strings"
	"unicode"

	"github.com/edgeclaw/edgeclaw/internal/names"
)

const maxExpression = 256

// expression is a variable, and a way into it.
type expression struct {
	name string
	// at picks among variables of one name by address, or is 0.
	at    uint32
	steps []step
}

// step is a member, or with no name an element.
type step struct {
	member string
	index  uint32
}

func parseExpression(text string) (e expression, err error) {
	const forms = "write a variable's name, or a part of one: pump.rates[2], next->id, *cursor, loop::calls, main.c::count"
	if len(text) > maxExpression {
		return e, fault(forms, "a symbol can have at most %d characters", maxExpression)
	}
	rest := strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	stars := len(rest) - len(strings.TrimLeft(rest, "*"))
	rest = strings.TrimPrefix(rest[stars:], "::")
	var scopes, word string
	if end := strings.LastIndex(rest, "::"); end >= 0 {
		scopes, rest = strings.ReplaceAll(strings.TrimSpace(rest[:end]), "'", "")+"::", rest[end+2:]
	}
	word, rest = cutWord(rest)
	e.name = scopes + word
	ok := isIdentifier(word)
	if after, placed := strings.CutPrefix(rest, "@"); placed && ok {
		word, rest = cutWord(after)
		e.at, ok = parseNumber(word)
	}
	for ok && rest != "" {
		var s step
		s, rest, ok = cutStep(rest)
		e.steps = append(e.steps, s)
	}
	if !ok {
		return expression{}, fault(forms, "%s is no name of a variable or of a part of one", names.Quote(text))
	}
	e.steps = append(e.steps, make([]step, stars)...)
	return e, nil
}

func cutStep(text string) (s step, rest string, ok bool) {
	if inside, indexed := strings.CutPrefix(text, "["); indexed {
		digits, rest := cutWord(inside)
		rest, closed := strings.CutPrefix(rest, "]")
		s.index, ok = parseNumber(digits)
		return s, strings.TrimSpace(rest), ok && closed
	}
	if rest, ok = strings.CutPrefix(text, "."); !ok {
		rest, ok = strings.CutPrefix(text, "->")
	}
	s.member, rest = cutWord(rest)
	return s, rest, ok && isIdentifier(s.member)
}

// cutWord drops the spaces on both sides of the word.
func cutWord(text string) (word, rest string) {
	text = strings.TrimSpace(text)
	rest = strings.TrimLeftFunc(text, func(r rune) bool { return r == '_' || r == '$' || unicode.IsLetter(r) || unicode.IsDigit(r) })
	return text[:len(text)-len(rest)], strings.TrimSpace(rest)
}

func isIdentifier(word string) bool { return word != "" && (word[0] < '0' || word[0] > '9') }

// parseNumber takes 010 for ten.
func parseNumber(word string) (uint32, bool) {
	base := 10
	digits, hexadecimal := strings.CutPrefix(strings.ToLower(word), "0x")
	if hexadecimal {
		base = 16
	}
	value, err := strconv.ParseUint(digits, base, 32)
	return uint32(value), err == nil
}
