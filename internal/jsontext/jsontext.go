// Package jsontext writes JSON as people and models read it, and reads it with no loss.
package jsontext

import (
	"bytes"
	"encoding/json"
)

// Encode is [json.Marshal] without the escaping of <, > and &, which would only
// make shell commands and source code longer and harder to read.
func Encode(value any) (json.RawMessage, error) {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	return bytes.TrimSuffix(buffer.Bytes(), []byte("\n")), nil
}

// Of is [Encode] for a value that JSON can always hold, such as one that came from it.
func Of(value any) json.RawMessage {
	text, _ := Encode(value)
	return text
}

// Decode reads the first value of text, and keeps its numbers as they were
// written: a float64 would round a long id or a 64-bit register.
func Decode(text []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(into)
}
