package tools

import (
	"encoding/json"
	"fmt"
	"unicode/utf8"
)

// Clip shortens a JSON object to at most limit bytes, and keeps it valid: long
// strings lose their middle, long lists their end, and the object gains
// "clipped": true. Short values stay whole. limit must be at least 64.
func Clip(object json.RawMessage, limit int) json.RawMessage {
	if len(object) <= limit {
		return object
	}
	value, _ := decode(object)
	fields, ok := value.(map[string]any)
	if !ok {
		fields = map[string]any{"text": string(object)}
	}
	fields["clipped"] = true
	// Search for the most generous allowance per value that still fits.
	best := json.RawMessage(`{"clipped":true}`)
	for low, high := 0, limit; low <= high; {
		allowance := (low + high) / 2
		if attempt := must(encode(shorten(fields, allowance))); len(attempt) <= limit {
			best, low = attempt, allowance+1
		} else {
			high = allowance - 1
		}
	}
	return best
}

// shorten gives each string and each list about allowance bytes.
func shorten(value any, allowance int) any {
	switch value := value.(type) {
	case string:
		return clipText(value, allowance)
	case map[string]any:
		fields := make(map[string]any, len(value))
		for key, field := range value {
			fields[key] = shorten(field, allowance)
		}
		return fields
	case []any:
		kept, size := []any{}, 0
		for _, item := range value {
			item = shorten(item, allowance)
			if size += len(must(encode(item))) + 1; size > allowance && len(kept) > 0 {
				break
			}
			kept = append(kept, item)
		}
		return kept
	}
	return value
}

// clipText keeps the start, which says what the text is, and the end, which
// says how it turned out.
func clipText(text string, keep int) string {
	const markerRoom = 40
	if len(text) <= keep+markerRoom {
		return text
	}
	head, tail := keep*3/4, len(text)-keep/4
	for head > 0 && !utf8.RuneStart(text[head]) {
		head--
	}
	for tail < len(text) && !utf8.RuneStart(text[tail]) {
		tail++
	}
	return fmt.Sprintf("%s\n[... %d bytes omitted ...]\n%s", text[:head], tail-head, text[tail:])
}
