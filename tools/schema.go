package tools

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
)

// parameters is a tool's schema, with what the struct tags say that a schema
// has no place for.
type parameters struct {
	schema     *jsonschema.Schema
	validator  *jsonschema.Resolved
	text       json.RawMessage // only if foreign
	otherNames map[*jsonschema.Schema][]string
	addresses  map[*jsonschema.Schema]bool
	guarded    []string // arguments that need a grant of their own
	foreign    bool     // the schema was not derived from a struct
}

// listing is what a description of a tool needs of its parameters.
type listing struct {
	schema  json.RawMessage
	guarded []string
}

func (t *Tool) setParameters(derive func() *parameters) {
	t.listing = sync.OnceValue(func() listing {
		p := derive()
		if p.foreign {
			return listing{schema: p.text}
		}
		return listing{must(jsontext.Encode(p.schema)), p.guarded}
	})
	t.parameters = sync.OnceValue(func() *parameters {
		p := derive()
		if !p.foreign {
			p.validator = must(p.schema.Resolve(&jsonschema.ResolveOptions{ValidateDefaults: true}))
		}
		return p
	})
}

// deriveParameters panics on a faulty declaration, which is a programming
// error: calling each tool once in a test finds them all.
func deriveParameters(args reflect.Type, choices map[string][]string) *parameters {
	schema := must(jsonschema.ForType(args, &jsonschema.ForOptions{
		TypeSchemas: map[reflect.Type]*jsonschema.Schema{
			reflect.TypeFor[Address](): {Types: []string{"string", "integer"}},
			reflect.TypeFor[[]byte]():  {Type: "string", ContentEncoding: "base64"},
		},
	}))
	if schema.Properties == nil {
		// Some model servers reject an object schema with no "properties".
		schema.Properties = map[string]*jsonschema.Schema{}
	}
	p := &parameters{
		schema:     schema,
		otherNames: map[*jsonschema.Schema][]string{},
		addresses:  map[*jsonschema.Schema]bool{},
	}
	p.annotate(schema, args)
	for name, values := range choices {
		for _, value := range values {
			schema.Properties[name].Enum = append(schema.Properties[name].Enum, value)
		}
	}
	return p
}

func (p *parameters) annotate(schema *jsonschema.Schema, goType reflect.Type) {
	for goType.Kind() == reflect.Pointer {
		goType = goType.Elem()
	}
	// A null argument counts as one left out, so the schema need not offer it.
	schema.Types = slices.DeleteFunc(slices.Clone(schema.Types), func(t string) bool { return t == "null" })
	if len(schema.Types) == 1 {
		schema.Type = schema.Types[0]
	}
	if len(schema.Types) < 2 {
		schema.Types = nil
	}
	switch {
	case goType == reflect.TypeFor[Address]():
		p.addresses[schema] = true
	case schema.Items != nil:
		p.annotate(schema.Items, goType.Elem())
	case goType.Kind() == reflect.Map:
		p.annotate(schema.AdditionalProperties, goType.Elem())
	case goType.Kind() == reflect.Struct:
		for _, field := range reflect.VisibleFields(goType) {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if property := schema.Properties[name]; property != nil {
				p.annotate(property, field.Type)
				p.applyTags(name, property, field.Tag)
			}
		}
	}
}

func (p *parameters) applyTags(name string, schema *jsonschema.Schema, tag reflect.StructTag) {
	if values, ok := tag.Lookup("enum"); ok {
		item := cmp.Or(schema.Items, schema)
		var enum []any
		for value := range strings.SplitSeq(values, ",") {
			enum = append(enum, must(p.normalise(name, item, value)))
		}
		item.Enum = enum
	}
	if schema.Type == "" && schema.Types == nil && schema.Description == "" {
		schema.Description = "any value" // or the schema would be the bare true, which some servers refuse
	}
	bound := func(key string, number **float64, length, items **int) {
		text, ok := tag.Lookup(key)
		switch {
		case !ok:
		case p.addresses[schema] || schema.ContentEncoding != "":
			panic(fmt.Sprintf("tools: %q is an address or binary, so its tool must check its bounds", name))
		case schema.Type == "string":
			*length = new(must(strconv.Atoi(text)))
		case schema.Type == "array":
			*items = new(must(strconv.Atoi(text)))
		default:
			*number = new(must(strconv.ParseFloat(text, 64)))
		}
	}
	bound("min", &schema.Minimum, &schema.MinLength, &schema.MinItems)
	bound("max", &schema.Maximum, &schema.MaxLength, &schema.MaxItems)
	if text, ok := tag.Lookup("default"); ok {
		schema.Default = must(jsontext.Encode(must(p.normalise(name, schema, text))))
	}
	if others, ok := tag.Lookup("alias"); ok {
		p.otherNames[schema] = strings.Split(others, ",")
	}
	if tag.Get("grant") == "true" {
		if p.schema.Properties[name] != schema || schema.Type != "boolean" {
			panic(fmt.Sprintf("tools: %q needs a grant, so it must be a top-level bool", name))
		}
		p.guarded = append(p.guarded, name)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(fmt.Sprintf("tools: faulty declaration: %v", err))
	}
	return value
}
