package cron

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// fromPhrase rewrites a schedule in words, such as "weekdays at 9am", as one of
// the others. What it does not know it leaves as it is.
func fromPhrase(fields []string) []string {
	words := strings.Fields(strings.ToLower(strings.Join(fields, " ")))
	if len(words) == 0 {
		return fields
	}
	first, rest := words[0], words[1:]
	if first == "at" || first == "in" {
		return append([]string{"@" + first}, fields[1:]...)
	}
	if first == "every" && len(rest) > 0 {
		if rest[0][0] >= '0' && rest[0][0] <= '9' {
			return append([]string{"@every"}, rest...)
		}
		first, rest = rest[0], rest[1:]
	}
	if whole := map[string]string{
		"second": "@every 1s", "minute": "* * * * *", "hour": "@hourly", "hourly": "@hourly",
		"week": "@weekly", "weekly": "@weekly", "month": "@monthly", "monthly": "@monthly", "year": "@yearly", "yearly": "@yearly",
	}[first]; whole != "" && len(rest) == 0 {
		return strings.Fields(whole)
	}
	days := weekdays(first)
	if len(rest) > 1 && rest[0] == "at" {
		rest = rest[1:]
	}
	at, ok := timeOfDay(strings.Join(rest, ""))
	if days == "" || !ok {
		return fields
	}
	return strings.Fields(fmt.Sprintf("%d %d * * %s", at.Minute(), at.Hour(), days))
}

// weekdays gives a cron expression's last field, or "".
func weekdays(word string) string {
	word = strings.TrimSuffix(word, "s")
	for day := time.Sunday; day <= time.Saturday; day++ {
		if strings.EqualFold(word, day.String()) {
			return strconv.Itoa(int(day))
		}
	}
	return map[string]string{"day": "*", "daily": "*", "weekday": "1-5", "weekend": "0,6"}[word]
}

func timeOfDay(text string) (time.Time, bool) {
	if same, known := map[string]string{"": "0", "midnight": "0", "noon": "12"}[text]; known {
		text = same
	}
	for _, layout := range []string{"15:04", "15", "3:04pm", "3pm"} {
		if at, err := time.Parse(layout, text); err == nil {
			return at, true
		}
	}
	return time.Time{}, false
}

// joinUnits turns the words "90", "minutes" into the one part "90m".
func joinUnits(words []string) (parts []string) {
	for _, word := range words {
		unit := map[string]string{"second": "s", "sec": "s", "minute": "m", "min": "m", "hour": "h", "day": "d", "week": "w"}[strings.TrimSuffix(strings.ToLower(word), "s")]
		if last := len(parts) - 1; unit != "" && last >= 0 && strings.Trim(parts[last], "0123456789.") == "" {
			parts[last] += unit
		} else {
			parts = append(parts, word)
		}
	}
	return parts
}
