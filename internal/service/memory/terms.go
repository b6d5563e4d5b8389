package memory

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Stored indexes depend on this file and stem.go: a change in the terms that a
// memory yields needs a migration.

const maxTerm = 48 // bytes

// A term is a word as the index knows it.
type term struct {
	text string
	// extra is another way to read words that have their own terms, as gpio17 is for
	// "GPIO 17". It helps a match, and nothing is held against a memory that lacks it.
	extra bool
}

// A word is a run of letters and digits, and what stood before it.
type word struct {
	written []rune
	gap     string
}

// queryTerms takes each word whole, so that GPIO17 does not find GPIO18.
func queryTerms(text string) []term { return analyse(text, false) }

// documentTerms also has each word's pieces, so that "gpio" finds GPIO17.
func documentTerms(text string) []term { return analyse(text, true) }

func analyse(text string, pieces bool) (terms []term) {
	add := func(text string, extra bool) {
		if text != "" && !isStopWord(text) {
			terms = append(terms, term{clip(stem(text), maxTerm), extra})
		}
	}
	var last, compound string // the word before, and all that are tied to it
	for _, w := range splitWords(text) {
		whole := trimHex(strings.ToLower(string(w.written)))
		if unspaced(w.written[0]) {
			for i, r := range w.written {
				add(string(r), len(w.written) > 1)
				if i > 0 {
					add(string(w.written[i-1:i+1]), false)
				}
			}
			last, compound = "", ""
			continue
		}
		if w.gap == "'" && len(whole) <= 2 && last != "" { // it's, we've
			continue
		}
		add(whole, false)
		if joins(last, w.gap, whole) {
			add(last+whole, true)
		}
		if w.gap != "_" && w.gap != "-" || len(compound) > maxTerm {
			compound = ""
		}
		if compound += whole; len(compound) > len(last+whole) {
			add(compound, true)
		}
		if pieces && !strings.HasPrefix(whole, "0x") {
			for _, piece := range piecesOf(w.written) {
				add(strings.ToLower(piece), true)
			}
		}
		last = whole
	}
	return terms
}

// joins is whether two words are also written as one: pump_relay, Wi-Fi, GPIO 17, 12 V.
func joins(first, gap, second string) bool {
	number := func(text string) bool { return strings.Trim(text, "0123456789.") == "" }
	switch {
	case first == "":
		return false
	case gap == "_" || gap == "-":
		return true
	case gap != " " || number(first) == number(second):
		return false
	case number(first):
		return len(second) <= 3 && !isStopWord(second)
	}
	return !hasDigit(first) && !isStopWord(first)
}

// piecesOf gives pump and Relay for pumpRelay, and ATmega, 328 and ATmega328 for ATmega328P.
func piecesOf(written []rune) (pieces []string) {
	start := 0
	for i := 1; i <= len(written); i++ {
		ends := i == len(written)
		if !ends && numeric(written[i-1]) == numeric(written[i]) && (!unicode.IsLower(written[i-1]) || !unicode.IsUpper(written[i])) {
			continue
		}
		if i-start > 1 && i-start < len(written) || start == 0 && !ends && numeric(written[0]) {
			pieces = append(pieces, string(written[start:i]))
		}
		if start > 0 && !ends && i <= 16 {
			pieces = append(pieces, string(written[:i]))
		}
		start = i
	}
	return pieces[:min(len(pieces), 8)] // a hash would have dozens
}

func splitWords(text string) (words []word) {
	runes := []rune(strings.Map(plain, text))
	inWord := func(i int) bool {
		if runes[i] == '.' { // 3.3, 192.168.1.20
			return i > 0 && i+1 < len(runes) && unicode.IsDigit(runes[i-1]) && unicode.IsDigit(runes[i+1])
		}
		return unicode.In(runes[i], unicode.Letter, unicode.Number, unicode.Mark)
	}
	for start, gap := 0, 0; start < len(runes); {
		if !inWord(start) {
			start++
			continue
		}
		end := start + 1
		for end < len(runes) && inWord(end) && unspaced(runes[end]) == unspaced(runes[start]) {
			end++
		}
		words = append(words, word{runes[start:end], string(runes[gap:start])})
		start, gap = end, end
	}
	return words
}

// unspaced scripts do not mark where a word ends, or join particles to it, and so are
// indexed by pairs of characters.
func unspaced(r rune) bool {
	return r >= 0xe00 && (r == 'ー' ||
		unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar))
}

// plain maps a character to the one that a person would type for it, or drops it.
func plain(r rune) rune {
	const (
		marked = "àáâãäåāăąçćčďèéêëēėęěğìíîïīıłñńňòóôõöøōőřśşšșťțùúûüūůűýÿźżžёйςάέήίόύώμµ²³’"
		bare   = "aaaaaaaaacccdeeeeeeeegiiiiiilnnnoooooooorssssttuuuuuuuyyzzzеиσαεηιουωuu23'"
	)
	switch {
	case r < utf8.RuneSelf:
		return r
	case r >= 0x300 && r <= 0x36f, r == '\u00ad', r == '\ufeff': // loose accents, and what has no width
		return -1
	case r >= '！' && r <= '～':
		return r - '！' + '!'
	}
	at := strings.IndexRune(marked, unicode.ToLower(r))
	if at < 0 {
		return r
	}
	found := []rune(bare)[utf8.RuneCountInString(marked[:at])]
	if unicode.IsUpper(r) {
		return unicode.ToUpper(found)
	}
	return found
}

// trimHex makes 0x0020 and 0x20 the same.
func trimHex(text string) string {
	for strings.HasPrefix(text, "0x0") && len(text) > 3 {
		text = "0x" + text[3:]
	}
	return text
}

func numeric(r rune) bool { return unicode.IsDigit(r) || r == '.' }

func hasDigit(text string) bool { return strings.ContainsFunc(text, unicode.IsDigit) }

// identifiers are the terms such as a0 and 0x20, for which a near miss is a wrong answer.
func identifiers(terms []term) (found []string) {
	for _, t := range terms {
		if !t.extra && hasDigit(t.text) && strings.ContainsFunc(t.text, unicode.IsLetter) && !slices.Contains(found, t.text) {
			found = append(found, t.text)
		}
	}
	return found
}

// clip cuts between characters.
func clip(text string, size int) string {
	if len(text) <= size {
		return text
	}
	for size > 0 && !utf8.RuneStart(text[size]) {
		size--
	}
	return text[:size]
}
