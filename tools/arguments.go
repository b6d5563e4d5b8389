package tools

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"runtime/debug"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/names"
)

const (
	// maxArguments leaves room for a firmware image as HEX in base64.
	maxArguments = 32 << 20
	// hugeArguments are much of a small host's memory.
	hugeArguments = 4 << 20
)

// Conform returns arguments as the gate would hand them to t, or its refusal of them.
// It judges no caller and runs nothing.
func (t *Tool) Conform(args json.RawMessage) (json.RawMessage, error) {
	checked, err := t.check(args, nil)
	if err != nil {
		return nil, err
	}
	return jsontext.Encode(checked)
}

func (t *Tool) check(raw json.RawMessage, forAlias Adapter) (map[string]any, error) {
	args, err := t.parameters().check(raw, forAlias, t.adapt)
	if err != nil {
		invalid := AsError(fmt.Errorf("%s: %w", t.name, err))
		invalid.Code = InvalidArgs
		return nil, invalid
	}
	return args, nil
}

// check turns a caller's arguments into ones that satisfy the schema.
func (p *parameters) check(raw json.RawMessage, adapters ...Adapter) (map[string]any, error) {
	args, err := decodeArguments(raw)
	if err != nil {
		return nil, err
	}
	// Approval comes from a person. An argument that claims it grants nothing.
	for _, claim := range []string{"approved", "allow_unsafe"} {
		if p.schema.Properties[claim] == nil {
			delete(args, claim)
		}
	}
	for _, adapt := range adapters {
		if adapt == nil {
			continue
		}
		if err := adapt(args); err != nil {
			return nil, err
		}
	}
	if p.foreign {
		return args, p.checkForeign(args)
	}
	if args, err = p.normaliseObject("", p.schema, args); err != nil {
		return nil, err
	}
	return args, p.validator.Validate(args)
}

func decodeArguments(raw json.RawMessage) (map[string]any, error) {
	if raw = bytes.TrimPrefix(raw, []byte("\ufeff")); len(bytes.TrimSpace(raw)) == 0 {
		return map[string]any{}, nil
	}
	if !utf8.Valid(raw) { // package json would quietly put U+FFFD in its place
		return nil, Errorf(InvalidArgs, "the arguments are not UTF-8 text").WithHint("convert them, as with iconv -f CP1252 -t UTF-8")
	}
	if len(raw) > hugeArguments { // the buffers that they came through must go before one more copy is made
		debug.FreeOSMemory()
	}
	value, err := decode(raw)
	if err != nil {
		return nil, fmt.Errorf("the arguments are not valid JSON: %w", err)
	}
	if value == nil || value == "" {
		return map[string]any{}, nil
	}
	args, ok := unquoted(value).(map[string]any)
	if !ok {
		return nil, Errorf(InvalidArgs, "the arguments must be a JSON object, got %s", show(value)).
			WithHint(`write them as {"name": value}`)
	}
	return args, nil
}

// unquoted opens an object or list that was sent inside a string, as models
// and shells do.
func unquoted(value any) any {
	if text, ok := value.(string); ok {
		switch inner, _ := decode([]byte(text)); inner.(type) {
		case map[string]any, []any:
			return inner
		}
	}
	return value
}

func (p *parameters) normaliseObject(prefix string, schema *jsonschema.Schema, given map[string]any) (map[string]any, error) {
	object := make(map[string]any, len(given))
	spelling := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(given)) {
		name, property := p.property(schema, key)
		if property == nil {
			return nil, unknownArgument(prefix, key, schema)
		}
		if given[key] == nil && schema.Properties[name] != nil {
			continue
		}
		if earlier, twice := spelling[name]; twice {
			return nil, Errorf(InvalidArgs, "%q and %q are the same argument", prefix+earlier, prefix+key).
				WithHint("give only %q", prefix+name)
		}
		value, err := p.normalise(prefix+name, property, given[key])
		if err != nil {
			return nil, err
		}
		object[name], spelling[name] = value, key
	}
	for _, name := range schema.PropertyOrder {
		if _, present := object[name]; present {
			continue
		}
		property := schema.Properties[name]
		if property.Default != nil {
			object[name] = must(p.normalise(name, property, must(decode(property.Default))))
		} else if slices.Contains(schema.Required, name) {
			return nil, Errorf(InvalidArgs, "argument %q is missing", prefix+name).
				WithHint("%s", strings.TrimSuffix("give "+p.expectation(property)+": "+property.Description, ": "))
		}
	}
	return object, nil
}

// property finds the argument that key spells, or returns a nil schema.
func (p *parameters) property(schema *jsonschema.Schema, key string) (string, *jsonschema.Schema) {
	if property := schema.Properties[key]; property != nil {
		return key, property
	}
	folded := names.Fold(key)
	spells := func(name string) bool { return names.Fold(name) == folded }
	for _, name := range schema.PropertyOrder {
		property := schema.Properties[name]
		if spells(name) || slices.ContainsFunc(p.otherNames[property], spells) {
			return name, property
		}
	}
	if others := schema.AdditionalProperties; others != nil && others.Not == nil {
		return key, others
	}
	return key, nil
}

func unknownArgument(prefix, key string, schema *jsonschema.Schema) error {
	err := Errorf(InvalidArgs, "unknown argument %s", names.Quote(prefix+key))
	if len(schema.PropertyOrder) == 0 {
		return err.WithHint("it takes no arguments")
	}
	return err.WithHint("%s", names.Suggest(key, schema.PropertyOrder))
}

// summarise gives the arguments as a person should see them: binary data is named by
// its size and hash, and a text of over longestText bytes loses its middle.
func (p *parameters) summarise(args map[string]any, longestText int) json.RawMessage {
	summary := maps.Clone(args)
	for name, value := range args {
		text, _ := value.(string)
		if property := p.schema.Properties[name]; property != nil && property.ContentEncoding != "" {
			hash := sha256.New()
			size, _ := io.Copy(hash, base64.NewDecoder(base64.StdEncoding, strings.NewReader(text))) // check has accepted it
			summary[name] = fmt.Sprintf("%d bytes, sha256 %x", size, hash.Sum(nil))
		} else if len(text) > longestText {
			summary[name] = fmt.Sprintf("%d bytes: %s", len(text), clipText(text, longestText/2))
		}
	}
	return must(jsontext.Encode(summary))
}
