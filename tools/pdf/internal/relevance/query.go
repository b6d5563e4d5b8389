// Package relevance rates how well a datasheet's page answers a query. It knows
// how vendors write a family of registers, and tells the page that describes a
// thing from those that only point to it.
package relevance

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	maxTerms = 12
	// maxName is longer than any name that has placeholders.
	maxName = 40
)

// How well a word stands for a term.
const (
	exact   = 1.0
	generic = 0.9 // GPIOx_MODER for GPIOA_MODER
	related = 0.6 // OCR1AH for OCR1A, or GPIOx_MODER for MODER
)

// Query is what is looked for.
type Query struct {
	terms []term
	// named is true if any term is a name.
	named bool
}

type term struct {
	text, lower string
	// name is true for what looks like a register or pin, and not a word.
	name bool
}

// Parse reads a name, or a few words.
func Parse(text string) (q Query, err error) {
	const filler = " a an and are about do does for how i in is it of on or set the to what where which with "
	for _, word := range words(strings.NewReplacer("->", "_", "::", "_").Replace(lowered(text))) {
		lower := strings.ToLower(word)
		if slices.ContainsFunc(q.terms, func(t term) bool { return t.lower == lower }) ||
			strings.Contains(filler, " "+lower+" ") && word != strings.TrimSpace(text) && (word != strings.ToUpper(word) || word == "I") {
			continue
		}
		name := len(word) > 1 && unicode.IsLetter(rune(word[0])) && (strings.ContainsAny(word, "0123456789_") || word[1:] != strings.ToLower(word[1:]))
		q.terms, q.named = append(q.terms, term{word, lower, name}), q.named || name
	}
	switch {
	case len(q.terms) == 0:
		return q, errors.New("the query has no word to look for")
	case len(q.terms) > maxTerms:
		return q, fmt.Errorf("the query has %d words, and the limit is %d", len(q.terms), maxTerms)
	}
	return q, nil
}

// lowered brings down the superscript of I²C and I²S, which nobody types.
func lowered(text string) string { return strings.ReplaceAll(text, "I²", "I2") }

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

// words yields each word with its offset. P0.13 is one, and so is each Chinese character.
func words(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		start := -1
		for i, r := range text {
			alone := r >= 0x2e80 && unicode.IsLetter(r)
			if !alone && (unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_' && start >= 0 ||
				r == '.' && start >= 0 && isDigit(text[i-1]) && i+1 < len(text) && isDigit(text[i+1])) {
				if start < 0 {
					start = i
				}
				continue
			}
			if start >= 0 && !yield(start, strings.TrimRight(text[start:i], "_")) || alone && !yield(i, text[i:i+utf8.RuneLen(r)]) {
				return
			}
			start = -1
		}
		if start >= 0 {
			yield(start, strings.TrimRight(text[start:], "_"))
		}
	}
}

// match is 0 if word does not stand for the term.
func (t term) match(word string) float64 {
	if strings.EqualFold(word, t.text) {
		return exact
	}
	if len(word) > maxName || len(t.text) > maxName || len(word) < 3 || len(t.text) < 3 {
		return 0
	}
	if word[0]|0x20 == t.text[0]|0x20 {
		stem, last := word[:len(word)-1], word[len(word)-1]
		switch {
		case covers(word, t.text), covers(t.text, word), sameButUnit(word, t.text):
			return generic
		case !t.name && last|0x20 == 's' && strings.EqualFold(stem, t.text), !t.name && strings.EqualFold(word+"s", t.text):
			return generic
		case (last == 'H' || last == 'L') && (strings.EqualFold(stem, t.text) || covers(stem, t.text)):
			return related
		}
	}
	if strings.Contains(word, "_") && strings.Contains("_"+strings.ToLower(word)+"_", "_"+t.lower+"_") {
		return related
	}
	return 0
}

// covers reports whether pattern is a name in capitals, with placeholders such as
// the n of TCCRnA, and name is one of its family.
func covers(pattern, name string) bool {
	placeholders := 0
	for _, c := range []byte(pattern) {
		if c >= 'a' && c <= 'z' {
			if placeholders++; strings.IndexByte("xynmiz", c) < 0 {
				return false
			}
		}
	}
	return placeholders > 0 && placeholders <= 3 && len(pattern)-placeholders >= 3 && fits(pattern, strings.ToUpper(name))
}

// fits lets a placeholder stand for a letter, or for one or two digits.
func fits(pattern, name string) bool {
	switch {
	case pattern == "" || name == "":
		return pattern == name
	case pattern[0] < 'a':
		return pattern[0] == name[0] && fits(pattern[1:], name[1:])
	}
	return name[0] != '_' && fits(pattern[1:], name[1:]) ||
		len(name) > 1 && isDigit(name[0]) && isDigit(name[1]) && fits(pattern[1:], name[2:])
}

// sameButUnit reports whether word is name without its unit, as USART_CR1 is for USART2_CR1.
func sameButUnit(word, name string) bool {
	block, register, ok := strings.Cut(name, "_")
	return ok && len(word) < len(name) && strings.EqualFold(word, strings.TrimRight(block, "0123456789x")+"_"+register)
}
