package knowledge

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/tools"
)

const maxProperties = 2 << 10 // bytes of JSON

// properties keeps numbers as they were written, since a serial number can be
// too long for a float.
type properties map[string]any

func (p *properties) UnmarshalJSON(text []byte) error {
	return jsontext.Decode(text, (*map[string]any)(p))
}

func unpack(stored json.RawMessage) map[string]any {
	var p properties
	_ = p.UnmarshalJSON(stored) // merge wrote it, or it is empty
	return p
}

// merge applies changes, in which null takes a property away. Equal properties
// come out as equal bytes.
func merge(stored json.RawMessage, changes properties) (json.RawMessage, error) {
	merged := properties{}
	maps.Copy(merged, unpack(stored))
	maps.Copy(merged, changes)
	maps.DeleteFunc(merged, func(_ string, value any) bool { return value == nil })
	text, err := jsontext.Encode(merged)
	if len(text) > maxProperties {
		return nil, tools.Errorf(tools.TooLarge, "the properties would be %d bytes, and the limit is %d", len(text), maxProperties).
			WithHint("put long text in a workspace file, and store its path")
	}
	return text, err
}

// describes searches keys and values, and not JSON's own quotes and escapes.
func describes(part string, stored json.RawMessage) bool {
	// Most records can be ruled out without parsing them.
	word, _, _ := strings.Cut(part, " ")
	if !bytes.ContainsRune(stored, '\\') && !mentions(word, string(stored)) {
		return false
	}
	return holds(part, unpack(stored))
}

func holds(part string, value any) bool {
	switch value := value.(type) {
	case map[string]any:
		for key, field := range value {
			if holds(part, key) || holds(part, field) {
				return true
			}
		}
		return false
	case []any:
		return slices.ContainsFunc(value, func(item any) bool { return holds(part, item) })
	}
	return value != nil && mentions(part, plaintext.OneLine(fmt.Sprint(value)))
}
