package mcp

import (
	"encoding/json"
	"errors"

	"github.com/edgeclaw/edgeclaw/internal/jsonrpc"
	"github.com/edgeclaw/edgeclaw/internal/jsontext"
)

const maxItems = 10_000

var errTooMany = errors.New("more than 10,000 items")

// bounded is a list that is counted before it is decoded: a message full of empty items
// would take more memory than a small host has.
type bounded[T any] []T

func (b *bounded[T]) UnmarshalJSON(text []byte) error {
	if items, _ := jsonrpc.Batch(text, maxItems); len(items) > maxItems {
		return errTooMany
	}
	return json.Unmarshal(text, (*[]T)(b))
}

// decode keeps numbers as they were written. What is not JSON is nil.
func decode(text json.RawMessage) (value any) {
	_ = jsontext.Decode(text, &value)
	return value
}
