package agent

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
)

// object is a JSON object that keeps its order, which is the order in which a model
// reads arguments and a server's grammar has them written.
type object []member

type member struct {
	key   string
	value json.RawMessage
}

// parseObject returns nil for anything but an object with members. The values are parts
// of text. It takes no [json.Decoder], since each prompt reads every shown schema with it.
func parseObject(text []byte) (o object) {
	if text = bytes.TrimSpace(text); !json.Valid(text) || text[0] != '{' {
		return nil
	}
	var key string
	depth, start, quoted := 0, 1, false
	for i := 1; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{' || c == '[':
			depth++
		case depth > 0:
			if c == '}' || c == ']' {
				depth--
			}
		case c == ':':
			_ = json.Unmarshal(text[start:i], &key) // it is a valid string
			start = i + 1
		case c == ',' || c == '}' && start > 1:
			o, start = append(o, member{key, slices.Clip(bytes.TrimSpace(text[start:i]))}), i+1
		}
	}
	return o
}

// get returns the value of the first of the keys that has one, in any letter case.
func (o object) get(keys ...string) json.RawMessage {
	for _, key := range keys {
		if i := slices.IndexFunc(o, func(m member) bool { return strings.EqualFold(m.key, key) && string(m.value) != "null" }); i >= 0 {
			return o[i].value
		}
	}
	return nil
}

// text is get for a string. Any other value comes as its JSON.
func (o object) text(keys ...string) (text string) {
	if value := o.get(keys...); json.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return text
}

// strings is get for a list of strings.
func (o object) strings(key string) (list []string) {
	_ = json.Unmarshal(o.get(key), &list) // anything else is no such list
	return list
}

func (o object) with(key string, value any) object {
	return append(slices.Clip(o), member{key, jsontext.Of(value)})
}

// json writes the members in order, with their values as they are.
func (o object) json() json.RawMessage {
	text := []byte("{")
	for i, m := range o {
		if i > 0 {
			text = append(text, ',')
		}
		text = append(append(append(text, jsontext.Of(m.key)...), ':'), m.value...)
	}
	return append(text, '}')
}

// MarshalJSON lets an object be a part of another value.
func (o object) MarshalJSON() ([]byte, error) { return o.json(), nil }

// asObject returns a model's arguments on one line, or {} and false when they are no
// JSON object: servers refuse a conversation that repeats such a call as it was made.
func asObject(args []byte) (json.RawMessage, bool) {
	var inner string
	if json.Unmarshal(args, &inner) == nil {
		args = []byte(inner)
	}
	var compact bytes.Buffer
	if json.Compact(&compact, args) != nil || compact.Bytes()[0] != '{' {
		return json.RawMessage("{}"), len(bytes.TrimSpace(args)) == 0
	}
	return compact.Bytes(), true
}
