package mqtt

import (
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

// latestExpiry, in Unix seconds, is in the year 5138. Any time since 1973 is past it in milliseconds.
const latestExpiry int64 = 1e11

func parseExpires(value json.RawMessage) (time.Time, *tools.Error) {
	const hint = `give an RFC 3339 time with its zone, such as "2031-05-01T18:00:00Z", or Unix seconds, as from date -d '+5 min' +%%s`
	text := string(value)
	if text == "null" {
		return time.Time{}, nil
	}
	_ = json.Unmarshal(value, &text) // a number stays as it is
	text = strings.TrimSpace(text)
	if at, err := time.Parse(time.RFC3339, strings.Replace(strings.ToUpper(text), " ", "T", 1)); err == nil {
		// Clamped, so that it is never the zero time, which means no expiry.
		return time.Unix(min(max(at.Unix(), 0), latestExpiry), int64(at.Nanosecond())).UTC(), nil
	}
	switch seconds, err := strconv.ParseFloat(text, 64); {
	case err == nil && seconds > float64(latestExpiry):
		return time.Time{}, badRequest("expires is %s, which is too large for seconds", names.Quote(text)).WithHint(hint)
	case err == nil && seconds >= 0:
		return time.UnixMilli(int64(seconds * 1000)).UTC(), nil
	}
	return time.Time{}, badRequest("expires is %s, which is not a time", names.Quote(text)).WithHint(hint)
}
