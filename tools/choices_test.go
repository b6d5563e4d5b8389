package tools_test

import (
	"context"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/tools"
)

func TestChoicesAreAdvertisedAndEnforced(t *testing.T) {
	type args struct {
		Action string `json:"action"`
	}
	tool := tools.New(tools.Spec[args]{Name: "vent", Risk: []tools.Class{tools.Read}}, func(_ context.Context, a args) (args, error) { return a, nil })
	tool.SetChoices("action", "on", "off")
	gate := tools.NewRegistry(tools.Options{})
	if err := gate.Add(tool); err != nil {
		t.Fatal(err)
	}
	if schema := string(gate.List()[0].Parameters); !strings.Contains(schema, `"enum":["on","off"]`) {
		t.Errorf("the schema is %s", schema)
	}
	for action, want := range map[string]string{"ON": `{"action":"on"}`, "open": ""} {
		reply := gate.Call(t.Context(), tools.Principal{Origin: tools.CLI}, tools.Request{Tool: "vent", Args: []byte(`{"action":"` + action + `"}`)})
		if string(reply.Result) != want {
			t.Errorf("%s gave %s, %v", action, reply.Result, reply.Error)
		}
	}
}
