package cron

import (
	"bytes"
	"encoding/json"
)

// arguments are another tool's, so their numbers must stay exact.
type arguments map[string]any

func (a *arguments) UnmarshalJSON(text []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode((*map[string]any)(a))
}

// encode leaves <, > and & as they are.
func encode(value any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSpace(text.Bytes()), err
}

// marshal is encode for values that came from JSON, which cannot fail.
func marshal(value any) []byte {
	text, _ := encode(value)
	return text
}
