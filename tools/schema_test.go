package tools_test

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/edgeclaw/edgeclaw/tools"
)

func declared[A any]() *tools.Tool { return echo(tools.Spec[A]{Name: "probe"}) }

func TestSchemaFollowsTheDeclaration(t *testing.T) {
	type Embedded struct {
		Board string `json:"board,omitempty"`
	}
	for name, test := range map[string]struct {
		tool *tools.Tool
		want string // besides type and additionalProperties
	}{
		"no arguments still has properties": {declared[none](), `{"properties":{}}`},
		"required unless omitempty": {declared[struct {
			A string `json:"a" jsonschema:"the first"`
			B bool   `json:"b,omitempty"`
		}](), `{"properties":{"a":{"type":"string","description":"the first"},"b":{"type":"boolean"}},"required":["a"]}`},
		"a number's bounds and default": {declared[struct {
			N int `json:"n,omitempty" min:"1" max:"8" default:"4"`
		}](), `{"properties":{"n":{"type":"integer","minimum":1,"maximum":8,"default":4}}}`},
		"bounds on lengths": {declared[struct {
			S string `json:"s,omitempty" min:"1" max:"2"`
			L []bool `json:"l,omitempty" min:"3" max:"4"`
		}](), `{"properties":{"s":{"type":"string","minLength":1,"maxLength":2},
			"l":{"type":"array","items":{"type":"boolean"},"minItems":3,"maxItems":4}}}`},
		"choices take the field's type": {declared[struct {
			S string   `json:"s,omitempty" enum:"a,b"`
			N int      `json:"n,omitempty" enum:"8,16"`
			L []string `json:"l,omitempty" enum:"x,y"`
		}](), `{"properties":{"s":{"type":"string","enum":["a","b"]},"n":{"type":"integer","enum":[8,16]},
			"l":{"type":"array","items":{"type":"string","enum":["x","y"]}}}}`},
		"addresses and bytes": {declared[struct {
			A *tools.Address `json:"a,omitempty"`
			D []byte         `json:"d,omitempty"`
		}](), `{"properties":{"a":{"type":["string","integer"]},"d":{"type":"string","contentEncoding":"base64"}}}`},
		"null and other names are not advertised": {declared[struct {
			P *bool `json:"p,omitempty" alias:"q"`
		}](), `{"properties":{"p":{"type":"boolean"}}}`},
		"embedded fields are the tool's own": {declared[struct{ Embedded }](), `{"properties":{"board":{"type":"string"}}}`},
	} {
		t.Run(name, func(t *testing.T) {
			text := registry(t, tools.Options{}, test.tool).List()[0].Parameters
			got, want := map[string]any{}, map[string]any{"type": "object", "additionalProperties": false}
			if err := json.Unmarshal(text, &got); err != nil {
				t.Fatal(err)
			}
			if err := json.Unmarshal([]byte(test.want), &want); err != nil {
				t.Fatal(err)
			}
			if !reflect.DeepEqual(got, want) {
				t.Errorf("got %s, want %s", text, test.want)
			}
		})
	}
}

func TestFaultyDeclarationNeverRuns(t *testing.T) {
	for name, tool := range map[string]*tools.Tool{
		"default out of bounds": declared[struct {
			N int `json:"n,omitempty" max:"1" default:"2"`
		}](),
		"bound that is no number": declared[struct {
			N int `json:"n,omitempty" max:"many"`
		}](),
		"bound that would not be checked": declared[struct {
			A tools.Address `json:"a,omitempty" max:"16"`
		}](),
		"choice of the wrong type": declared[struct {
			N int `json:"n,omitempty" enum:"one"`
		}](),
		"grant on text": declared[struct {
			S string `json:"s,omitempty" grant:"true"`
		}](),
		"grant in a nested object": declared[struct {
			O *struct {
				B bool `json:"b" grant:"true"`
			} `json:"o,omitempty"`
		}](),
	} {
		t.Run(name, func(t *testing.T) {
			reply := registry(t, tools.Options{}, tool).Call(t.Context(), cli(), request("probe", ""))
			wantError(t, reply, tools.Internal, "tools: ", "bug")
		})
	}
}
