package agent

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
)

// maxNote bounds a purpose, a to-do or a line of progress, in bytes.
const maxNote = 160

// encode leaves <, > and & as they are, since their escapes cost a model tokens.
// It takes only values that JSON can hold.
func encode(value any) json.RawMessage {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return bytes.TrimSpace(buffer.Bytes())
}

// object is a JSON object that keeps its order, which is the order in which a model
// reads arguments and a server's grammar has them written.
type object []member

type member struct {
	key   string
	value json.RawMessage
}

// parseObject returns nil for anything but an object with members.
func parseObject(text []byte) (o object) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	if token, _ := decoder.Token(); token != json.Delim('{') {
		return nil
	}
	for decoder.More() {
		token, _ := decoder.Token()
		key, isKey := token.(string)
		var value json.RawMessage
		if !isKey || decoder.Decode(&value) != nil {
			return nil
		}
		o = append(o, member{key, value})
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
	return append(slices.Clip(o), member{key, encode(value)})
}

// MarshalJSON writes the members in order.
func (o object) MarshalJSON() ([]byte, error) {
	var members [][]byte
	for _, m := range o {
		members = append(members, slices.Concat(encode(m.key), []byte(":"), m.value))
	}
	return slices.Concat([]byte("{"), bytes.Join(members, []byte(",")), []byte("}")), nil
}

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

// printable makes what a model gave as a tool's name safe for a terminal.
func printable(tool string) string {
	if names.CheckID(strings.TrimPrefix(tool, "rune@")) != nil {
		return names.Quote(tool)
	}
	return tool
}

// opening keeps about the first keep bytes.
func opening(text string, keep int) string {
	if len(text) <= keep {
		return text
	}
	return strings.ToValidUTF8(text[:keep], "") + " [...]"
}

// oneLine is opening with no line ends or other control characters.
func oneLine(text string, keep int) string {
	isGap := func(r rune) bool { return r <= ' ' || r >= 0x7f && r <= 0x9f }
	return strings.Join(strings.FieldsFunc(opening(text, keep), isGap), " ")
}
