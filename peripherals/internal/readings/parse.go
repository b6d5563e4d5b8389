// Package readings finds named numbers in a board's console lines, and keeps the
// latest of each in memory.
package readings

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Rule says where one reading is: after Key, or in Pattern's first group.
type Rule struct {
	Name, Key string
	Pattern   *regexp.Regexp
	// Unit replaces the one that is printed.
	Unit string
	// ExactCase is for a key that differs from another only by case.
	ExactCase bool
}

// units are what may follow a number. Anything else that touches one is taken for
// the start of another line, as after a reset.
const units = " % %RH RH C F K °C °F ° *C *F degC degF deg V mV A mA uA µA W mW kW Wh kWh mAh Ω ohm Hz kHz MHz rpm " +
	"Pa hPa kPa mbar bar psi mmHg inHg ppm ppb lx lux dB dBm pH us µs ms s min h mm cm m km in g kg mg ml mL l L m/s km/h L/min ug/m3 µg/m³ "

// Parse calls found for each rule, by its index, that the line gives a reading.
func Parse(rules []Rule, raw []byte, found func(rule int, value float64, unit string)) {
	line, ok := clean(raw)
	if !ok {
		return
	}
	var object map[string]any
	isJSON := strings.HasPrefix(line, "{")
	if isJSON && json.Unmarshal([]byte(line), &object) != nil {
		object = nil
	}
	for i, rule := range rules {
		var value float64
		var unit string
		switch {
		case rule.Pattern != nil:
			value, unit, ok = rule.inPattern(line)
		case isJSON:
			value, unit, ok = rule.inJSON(object, rule.Key)
		default:
			value, unit, ok = rule.inPairs(line)
		}
		if ok {
			found(i, value, cmp.Or(rule.Unit, unit))
		}
	}
}

// clean refuses a line with signs of noise or a wrong speed.
func clean(raw []byte) (string, bool) {
	line := string(raw)
	if !utf8.ValidString(line) {
		line = strings.ReplaceAll(line, "\xb0", "°") // as in Latin-1, which many sketches print
	}
	noise := func(r rune) bool { return r == utf8.RuneError || r != '\t' && unicode.IsControl(r) }
	return strings.TrimSpace(strings.TrimPrefix(line, "\ufeff")), !strings.ContainsFunc(line, noise)
}

func (r Rule) inPattern(line string) (value float64, unit string, ok bool) {
	match := r.Pattern.FindStringSubmatch(line)
	if match == nil {
		return 0, "", false
	}
	return r.scan(match[1])
}

func (r Rule) inJSON(object map[string]any, path string) (value float64, unit string, ok bool) {
	switch field := r.field(object, path).(type) {
	case float64:
		return field, "", true
	case bool:
		return r.scan(strconv.FormatBool(field))
	case string:
		return r.scan(field)
	}
	if head, rest, nested := strings.Cut(path, "."); nested {
		inner, _ := r.field(object, head).(map[string]any)
		return r.inJSON(inner, rest)
	}
	return 0, "", false
}

func (r Rule) field(object map[string]any, key string) (field any) {
	if exact, has := object[key]; has {
		return exact
	}
	for other, value := range object {
		if r.sameKey(other, key) {
			if field != nil {
				return nil // either could be meant
			}
			field = value
		}
	}
	return field
}

func (r Rule) sameKey(a, b string) bool { return a == b || !r.ExactCase && strings.EqualFold(a, b) }

// inPairs gives nothing for a key that the line has twice, since either could be meant.
func (r Rule) inPairs(line string) (value float64, unit string, ok bool) {
	var exact, folded []string
	for at := range len(line) {
		if line[at] != '=' && line[at] != ':' {
			continue
		}
		before := strings.TrimRight(line[:at], " \t")
		start := len(before) - len(r.Key)
		if start < 0 || !r.sameKey(before[start:], r.Key) {
			continue
		}
		switch previous, _ := utf8.DecodeLastRuneInString(before[:start]); {
		case unicode.IsLetter(previous), unicode.IsDigit(previous), strings.ContainsRune("_-./", previous):
		case before[start:] == r.Key:
			exact = append(exact, line[at+1:])
		default:
			folded = append(folded, line[at+1:])
		}
	}
	if exact == nil {
		exact = folded
	}
	if len(exact) != 1 {
		return 0, "", false
	}
	return r.scan(exact[0])
}

// scan reads the value with which text starts.
func (r Rule) scan(text string) (value float64, unit string, ok bool) {
	word, rest := cutWord(text)
	if state := slices.Index([]string{"off", "on", "false", "true"}, strings.ToLower(word)); state >= 0 {
		return float64(state % 2), "", !isKey(rest)
	}
	size := numberSize(word)
	value, err := strconv.ParseFloat(word[:size], 64)
	// "21,5" is a decimal comma, or two numbers.
	if err != nil || len(rest) > 1 && rest[0] == ',' && isDigit(rest[1]) {
		return 0, "", false
	}
	if unit = strings.TrimSuffix(word[size:], "."); unit != "" {
		return value, unit, r.isUnit(unit)
	}
	if next, after := cutWord(rest); r.isUnit(next) && !isKey(after) {
		unit = next
	}
	return value, unit, true
}

func (r Rule) isUnit(word string) bool {
	return word != "" && (word == r.Unit || strings.Contains(units, " "+word+" "))
}

// isKey reports whether the word before rest is the next pair's key.
func isKey(rest string) bool { return strings.IndexAny(strings.TrimLeft(rest, " \t"), "=:") == 0 }

func cutWord(text string) (word, rest string) {
	text = strings.TrimLeft(text, " \t")
	if end := strings.IndexAny(text, " \t,;|&)]"); end >= 0 {
		return text[:end], text[end:]
	}
	return text, ""
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

// numberSize takes in only what a decimal number has, and so not "nan" or "inf".
func numberSize(word string) (size int) {
	for i := 0; i < len(word) && strings.IndexByte("+-.eE0123456789", word[i]) >= 0; i++ {
		if isDigit(word[i]) {
			size = i + 1
		}
	}
	return size
}
