package tools

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/edgeclaw/edgeclaw/internal/names"
)

// normalise converts one argument to its declared type where the meaning is
// certain, and otherwise says what was expected.
func (p *parameters) normalise(name string, schema *jsonschema.Schema, value any) (any, error) {
	mismatch := func() *Error {
		return Errorf(InvalidArgs, "argument %q must be %s, got %s", name, p.expectation(schema), show(value))
	}
	switch schema.Type {
	case "object":
		object, ok := unquoted(value).(map[string]any)
		if !ok {
			return nil, mismatch()
		}
		return p.normaliseObject(name+".", schema, object)
	case "array":
		list, ok := unquoted(value).([]any)
		if !ok {
			list = []any{value}
		}
		if !within(len(list), schema.MinItems, schema.MaxItems) {
			return nil, mismatch()
		}
		return p.normaliseList(name, schema.Items, list)
	case "":
		if !p.addresses[schema] {
			return value, nil // the tool takes any JSON here
		}
	}
	text, ok := scalarText(value)
	if !ok {
		return nil, mismatch()
	}
	if converted, ok := p.convert(schema, text); ok {
		return converted, nil
	}
	if nearest := names.Nearest(text, choices(schema)); nearest != "" {
		return nil, mismatch().WithHint("did you mean %q?", nearest)
	}
	return nil, mismatch()
}

func (p *parameters) normaliseList(name string, item *jsonschema.Schema, list []any) (_ []any, err error) {
	for i := range list {
		if list[i], err = p.normalise(fmt.Sprintf("%s[%d]", name, i), item, list[i]); err != nil {
			return nil, err
		}
	}
	return list, nil
}

func scalarText(value any) (string, bool) {
	switch value := value.(type) {
	case float64: // adapters may write Go numbers
		return strconv.FormatFloat(value, 'f', -1, 64), true
	case string:
		return value, true
	case json.Number, bool, int, int64:
		return fmt.Sprint(value), true
	}
	return "", false
}

func (p *parameters) convert(schema *jsonschema.Schema, text string) (any, bool) {
	value, ok := p.convertType(schema, text)
	if !ok || schema.Enum == nil {
		return value, ok
	}
	for _, choice := range schema.Enum {
		if strings.EqualFold(fmt.Sprint(choice), strings.TrimSpace(fmt.Sprint(value))) {
			return choice, true
		}
	}
	return nil, false
}

func (p *parameters) convertType(schema *jsonschema.Schema, text string) (any, bool) {
	switch {
	case p.addresses[schema]:
		address, ok := parseAddress(text)
		return address.String(), ok
	case schema.Type == "integer":
		number, ok := parseInteger(text)
		return number, ok && within(float64(number), schema.Minimum, schema.Maximum)
	case schema.Type == "number":
		number, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
		finite := err == nil && !math.IsNaN(number) && !math.IsInf(number, 0)
		return number, finite && within(number, schema.Minimum, schema.Maximum)
	case schema.Type == "boolean":
		switch strings.ToLower(strings.TrimSpace(text)) {
		case "true", "yes", "1":
			return true, true
		case "false", "no", "0":
			return false, true
		}
		return nil, false
	case schema.ContentEncoding != "":
		return canonicalBase64(text)
	}
	return text, within(utf8.RuneCountInString(text), schema.MinLength, schema.MaxLength)
}

// canonicalBase64 also takes wrapped lines, missing padding and the URL
// alphabet, which is what base64(1) and other languages' libraries produce.
func canonicalBase64(text string) (string, bool) {
	text = strings.Map(func(r rune) rune {
		switch r {
		case ' ', '\t', '\r', '\n':
			return -1
		case '-':
			return '+'
		case '_':
			return '/'
		}
		return r
	}, text)
	bare := strings.TrimRight(text, "=")
	if padding := (4 - len(bare)%4) % 4; len(text) != len(bare)+padding {
		text = bare + "==="[:padding]
	}
	foreign := func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '/' || r > '9') && r != '+'
	}
	return text, len(bare)%4 != 1 && !strings.ContainsFunc(bare, foreign)
}

func choices(schema *jsonschema.Schema) []string {
	var list []string
	for _, choice := range schema.Enum {
		list = append(list, fmt.Sprint(choice))
	}
	return list
}

func within[N int | float64](value N, least, most *N) bool {
	return (least == nil || value >= *least) && (most == nil || value <= *most)
}

// expectation words a schema for an error message.
func (p *parameters) expectation(schema *jsonschema.Schema) string {
	switch {
	case p.addresses[schema]:
		return `an address, such as 256 or "0x100"`
	case schema.Enum != nil:
		return "one of " + strings.Join(choices(schema), ", ")
	case schema.ContentEncoding != "":
		return "base64 text"
	}
	switch schema.Type {
	case "integer":
		return "a whole number" + bounds(schema.Minimum, schema.Maximum, "")
	case "number":
		return "a number" + bounds(schema.Minimum, schema.Maximum, "")
	case "boolean":
		return "true or false"
	case "string":
		return "text" + bounds(schema.MinLength, schema.MaxLength, " characters")
	case "array":
		return "a list" + bounds(schema.MinItems, schema.MaxItems, " items")
	case "object":
		return "a JSON object"
	}
	return "a value"
}

func bounds[N int | float64](least, most *N, unit string) string {
	plain := func(n *N) string { return strconv.FormatFloat(float64(*n), 'f', -1, 64) }
	switch {
	case least != nil && most != nil:
		return " of " + plain(least) + " to " + plain(most) + unit
	case least != nil:
		return " of " + plain(least) + " or more" + unit
	case most != nil:
		return " of at most " + plain(most) + unit
	}
	return ""
}

func show(value any) string {
	switch value := value.(type) {
	case nil:
		return "null"
	case string:
		return names.Quote(value)
	case map[string]any:
		return "an object"
	case []any:
		return fmt.Sprintf("a list of %d", len(value))
	}
	return fmt.Sprintf("%.40s", fmt.Sprint(value))
}
