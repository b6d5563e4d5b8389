package tools

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/names"
)

const (
	maxSchemaBytes = 64 << 10
	// maxSchemaValues bounds a schema once its references are written out.
	maxSchemaValues = 20_000
)

// SetSchema gives a tool whose arguments are a [json.RawMessage] a JSON schema that is
// known only at run time, such as a plug-in's. An empty one takes any object. Call it
// before the tool is registered.
//
// Callers are shown the schema with its references written out. What cannot be checked
// is left to the tool: a reference to another file or to itself, and a pattern that
// package regexp does not take.
func (t *Tool) SetSchema(schema json.RawMessage) error {
	text, err := selfContained(schema)
	if err == nil {
		_, err = foreignParameters(text)
	}
	if err != nil {
		return fmt.Errorf("the schema is not usable: %w", err)
	}
	t.setParameters(func() *parameters { return must(foreignParameters(text)) })
	return nil
}

func foreignParameters(text json.RawMessage) (_ *parameters, err error) {
	p := &parameters{text: text, foreign: true}
	if err := json.Unmarshal(text, &p.schema); err != nil {
		return nil, err
	}
	p.validator, err = p.schema.Resolve(nil)
	return p, err
}

func selfContained(text json.RawMessage) (json.RawMessage, error) {
	if len(text) > maxSchemaBytes {
		return nil, fmt.Errorf("it has %d bytes, and the limit is %d", len(text), maxSchemaBytes)
	}
	if len(text) == 0 {
		text = []byte("{}")
	}
	root, err := decode(text)
	if err != nil {
		return nil, err
	}
	w := schemaWriter{root: root, room: maxSchemaValues}
	schema, _ := w.write(root, []string{"#"}).(map[string]any)
	switch {
	case w.room < 0:
		return nil, fmt.Errorf("with its references written out it has over %d values", maxSchemaValues)
	case schema == nil || schema["type"] != nil && schema["type"] != "object":
		return nil, errors.New(`it must be an object whose "type" is "object"`)
	}
	// Some model servers reject a schema with no "properties", or one that is the bare true.
	schema["type"] = "object"
	if schema["properties"] == nil {
		schema["properties"] = map[string]any{}
	}
	properties, _ := schema["properties"].(map[string]any)
	for name, property := range properties {
		if property == true {
			properties[name] = map[string]any{"description": "any value"}
		}
	}
	return jsontext.Encode(schema)
}

// schemaWriter copies a schema without references. A circle of them would
// overflow the validator's stack, which no recover survives.
type schemaWriter struct {
	root any
	room int
}

func (w *schemaWriter) write(value any, following []string) any {
	if w.room--; w.room < 0 {
		return nil
	}
	switch value := value.(type) {
	case []any:
		list := make([]any, len(value))
		for i, item := range value {
			list[i] = w.write(item, following)
		}
		return list
	case map[string]any:
		return w.writeObject(value, following)
	}
	return value
}

func (w *schemaWriter) writeObject(given map[string]any, following []string) map[string]any {
	schema := map[string]any{}
	if reference, ok := given["$ref"].(string); ok && !slices.Contains(following, reference) {
		target, _ := w.write(w.find(reference), append(slices.Clip(following), reference)).(map[string]any)
		maps.Copy(schema, target)
	}
	for keyword, value := range given {
		named, isNamed := value.(map[string]any)
		switch pattern, _ := value.(string); {
		case strings.HasPrefix(keyword, "$"), keyword == "definitions":
		case keyword == "pattern" && !compiles(pattern):
		case keyword == "const", keyword == "enum", keyword == "default", keyword == "examples":
			schema[keyword] = value
			w.room -= len(jsontext.Of(value)) / 16
		case isNamed && (keyword == "properties" || keyword == "patternProperties" || keyword == "dependentSchemas"):
			written := map[string]any{}
			for name, inner := range named {
				written[name] = w.write(inner, following)
			}
			schema[keyword] = written
		default:
			schema[keyword] = w.write(value, following)
			w.room -= (len(keyword) + len(pattern)) / 16
		}
	}
	return schema
}

