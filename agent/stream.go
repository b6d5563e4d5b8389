package agent

import (
	"encoding/json"
	"strings"
	"unicode/utf8"
)

// streamOf returns a [Request.OnText] that passes on only what visible finds in the
// text so far. The loop sends what is still held back once the answer is known.
func streamOf(send func(string), visible func(text string) string) func(string) {
	if send == nil {
		return nil
	}
	var text strings.Builder
	sent, looked := "", 0
	return func(piece string) {
		// A long text is looked at less often, or the work would grow with its square.
		if text.WriteString(piece); text.Len()-looked <= looked/256 {
			return
		}
		looked = text.Len()
		now := strings.TrimSpace(wholeRunes(visible(text.String())))
		if more, ok := strings.CutPrefix(now, sent); ok && more != "" {
			sent = now
			send(more)
		}
	}
}

func wholeRunes(text string) string {
	for cut := len(text) - 1; cut >= max(0, len(text)-utf8.UTFMax); cut-- {
		if utf8.RuneStart(text[cut]) && !utf8.FullRuneInString(text[cut:]) {
			return text[:cut]
		}
	}
	return text
}

// proseSoFar is the start of text that can turn out to be neither thought nor call.
func proseSoFar(text string) string {
	text = withoutThinking(text)
	if strings.HasPrefix(fence, text) || strings.IndexAny(text, "{[") == 0 || strings.HasPrefix(text, fence) {
		return ""
	}
	if at, _ := firstOf(text, callMarks()); at >= 0 {
		return text[:at]
	}
	for _, mark := range append(callMarks(), thinkStart) {
		for n := len(mark) - 1; n > 0; n-- {
			if start, ok := strings.CutSuffix(text, mark[:n]); ok {
				return start
			}
		}
	}
	return text
}

// responseSoFar is the answer in a plan that is still being written.
func responseSoFar(text string) string {
	text = withoutThinking(text)
	start := strings.IndexByte(text, '{')
	if start < 0 {
		prose, _, _ := strings.Cut(proseSoFar(text), "`")
		return prose
	}
	decoder := json.NewDecoder(strings.NewReader(text[start:]))
	_, _ = decoder.Token() // the brace
	for responds := false; ; {
		key, err := decoder.Token()
		if key == "response" && responds {
			return proseSoFar(stringSoFar(text[start+int(decoder.InputOffset()):]))
		}
		var value any
		if err != nil || decoder.Decode(&value) != nil {
			return ""
		}
		responds = responds || key == "next_action" && value == string(Respond)
	}
}

// stringSoFar reads a JSON string that follows a colon, and may lack its end.
func stringSoFar(text string) (value string) {
	text = strings.TrimLeft(text, ": \t\r\n")
	if whole, _, err := firstValue(text); err == nil {
		_ = json.Unmarshal(whole, &value) // any other value is no text
		return value
	}
	text = wholeRunes(text)
	for cut := len(text); cut > max(0, len(text)-len(`\u0000`)); cut-- { // back to before a cut escape
		if json.Unmarshal([]byte(text[:cut]+`"`), &value) == nil {
			return strings.TrimSuffix(value, "\ufffd") // half of a surrogate pair
		}
	}
	return ""
}
