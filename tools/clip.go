package tools

import (
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
)

// Clip shortens a JSON object to at most limit bytes, and keeps it valid: long
// strings lose their middle, long lists their end, and the object gains
// "clipped": true. Short values stay whole. limit must be at least 64.
func Clip(object json.RawMessage, limit int) json.RawMessage {
	if len(object) <= limit {
		return object
	}
	value, _ := decode(object)
	if fields, ok := value.(map[string]any); ok {
		if clipped := fit(fields, limit); clipped != nil {
			return clipped
		}
	}
	// It is no object, or its keys alone are too long.
	if clipped := fit(map[string]any{"text": string(object)}, limit); clipped != nil {
		return clipped
	}
	return json.RawMessage(`{"clipped":true}`)
}

// fit searches for the most generous allowance per value that keeps within
// limit, and returns nil if none does.
func fit(fields map[string]any, limit int) json.RawMessage {
	fields["clipped"] = true
	var best any
	for low, high := 0, limit; low <= high; {
		allowance := (low + high) / 2
		if attempt, size := shorten(fields, allowance); size <= limit {
			best, low = attempt, allowance+1
		} else {
			high = allowance - 1
		}
	}
	if best == nil {
		return nil
	}
	return must(jsontext.Encode(best))
}

// shorten gives each string and each list about allowance bytes. It adds up the
// size as JSON on its way, because encoding each level would be quadratic in depth.
func shorten(value any, allowance int) (_ any, size int) {
	switch whole := value.(type) {
	case string:
		text := clipText(whole, allowance)
		return text, textSize(text)
	case json.Number:
		return value, len(whole)
	case map[string]any:
		fields := make(map[string]any, len(whole))
		for key, field := range whole {
			field, fieldSize := shorten(field, allowance)
			fields[key], size = field, size+textSize(key)+len(":,")+fieldSize
		}
		return fields, max(size+1, len("{}"))
	case []any:
		kept := []any{}
		for _, item := range whole {
			item, itemSize := shorten(item, allowance)
			if size+itemSize > allowance && len(kept) > 0 {
				break
			}
			kept, size = append(kept, item), size+itemSize+len(",")
		}
		return kept, max(size+1, len("[]"))
	}
	return value, len("false") // or true, or null
}

// textSize is the length of text as JSON. Most text needs no encoder to tell.
func textSize(text string) int {
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\\' }) {
		return len(must(jsontext.Encode(text)))
	}
	return len(text) + len(`""`)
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
