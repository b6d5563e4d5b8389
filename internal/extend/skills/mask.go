package skills

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/mask"
	"github.com/edgeclaw/edgeclaw/tools"
)

// masker hides the values of a skill's variables in what its tools return.
type masker struct{ mask.Set }

func maskerOf(variables map[string]string) *masker {
	return &masker{mask.Of(slices.Collect(maps.Values(variables))...)}
}

func (m *masker) json(text json.RawMessage) json.RawMessage {
	var value any
	if m.Empty() || jsontext.Decode(text, &value) != nil {
		return text
	}
	return jsontext.Of(m.Value(value, true))
}

func (m *masker) failure(err error) error {
	if err == nil {
		return nil
	}
	failure := tools.AsError(err)
	failure.Message, failure.Hint, failure.Details = m.Text(failure.Message), m.Text(failure.Hint), m.json(failure.Details)
	return failure
}
