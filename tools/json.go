package tools

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
)

// decode reads exactly one JSON value and keeps its numbers exact. An object is taken
// member by member, because a decoder's buffer would grow to twice the largest.
func decode(text []byte) (any, error) {
	if !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		var whole member
		err := json.Unmarshal(text, &whole)
		return whole.value, err
	}
	var members map[string]member
	if err := json.Unmarshal(text, &members); err != nil {
		return nil, err
	}
	object := make(map[string]any, len(members))
	for name, member := range members {
		object[name] = member.value
	}
	return object, nil
}

// longText is the size from which a text is worth the care not to copy it.
const longText = 32 << 10

type member struct{ value any }

// UnmarshalJSON makes no copy of a long string but the one that it keeps.
func (m *member) UnmarshalJSON(text []byte) error {
	if text[0] != '"' || len(text) <= longText {
		return jsontext.Decode(text, &m.value)
	}
	m.value = unescape(text[1 : len(text)-1])
	return nil
}

// unescape reads the inside of a JSON string that is known to be valid.
func unescape(text []byte) string {
	var plain strings.Builder
	plain.Grow(len(text))
	for {
		before, rest, escaped := bytes.Cut(text, []byte(`\`))
		if plain.Write(before); !escaped {
			return plain.String()
		}
		if rest[0] != 'u' {
			plain.WriteByte("\b\f\n\r\t\"\\/"[strings.IndexByte(`bfnrt"\/`, rest[0])])
			text = rest[1:]
			continue
		}
		character := codeUnit(rest[1:])
		if text = rest[len("u0000"):]; bytes.HasPrefix(text, []byte(`\u`)) {
			if pair := utf16.DecodeRune(character, codeUnit(text[2:])); pair != utf8.RuneError {
				character, text = pair, text[len(`\u0000`):]
			}
		}
		plain.WriteRune(character) // half a pair becomes U+FFFD
	}
}

func codeUnit(digits []byte) rune {
	unit, _ := strconv.ParseUint(string(digits[:4]), 16, 16)
	return rune(unit)
}
