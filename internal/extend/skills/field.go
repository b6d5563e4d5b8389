package skills

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
)

// maxItems bounds every list in a skill's file.
const maxItems = 100

// document is a YAML or TOML file, of which the first fault is kept.
type document struct {
	file  string
	line  func(key string) int
	fault error
}

// field is a value in a document. Skills are written for many products, so keys that
// nobody asks for are no fault.
type field struct {
	doc   *document
	key   string // as in "tools.0.name"
	value any
}

func (f field) place() Problem { return Problem{File: f.doc.file, Line: max(1, f.doc.line(f.key))} }

func (f field) fail(fix, format string, args ...any) {
	if f.doc.fault == nil {
		problem := f.place()
		problem.Cause, problem.Fix = fmt.Sprintf(format, args...), fix
		f.doc.fault = &problem
	}
}

func (f field) name() string { return f.key[strings.LastIndexByte(f.key, '.')+1:] }

func (f field) child(name string, value any) field {
	return field{f.doc, strings.TrimPrefix(f.key+"."+name, "."), value}
}

// at finds the first of these keys, however it is spelt.
func (f field) at(keys ...string) field {
	entries := f.entries()
	for _, key := range keys {
		for _, name := range slices.Sorted(maps.Keys(entries)) {
			if names.Fold(name) == names.Fold(key) {
				return f.child(name, entries[name])
			}
		}
	}
	return f.child(keys[0], nil)
}

func (f field) entries() map[string]any {
	table, _ := f.value.(map[string]any)
	return table
}

// expanded reads a table that was written as JSON within a string.
func (f field) expanded() field {
	if text, ok := f.value.(string); ok {
		_ = json.Unmarshal([]byte(text), &f.value) // other text stays as it is
	}
	return f
}

func (f field) text() string {
	switch f.value.(type) {
	case nil:
		return ""
	case []any, map[string]any:
		f.fail("write it as text in quotes", "%s cannot be a list or a table", f.name())
		return ""
	}
	return fmt.Sprint(f.value)
}

// prose is text that is only shown, and so may have any shape.
func (f field) prose() string {
	if f.entries() != nil {
		return f.at("name", "en").prose()
	}
	if _, isList := f.value.([]any); !isList {
		return f.text()
	}
	var parts []string
	for _, item := range f.list() {
		parts = append(parts, item.prose())
	}
	return strings.Join(parts, ", ")
}

// list takes a single value for a list of one.
func (f field) list() (items []field) {
	values, isList := f.value.([]any)
	if !isList && f.value != nil {
		return []field{f}
	}
	if len(values) > maxItems {
		f.fail("shorten it", "%s has %d items, and the limit is %d", f.name(), len(values), maxItems)
		return nil
	}
	for i, value := range values {
		items = append(items, f.child(strconv.Itoa(i), value))
	}
	return items
}

// words is a list, or text with commas.
func (f field) words() (words []string) {
	for word := range strings.SplitSeq(f.prose(), ",") {
		if word = plaintext.OneLine(word); word != "" && len(words) < maxItems {
			words = append(words, word)
		}
	}
	return words
}

func (f field) flag(otherwise bool) bool {
	switch strings.ToLower(f.text()) {
	case "":
		return otherwise
	case "true", "yes", "on":
		return true
	case "false", "no", "off":
	default:
		f.fail("write true or false", "%s cannot be %s", f.name(), names.Quote(f.text()))
	}
	return false
}

func (f field) number(otherwise, least, most int) int {
	if f.value == nil {
		return otherwise
	}
	number, err := strconv.Atoi(f.text())
	if err != nil || number < least || number > most {
		f.fail(fmt.Sprintf("use a whole number from %d to %d", least, most), "%s cannot be %s", f.name(), names.Quote(f.text()))
	}
	return number
}
