package tools_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/tools"
)

func TestAStandInIsJudgedLikeAnyToolAndIsNotListed(t *testing.T) {
	runs := 0
	registry := tools.NewRegistry(tools.Options{})
	registry.SetStandIn(func(name string) *tools.Tool {
		if !strings.HasPrefix(name, "late_") {
			return nil
		}
		return tools.New(tools.Spec[struct{}]{Name: name, Risk: []tools.Class{tools.Exec}},
			func(context.Context, struct{}) (json.RawMessage, error) { runs++; return nil, nil })
	})
	for _, test := range []struct {
		origin tools.Origin
		tool   string
		want   tools.Code
	}{{tools.MQTT, "late_a", tools.Denied}, {tools.CLI, "other", tools.UnknownTool}, {tools.CLI, "late_a b", tools.UnknownTool}} {
		if reply := registry.Call(t.Context(), tools.Principal{Origin: test.origin}, tools.Request{Tool: test.tool}); reply.OK || reply.Error.Code != test.want {
			t.Errorf("%v gave %+v", test, reply.Error)
		}
	}
	reply := registry.Call(t.Context(), tools.Principal{Origin: tools.CLI}, tools.Request{Tool: "late_a"})
	if !reply.OK || runs != 1 || len(registry.List()) != 0 {
		t.Errorf("got %+v after %d runs, with %d tools listed", reply.Error, runs, len(registry.List()))
	}
}
