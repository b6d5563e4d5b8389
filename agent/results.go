package agent

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	readOnName = "result_read"
	// maxResult is about a thousand tokens, a quarter of a small model's context.
	maxResult = 4 << 10
	// noteRoom is what a note for the model may add to a result.
	noteRoom = 96
	// maxWholes is how many clipped results a prompt keeps whole.
	maxWholes = 8
	// maxLogs leaves room for the answer in a tool's result.
	maxLogs = 192 << 10
)

// wholeResults are the latest clipped results of one prompt, as plain text.
type wholeResults struct {
	mu   sync.Mutex
	kept []wholeResult
}

type wholeResult struct{ id, text string }

// fit clips a result, and says in it how to get the rest.
func (l *loop) fit(result json.RawMessage, limit int) json.RawMessage {
	if len(result) <= limit {
		return result
	}
	clipped := tools.Clip(result, limit-noteRoom)
	if !l.toolbox.readsOn {
		return annotate(clipped, "read_on", "call again, and ask for a smaller part")
	}
	whole, shown := plainText(result), plainText(clipped)
	offset := 0
	for offset < min(len(whole), len(shown)) && whole[offset] == shown[offset] {
		offset++
	}
	l.toolbox.load(readOnName)
	return annotate(clipped, "read_on", fmt.Sprintf("%s with id %s and offset %d", readOnName, l.wholes.keep(whole), offset))
}

// abridged shortens the records of a long prompt. The registry would drop the last
// of them instead, though their calls have taken effect.
func abridged(records []Record) []Record {
	for limit := maxResult / 2; limit >= 64 && len(jsontext.Of(records)) > maxLogs; limit /= 2 {
		records = slices.Clone(records)
		for i := range records {
			record := &records[i]
			record.Args, record.Result = tools.Clip(record.Args, limit), tools.Clip(record.Result, limit)
			if record.Error != nil {
				record.Error = new(*record.Error)
				record.Error.Details = tools.Clip(record.Error.Details, limit)
			}
		}
	}
	return records
}

// keep names a text by its hash, so that an id from an earlier prompt finds no other.
func (w *wholeResults) keep(text string) (id string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	sum := sha256.Sum256([]byte(text))
	id = fmt.Sprintf("r%x", sum[:3])
	w.kept = append(w.kept, wholeResult{id, text})
	w.kept = slices.Delete(w.kept, 0, max(0, len(w.kept)-maxWholes))
	return id
}

func (w *wholeResults) find(id string) (text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, whole := range w.kept {
		if strings.EqualFold(whole.id, id) {
			text = whole.text
		}
	}
	return text
}

// plainText gives each field, and each item of a list, a line. JSON inside a JSON
// string would be mostly backslashes.
func plainText(result json.RawMessage) string {
	var fields map[string]any
	if jsontext.Decode(result, &fields) != nil {
		return string(result)
	}
	delete(fields, "clipped")
	var text strings.Builder
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		items, isList := fields[key].([]any)
		if !isList {
			items = []any{fields[key]}
		}
		text.WriteString(key + ": ")
		for _, item := range items {
			line, isText := item.(string)
			if !isText {
				line = string(jsontext.Of(item))
			}
			text.WriteString(line + "\n")
		}
	}
	return text.String()
}

type readOnArgs struct {
	ID     string `json:"id" max:"64"`
	Offset int    `json:"offset,omitempty" min:"0"`
}

type page struct {
	Text string `json:"text"`
	// Next is left out at the end.
	Next  int `json:"next_offset,omitempty"`
	Total int `json:"total"`
}

func readOnTool() *tools.Tool {
	return tools.New(tools.Spec[readOnArgs]{
		Name: readOnName, Description: "Read on in a clipped result.",
		Risk: []tools.Class{tools.Read}, HideFromModel: true, // the toolbox shows it where it is of use
	}, func(ctx context.Context, args readOnArgs) (page, error) {
		text := ""
		if l := loopOf(ctx); l != nil {
			text = l.wholes.find(args.ID)
		}
		switch {
		case text == "":
			return page{}, tools.Errorf(tools.NotFound, "there is no result %s: a prompt keeps its last %d clipped ones, until it ends", names.Quote(args.ID), maxWholes).
				WithHint("make the call again")
		case args.Offset >= len(text):
			return page{}, tools.Errorf(tools.InvalidArgs, "the result has only %d bytes", len(text)).WithHint("you have read it all")
		}
		return pageOf(text, args.Offset), nil
	})
}

// pageOf returns as much from offset on as needs no clipping.
func pageOf(text string, offset int) page {
	for offset > 0 && !utf8.RuneStart(text[offset]) {
		offset--
	}
	for size := maxResult; ; size = size * 7 / 8 {
		part := page{Text: text[offset:], Total: len(text)}
		if len(part.Text) > size {
			part.Text = wholeRunes(part.Text[:size])
			part.Next = offset + len(part.Text)
		}
		if len(jsontext.Of(part)) <= maxResult-noteRoom {
			return part
		}
	}
}
