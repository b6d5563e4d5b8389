// Package placeholder fills {{name.field}} in a stored call's arguments with
// values that came from outside, so that none of them can become syntax.
//
// A placeholder that is a whole argument becomes its value. Inside longer text
// it takes a number or a boolean, and in an argument that is only prose, anything.
// It may not stand in a program, or in a call that is itself being stored. What is
// filled in is never searched for placeholders again.
package placeholder

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

// maxFilled bounds the text that one call's placeholders bring in.
const maxFilled = 1 << 20

func isProse(key string) bool {
	return slices.Contains([]string{"message", "subject", "title", "content", "prompt", "label", "description", "stdin", "payload"}, names.Fold(key))
}

func isProgram(key string) bool {
	return slices.Contains([]string{"command", "cmd", "code", "expression", "script", "tool", "args", "arguments", "steps", "poll", "patch"}, names.Fold(key))
}

// Reference is a placeholder's path, such as ["steps", "soil", "value"].
type Reference []string

// Parse reads a path such as "steps.soil.values[0]".
func Parse(path string) Reference {
	return strings.Split(strings.ReplaceAll(strings.ReplaceAll(strings.TrimSpace(path), "[", "."), "]", ""), ".")
}

func (r Reference) String() string { return "{{" + strings.Join(r, ".") + "}}" }

// Find lists the placeholders in args, and refuses one that stands where none may.
// Braces around a name that is not among roots are ordinary text.
func Find(args json.RawMessage, roots []string) (found []Reference, err error) {
	f := filler{roots: roots, lookUp: func(r Reference) (any, error) {
		found = append(found, r)
		return json.Number("0"), nil
	}}
	_, err = f.fill(args)
	return found, err
}

// Fill replaces the placeholders in args. values holds JSON by root.
func Fill(args json.RawMessage, values map[string]json.RawMessage) (json.RawMessage, error) {
	decoded := map[string]any{}
	f := filler{roots: slices.Collect(maps.Keys(values)), lookUp: func(r Reference) (_ any, err error) {
		if _, done := decoded[r[0]]; !done {
			if decoded[r[0]], err = decode(values[r[0]]); err != nil {
				return nil, tools.Errorf(tools.InvalidArgs, "%s has no value", r)
			}
		}
		return r.In(decoded[r[0]])
	}}
	return f.fill(args)
}

// StandIns builds values, by root, that have value wherever a placeholder looks. They
// let a call be tried at the gate before the real ones are known.
func StandIns(used []Reference, value any) map[string]any {
	roots := map[string]any{}
	for _, path := range used {
		holder, last := roots, path[len(path)-1]
		for _, field := range path[:len(path)-1] {
			if _, isObject := holder[field].(map[string]any); !isObject {
				holder[field] = map[string]any{}
			}
			holder = holder[field].(map[string]any)
		}
		if holder[last] == nil { // or another looks inside it
			holder[last] = value
		}
	}
	return roots
}

// In follows the reference from its root's value, which is decoded JSON.
func (r Reference) In(value any) (any, error) {
	for i, field := range r[1:] {
		found, hint := false, "it has no fields"
		switch holder := value.(type) {
		case map[string]any:
			if value, found = holder[field]; !found {
				known := slices.Sorted(maps.Keys(holder))
				value, found = holder[spelling(field, known)]
				hint = names.Suggest(field, known)
			}
		case []any:
			index, err := strconv.Atoi(field)
			if found, hint = err == nil && index >= 0 && index < len(holder), "it is a list of "+strconv.Itoa(len(holder))+", counted from 0"; found {
				value = holder[index]
			}
		}
		if !found {
			return nil, tools.Errorf(tools.InvalidArgs, "%s: %s has no %s", r, strings.Join(r[:i+1], "."), names.Quote(field)).WithHint("%s", hint)
		}
	}
	return value, nil
}

