package memory

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/tools"
)

// contains goes by whole words, or GPIO1 would have the memory of GPIO17 deleted.
func (r record) contains(phrase string) bool {
	fold := func(text string) string { return strings.Join(strings.Fields(strings.ToLower(text)), " ") }
	text, phrase := fold(r.valueText()), fold(phrase)
	for from := 0; from <= len(text); from++ {
		at := strings.Index(text[from:], phrase)
		if at < 0 {
			break
		}
		if from += at; !splitsWord(text, from) && !splitsWord(text, from+len(phrase)) {
			return true
		}
	}
	return false
}

// splitsWord takes text in lower case. Scripts with no case may have no spaces either.
func splitsWord(text string, at int) bool {
	inWord := func(r rune, _ int) bool { return unicode.IsLower(r) || unicode.IsDigit(r) }
	return inWord(utf8.DecodeLastRuneInString(text[:at])) && inWord(utf8.DecodeRuneInString(text[at:]))
}

// byPhrase refuses to choose among several, since the choice is of what to delete.
func byPhrase(tx *bolt.Tx, who tools.Principal, phrase string) (match record, found bool, _ error) {
	records := tx.Bucket([]byte(recordBucket))
	if records == nil {
		return match, false, nil
	}
	var keys []string
	cursor, mayMatch := records.Cursor(), sieve(phrase)
	for key, text := cursor.First(); key != nil && len(keys) < 5; key, text = cursor.Next() {
		if !mayMatch(text) {
			continue
		}
		r, _, err := store.Get[record](tx, recordBucket, key)
		if err != nil {
			return match, false, err
		}
		if r.visibleTo(who) && r.contains(phrase) {
			match, keys = r, append(keys, names.Quote(r.Key))
		}
	}
	if len(keys) > 1 {
		return match, false, tools.Errorf(tools.InvalidArgs, "several memories contain %s, such as %s", names.Quote(phrase), strings.Join(keys, ", ")).
			WithHint("nothing was changed; give a longer phrase, or the key")
	}
	return match, len(keys) == 1, nil
}

// sieve spares most records their parsing, for which every writer would wait. JSON leaves
// a run of letters and digits as it is, unless it has a \u escape.
func sieve(phrase string) (mayMatch func(stored []byte) bool) {
	runs := bytes.FieldsFunc(bytes.ToLower([]byte(phrase)), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return func(stored []byte) bool {
		folded := bytes.ToLower(stored)
		for _, run := range runs {
			if !bytes.Contains(folded, run) {
				return bytes.Contains(stored, []byte(`\u`))
			}
		}
		return true
	}
}
