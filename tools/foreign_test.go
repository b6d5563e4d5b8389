package tools

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func foreignRegistry(t *testing.T, schema string) (*Registry, error) {
	tool := New(Spec[json.RawMessage]{Name: "echo", Risk: []Class{Read}},
		func(_ context.Context, args json.RawMessage) (json.RawMessage, error) { return args, nil })
	if err := tool.SetSchema([]byte(schema)); err != nil {
		return nil, err
	}
	registry := NewRegistry(Options{})
	if err := registry.Add(tool); err != nil {
		t.Fatal(err)
	}
	return registry, nil
}

const pumpSchema = `{"$schema": "http://json-schema.org/draft-04/schema#", "required": ["n"], "additionalProperties": false,
	"$defs": {"Node": {"type": "object", "properties": {"v": {"type": "integer"}, "next": {"$ref": "#/$defs/Node"}}}},
	"properties": {"n": {"type": "integer", "maximum": 1e30}, "on": {"anyOf": [{"type": "boolean"}, {"type": "null"}]}, "any": true,
		"$ref": {"type": "string", "pattern": "^(?!x)"}, "pattern": {"type": "string", "pattern": "^a"}, "list": {"$ref": "#/$defs/Node"}}}`

func TestASchemaGivenAtRunTimeJudgesTheArguments(t *testing.T) {
	for _, test := range []struct{ schema, args, want string }{
		{"", `{"a": "1", "b": null}`, `{"a":"1","b":null}`},
		{pumpSchema, `{"n": "7", "on": "true", "any": "7", "$ref": "7"}`, `{"$ref":"7","any":"7","n":7,"on":true}`},
		{pumpSchema, `{"n": 12345678901234567890, "on": null}`, `{"n":12345678901234567890,"on":null}`},
		{pumpSchema, `{"n": 1, "list": "{\"next\": {\"next\": {}}}"}`, `{"list":{"next":{"next":{}}},"n":1}`},
		{pumpSchema, `{"n": 1, "list": {"v": "x"}}`, `echo: argument "list.v": type: x has type "string", want "integer"`},
		{pumpSchema, `{"n": 1, "pattern": "b"}`, `does not match`},
		{pumpSchema, `{"n": "seven"}`, `want "integer"`},
		{pumpSchema, `{"n": 1, "on": "x"}`, `argument "on": type: x has type "string", want "boolean"`},
		{pumpSchema, `{}`, `argument "n" is missing`},
		{pumpSchema, `{"n": 1, "lst": {}}`, `unknown argument "lst"`},
		{`{"properties": {"e": {"enum": [1, 2]}, "f": {"enum": [1, "2"]}}}`, `{"e": "1", "f": "2"}`, `{"e":1,"f":"2"}`},
		{`{"properties": {"n": {"minimum": 1}}}`, `{"n": -5}`, `argument "n": must be at least 1, got -5`},
		{`{"properties": {"n": {"items": {"exclusiveMaximum": 1e-7}}}}`, `{"n": [0.1]}`, `must be below 1e-7, got 0.1`},
		{`{"$ref": "#"}`, `{}`, `{}`},
		{`{"allOf": [{"$ref": "#/$defs/a"}], "$defs": {"a": {"not": {"not": {"$ref": "#/$defs/a"}}}}}`, `{}`, `{}`},
		{`{"properties": {"a": {"$ref": "https://example.invalid/a.json"}}}`, `{"a": 1}`, `{"a":1}`},
	} {
		registry, err := foreignRegistry(t, test.schema)
		if err != nil {
			t.Fatalf("%s: %v", test.schema, err)
		}
		reply := registry.Call(t.Context(), Principal{Origin: CLI}, Request{Tool: "echo", Args: []byte(test.args)})
		if reply.OK && string(reply.Result) != test.want || !reply.OK && (reply.Error.Code != InvalidArgs || !strings.Contains(reply.Error.Message, test.want)) {
			t.Errorf("%s gave %s %v, want %s", test.args, reply.Result, reply.Error, test.want)
		}
	}
}

func TestASchemaThatCannotServeIsRefused(t *testing.T) {
	explosive := `{"$ref": "#/$defs/0", "$defs": {`
	for i := range 40 {
		explosive += fmt.Sprintf(`"%d": {"allOf": [{"$ref": "#/$defs/%d"}, {"$ref": "#/$defs/%[2]d"}]},`, i, i+1)
	}
	for schema, want := range map[string]string{
		`[`: "unexpected end", `[]`: "must be an object", `{"type": "string"}`: "must be an object", `{"required": 1}`: "required",
		explosive + `"40": {}}}`: "written out", strings.Repeat(" ", maxSchemaBytes+1): "the limit",
	} {
		if _, err := foreignRegistry(t, schema); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %q", schema, err, want)
		}
	}
}

func FuzzSchemaAtRunTime(f *testing.F) {
	f.Add(pumpSchema, `{"n": "7", "list": {"next": {}}}`)
	f.Add(`{"properties": {"a": {"anyOf": [null]}}}`, `{"a": "1"}`)
	f.Fuzz(func(t *testing.T, schema, args string) {
		if registry, err := foreignRegistry(t, schema); err == nil {
			if reply := registry.Call(t.Context(), Principal{Origin: CLI}, Request{Tool: "echo", Args: []byte(args)}); !reply.OK && reply.Error.Code != InvalidArgs {
				t.Error(reply.Error)
			}
		}
	})
}
