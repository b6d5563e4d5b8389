package tools_test

import (
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/tools"
)

func TestChoicesAreAdvertisedAndEnforced(t *testing.T) {
	type args struct {
		Action string `json:"action"`
	}
	tool := echo(tools.Spec[args]{Name: "vent", Choices: map[string][]string{"action": {"on", "off"}}})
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
