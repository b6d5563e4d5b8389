package watch

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/placeholder"
	"github.com/edgeclaw/edgeclaw/tools"
)

// maxData bounds a message, an event or a result that a watch looks into.
const maxData = 64 << 10

// Sample is one thing that a source said.
type Sample struct {
	// Source is the topic, event, tool, pin, value or board.
	Source string
	// Data is JSON or plain text. It is not changed, and may be kept.
	Data []byte
	// Old is a state that was there before the watch looked: a retained message, or
	// a pin's first level.
	Old bool
	// Err says why the source gave nothing. A feed gives no more after one.
	Err error

	// by is who supplied it, unless it is the host's own finding.
	by *tools.Principal
	// generation counts the watch's own firings that led to it, one after another.
	generation int
}

// trigger is a sample as a watch understands it.
type trigger struct {
	Sample
	data, value any
}

// absent is a sample that lacks the watch's field, as others' messages may.
type absent struct{ error }

func (a absent) Unwrap() error { return a.error }

func (r *rule) understand(sample Sample) (*trigger, error) {
	if sample.Err != nil {
		return nil, sample.Err
	}
	if len(sample.Data) > maxData {
		return nil, tools.Errorf(tools.TooLarge, "%s gave over %d bytes", sample.Source, maxData).WithHint("watch something smaller")
	}
	t := &trigger{Sample: sample, data: parse(sample.Data)}
	t.value = t.data
	if r.line != nil {
		t.data = string(sample.Data)
		if groups := r.line.FindSubmatch(sample.Data); len(groups) > 1 {
			t.value = parse(groups[1])
		}
	}
	field := r.Field
	if result, _ := t.data.(map[string]any); field == "" && r.kind == "poll" && result["value"] != nil {
		field = "value"
	}
	if field != "" {
		if err := t.pick(field, r.kind == "poll"); err != nil {
			return nil, err
		}
	}
	if _, isNumber := number(t.value); r.numeric() && !isNumber {
		return nil, tools.Errorf(tools.InvalidArgs, "%s gave %s, which is not a number", sample.Source, names.Quote(show(t.value))).
			WithHint("set field to the part that is one")
	}
	return t, nil
}

func (t *trigger) pick(field string, polled bool) (err error) {
	path := placeholder.Parse("data." + field)
	if t.value, err = path.In(t.data); err != nil || t.value == nil {
		missing := tools.Errorf(tools.NotFound, "%s gave no field %s", t.Source, names.Quote(field))
		if err != nil {
			missing.Hint = tools.AsError(err).Hint
		}
		if polled {
			return missing
		}
		return absent{missing}
	}
	// hardware_values goes on giving a dead board's last reading.
	holder, _ := path[:len(path)-1].In(t.data)
	if fields, _ := holder.(map[string]any); polled && fields["stale"] == true && path[len(path)-1] != "stale" {
		return tools.Errorf(tools.Unavailable, "%s says that %s is stale", t.Source, field).WithHint("check the board")
	}
	return nil
}

// parse takes JSON for what it is, and anything else for text.
func parse(data []byte) (value any) {
	data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff")))
	if json.Valid(data) && jsontext.Decode(data, &value) == nil {
		return value
	}
	return strings.ToValidUTF8(string(data), "\ufffd")
}

// number also takes digits in quotes, and true and false for 1 and 0.
func number(value any) (float64, bool) {
	switch value {
	case true:
		return 1, true
	case false:
		return 0, true
	}
	parsed, err := strconv.ParseFloat(strings.TrimSpace(show(value)), 64)
	return parsed, err == nil && !math.IsNaN(parsed) && !math.IsInf(parsed, 0)
}

func show(value any) string {
	switch value := value.(type) {
	case string, json.Number:
		return fmt.Sprint(value)
	}
	return string(jsontext.Of(value))
}

// values are what the placeholders stand for.
func (t *trigger) values(watch string) map[string]json.RawMessage {
	return map[string]json.RawMessage{"value": jsontext.Of(t.value), "data": jsontext.Of(t.data), "source": jsontext.Of(t.Source), "watch": jsontext.Of(watch)}
}
