package tools_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/tools"
)

func TestALimitOnlyEverNarrows(t *testing.T) {
	gate := registry(t, tools.Options{},
		echo(tools.Spec[none]{Name: "file_read", Aliases: []tools.Alias{{Name: "pump_status"}}}),
		echo(tools.Spec[none]{Name: "file_write"}), echo(tools.Spec[none]{Name: "pump_on"}))
	files := cli().Limit("file_*")
	var stored tools.Principal
	if text, _ := json.Marshal(files); json.Unmarshal(text, &stored) != nil {
		t.Fatalf("cannot read %s", text)
	}
	for name, test := range map[string]struct {
		who  tools.Principal
		want string
	}{
		"none":              {cli(), "file_read file_write pump_on"},
		"a glob":            {files, "file_read file_write"},
		"stored":            {stored, "file_read file_write"},
		"not by an alias":   {cli().Limit("pump_*"), "pump_on"},
		"no globs":          {cli().Limit(), ""},
		"malformed":         {cli().Limit("[", "", "x *", "x;*"), ""},
		"widened":           {files.Limit("*"), "file_read file_write"},
		"narrowed":          {files.Limit("*_read", "pump_on"), "file_read"},
		"run by another":    {files.And(cli()), "file_read file_write"},
		"running another's": {mqtt().And(files), "file_read file_write"},
		"both have a limit": {files.And(mqtt().Limit("*_write")), "file_write"},
	} {
		var shown, ran []string
		for _, tool := range gate.ForModel(test.who) {
			shown = append(shown, tool.Name)
		}
		for _, tool := range gate.List() {
			if reply := gate.Call(t.Context(), test.who, request(tool.Name, "")); reply.OK {
				ran = append(ran, tool.Name)
			} else {
				wantError(t, reply, tools.Denied, "not among the tools", "")
			}
		}
		if strings.Join(shown, " ") != test.want || strings.Join(ran, " ") != test.want {
			t.Errorf("%s: %v were shown and %v ran, want %s", name, shown, ran, test.want)
		}
	}
	if again := files.And(files).Limit("file_*", "file_*"); again != files {
		t.Errorf("the same limit twice gives %+v", again)
	}
}