// spelling is the one known name that differs from name in case alone, or else name.
func spelling(name string, known []string) string {
	alike := slices.DeleteFunc(slices.Clone(known), func(other string) bool { return !strings.EqualFold(name, other) })
	if len(alike) == 1 {
		return alike[0]
	}
	return name
}

type filler struct {
	roots  []string
	lookUp func(Reference) (any, error)
	size   int
}

func (f *filler) fill(args json.RawMessage) (json.RawMessage, error) {
	if !bytes.Contains(args, []byte("{{")) && !bytes.Contains(args, []byte(`\u007`)) { // a brace may be escaped
		return args, nil
	}
	tree, err := decode(args)
	if _, isObject := tree.(map[string]any); err != nil || !isObject {
		return nil, tools.Errorf(tools.InvalidArgs, "the arguments must be a JSON object")
	}
	if tree, err = f.walk(nil, tree); err != nil {
		return nil, err
	}
	return jsontext.Of(tree), nil
}

func (f *filler) walk(keys []string, value any) (_ any, err error) {
	switch holder := value.(type) {
	case string:
		return f.fillText(keys, holder)
	case []any:
		for i := 0; i < len(holder) && err == nil; i++ {
			holder[i], err = f.walk(keys, holder[i])
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(holder)) {
			if holder[key], err = f.walk(append(slices.Clip(keys), key), holder[key]); err != nil {
				break
			}
		}
	}
	return value, err
}

func (f *filler) fillText(keys []string, text string) (any, error) {
	argument, prose := strings.Join(keys, "."), isProse(keys[0])
	var filled strings.Builder
	for first := true; ; first = false {
		before, reference, after := f.next(text)
		if filled.WriteString(before); reference == nil {
			return filled.String(), nil
		}
		if !prose && slices.ContainsFunc(keys, isProgram) {
			return nil, tools.Errorf(tools.InvalidArgs, "%s cannot stand in %q, where its value could become code", reference, argument).
				WithHint("give it to a shell command as stdin, or write it to a file")
		}
		value, err := f.lookUp(reference)
		if err != nil {
			return nil, err
		}
		shown, isText := value.(string)
		if !isText {
			shown = string(jsontext.Of(value))
		}
		if f.size += len(shown); f.size > maxFilled {
			return nil, tools.Errorf(tools.TooLarge, "the placeholders bring in more than %d bytes", maxFilled).WithHint("name a smaller field")
		}
		whole := first && before == "" && after == ""
		_, isNumber := value.(json.Number)
		_, isBoolean := value.(bool)
		switch {
		case prose && whole && names.Fold(keys[0]) == "payload":
			return value, nil
		case prose:
		case whole && (isNumber || isBoolean || isText && !looksStructured(shown)):
			return value, nil
		case !isNumber && !isBoolean:
			return nil, tools.Errorf(tools.InvalidArgs, "%s is %s, which could change the meaning of %q", reference, names.Quote(shown), argument).
				WithHint("only a number or a boolean can be part of that argument, and only plain text the whole of it")
		}
		filled.WriteString(shown)
		text = after
	}
}

// looksStructured is text that the gate would open as an object or a list.
func looksStructured(text string) bool {
	text = strings.TrimSpace(text)
	return (strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[")) && json.Valid([]byte(text))
}

// next cuts text around its first placeholder. reference is nil if it has none.
func (f *filler) next(text string) (before string, reference Reference, after string) {
	for from := 0; ; {
		length := strings.Index(text[from:], "}}")
		if length < 0 {
			return text, nil, ""
		}
		end := from + length
		if start := strings.LastIndex(text[from:end], "{{"); start >= 0 {
			path := Parse(text[from+start+2 : end])
			if path[0] = spelling(path[0], f.roots); slices.Contains(f.roots, path[0]) {
				return text[:from+start], path, text[end+2:]
			}
		}
		from = end + 2
	}
}

func decode(text []byte) (value any, err error) {
	err = jsontext.Decode(text, &value)
	return value, err
}