// find follows a JSON pointer within the schema, and returns nil for any other reference.
func (w *schemaWriter) find(reference string) any {
	pointer, local := strings.CutPrefix(reference, "#/")
	if !local {
		return nil
	}
	found := w.root
	for step := range strings.SplitSeq(pointer, "/") {
		object, _ := found.(map[string]any)
		found = object[strings.NewReplacer("~1", "/", "~0", "~").Replace(step)]
	}
	return found
}

func compiles(pattern string) bool {
	_, err := regexp.Compile(pattern)
	return err == nil
}

// checkForeign converts only what the command line cannot type: text where the
// schema takes none. All else reaches the tool as it was sent.
func (p *parameters) checkForeign(args map[string]any) error {
	for _, name := range slices.Sorted(maps.Keys(args)) {
		property := p.schema.Properties[name]
		if others := p.schema.AdditionalProperties; property == nil && others != nil && others.Not != nil && p.schema.PatternProperties == nil {
			return Errorf(InvalidArgs, "unknown argument %s", names.Quote(name)).
				WithHint("%s", names.Suggest(name, slices.Sorted(maps.Keys(p.schema.Properties))))
		}
		if text, isText := args[name].(string); isText && property != nil && !takesText(property) {
			if value, err := decode([]byte(text)); err == nil {
				args[name] = value
			}
		}
	}
	for _, name := range p.schema.Required {
		if _, given := args[name]; !given {
			return Errorf(InvalidArgs, "argument %s is missing", names.Quote(name)).WithHint("give %s", strings.Join(p.schema.Required, ", "))
		}
	}
	var plain any // the validator takes a json.Number for text
	if err := json.Unmarshal(jsontext.Of(args), &plain); err != nil {
		return err
	}
	if err := p.validator.Validate(plain); err != nil {
		return p.inArgumentTerms(err.Error())
	}
	return nil
}

// inArgumentTerms rewrites the validator's "validating root: validating /properties/n: why".
func (p *parameters) inArgumentTerms(complaint string) error {
	var place string
	for strings.HasPrefix(complaint, "validating ") {
		place, complaint, _ = strings.Cut(strings.TrimPrefix(complaint, "validating "), ": ")
	}
	// Of a choice, such as Python's Optional[int], the first is what was most likely meant.
	if _, first, isChoice := strings.Cut(complaint, "]:\nvalidating "); isChoice && strings.HasPrefix(complaint, "anyOf: ") {
		first, _, _ = strings.Cut(first, "\n")
		_, complaint, _ = strings.Cut(first, ": ")
	}
	complaint = p.inDecimals(place, complaint)
	if path, ok := strings.CutPrefix(place, "/properties/"); ok {
		return Errorf(InvalidArgs, "argument %s: %s", names.Quote(strings.ReplaceAll(path, "/properties/", ".")), complaint)
	}
	return Errorf(InvalidArgs, "%s", complaint)
}

// inDecimals rewrites the validator's "minimum: 1/4 is less than 0.500000".
func (p *parameters) inDecimals(place, complaint string) string {
	keyword, rest, _ := strings.Cut(complaint, ": ")
	bound := map[string]string{
		"minimum": "at least", "maximum": "at most", "exclusiveMinimum": "above", "exclusiveMaximum": "below", "multipleOf": "a multiple of",
	}[keyword]
	root, _ := decode(p.text) // it has been parsed before
	limit := (&schemaWriter{root: root}).find("#" + place + "/" + keyword)
	var above, below float64
	if n, _ := fmt.Sscanf(rest, "%g/%g", &above, &below); n < 2 || bound == "" || limit == nil {
		return complaint
	}
	return fmt.Sprintf("must be %s %v, got %s", bound, limit, jsontext.Of(above/below))
}

func takesText(schema *jsonschema.Schema) bool {
	if schema == nil {
		return true
	}
	if schema.Type != "" || schema.Types != nil {
		return schema.Type == "string" || slices.Contains(schema.Types, "string")
	}
	if len(schema.Enum) > 0 {
		return slices.ContainsFunc(schema.Enum, func(choice any) bool { _, isText := choice.(string); return isText })
	}
	choices := slices.Concat(schema.AnyOf, schema.OneOf)
	return len(choices) == 0 || slices.ContainsFunc(choices, takesText)
}
