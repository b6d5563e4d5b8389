package placeholder_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/placeholder"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestFill(t *testing.T) {
	values := map[string]json.RawMessage{
		"n": []byte(`9007199254740993`), "yes": []byte(`true`), "text": []byte(`"a; b"`), "again": []byte(`"{{n}}"`), "none": []byte(`null`),
		"json": []byte(`" [1]"`), "data": []byte(`{"Air": {"t": [1.50, "<"]}, "x": 1, "X": 2}`), "broken": nil,
		"big": []byte(`"` + strings.Repeat("x", 600<<10) + `"`),
	}
	for _, test := range []struct{ args, want string }{
		{`{"a": 1.0}`, `{"a": 1.0}`},
		{`{"a": "{{n}}", "b": ["{{ yes }}"], "c": {"d": "{{text}}"}}`, `{"a":9007199254740993,"b":[true],"c":{"d":"a; b"}}`},
		{`{"a": "V{{data.Air.t[0]}} {{yes}}"}`, `{"a":"V1.50 true"}`},
		{`{"a": "{{DATA.air.T.1}}", "b": "{{data.X}}"}`, `{"a":"<","b":2}`},
		{`{"a": "\u007b\u007Bn}}"}`, `{"a":9007199254740993}`},
		{`{"a": "{{other}} {{ }} }} {{{yes}}} {{"}`, `{"a":"{{other}} {{ }} }} {true} {{"}`},
		{`{"{{n}}": 1}`, `{"{{n}}":1}`},
		{`{"Message": "{{text}} {{none}} {{data.Air}}"}`, `{"Message":"a; b null {\"t\":[1.50,\"<\"]}"}`},
		{`{"message": "{{n}}"}`, `{"message":"9007199254740993"}`},
		{`{"payload": {"command": "{{data.Air}}"}}`, `{"payload":{"command":{"t":[1.50,"<"]}}}`},
		{`{"a": "{{again}}", "message": "{{again}}!"}`, `{"a":"{{n}}","message":"{{n}}!"}`},

		{`{"path": "logs/{{text}}"}`, `could change the meaning of "path"`},
		{`{"a": "{{data}}"}`, "could change the meaning"},
		{`{"a": "{{json}}"}`, "could change the meaning"},
		{`{"a": "{{none}}"}`, "could change the meaning"},
		{`{"command": "echo {{n}}"}`, "could become code"},
		{`{"TOOL": "{{text}}"}`, "could become code"},
		{`{"on_clear": {"args": {"message": "{{n}}"}}}`, "could become code"},
		{`{"a": "{{data.Aer}}"}`, `data has no "Aer" (did you mean "Air"?)`},
		{`{"a": "{{data.Air.t.2}}"}`, "a list of 2"},
		{`{"a": "{{n.x}}"}`, "it has no fields"},
		{`{"a": "{{broken}}"}`, "{{broken}} has no value"},
		{`{"message": "{{big}}{{big}}"}`, "more than 1048576 bytes"},
		{`["{{n}}"]`, "must be a JSON object"},
	} {
		filled, err := placeholder.Fill([]byte(test.args), values)
		got := string(filled)
		if err != nil {
			got = fmt.Sprintf("%v (%s)", err, tools.AsError(err).Hint)
		}
		if got != test.want && (err == nil || !strings.Contains(got, test.want)) {
			t.Errorf("%s became %.200s, want %s", test.args, got, test.want)
		}
	}
}

func TestFindListsWhatFillWouldUse(t *testing.T) {
	found, err := placeholder.Find([]byte(`{"a": "{{Value}} {{x}}", "b": [{"c": "{{steps.a[0]}}"}]}`), []string{"value", "steps"})
	if got := fmt.Sprint(found); err != nil || got != "[{{value}} {{steps.a.0}}]" {
		t.Errorf("got %s, %v", got, err)
	}
	if _, err := placeholder.Find([]byte(`{"script": "{{value}}"}`), []string{"value"}); err == nil {
		t.Error("a placeholder may stand in a script")
	}
}

// checkText holds that text arrives whole in its own argument, or is refused.
func checkText(t *testing.T, text string) {
	value, _ := json.Marshal(strings.ToValidUTF8(text, "?"))
	text, values := strings.ToValidUTF8(text, "?"), map[string]json.RawMessage{"v": value}
	if filled, err := placeholder.Fill([]byte(`{"path": "a/{{v}}"}`), values); err == nil {
		t.Errorf("%q became part of a path: %s", text, filled)
	}
	var got map[string]string
	filled, err := placeholder.Fill([]byte(`{"message": "<{{v}}{{v}}>", "z": "z"}`), values)
	if err != nil || json.Unmarshal(filled, &got) != nil || len(got) != 2 || got["message"] != "<"+text+text+">" || got["z"] != "z" {
		t.Errorf("%q became %s, %v", text, filled, err)
	}
	var inner any
	_ = json.Unmarshal([]byte(text), &inner)
	_, isObject := inner.(map[string]any)
	_, isList := inner.([]any)
	filled, err = placeholder.Fill([]byte(`{"z": "{{v}}"}`), values)
	if err == nil && (isObject || isList || json.Unmarshal(filled, &got) != nil || got["z"] != text) {
		t.Errorf("%q became %s", text, filled)
	}
}

func TestTextNeverBecomesSyntax(t *testing.T) {
	pieces := []string{`"`, `\`, "{", "}", "{{v}}", "[", "]", ",", ":", `"z"`, "1", " ", "\n", "\x00", "$(x)", "\ufeff", "é"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		var text strings.Builder
		for range random.IntN(7) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		checkText(t, text.String())
	}
}

func FuzzFill(f *testing.F) {
	f.Add(`{"a": "{{v}}", "message": "x{{V}}"}`, `", "b": "`)
	f.Add(`{"a": ["{{v.0}}}}"]}`, `{"a": 1}`)
	f.Fuzz(func(t *testing.T, args, text string) {
		checkText(t, text[:min(len(text), 1000)])
		value, _ := json.Marshal(text)
		found, refusal := placeholder.Find([]byte(args), []string{"v"})
		filled, err := placeholder.Fill([]byte(args), map[string]json.RawMessage{"v": value})
		other, _ := placeholder.Fill([]byte(args), map[string]json.RawMessage{"v": []byte(`"other"`)})
		switch {
		case err != nil:
		case refusal != nil, json.Valid([]byte(args)) && !json.Valid(filled):
			t.Errorf("%s became %s, and Find said %v", args, filled, refusal)
		case len(found) == 0 && string(filled) != string(other):
			t.Errorf("Find missed a placeholder in %s", args)
		}
	})
}

func TestStandInsServeEveryPlaceholderInAnyOrder(t *testing.T) {
	used := []placeholder.Reference{placeholder.Parse("steps.a.b"), placeholder.Parse("steps.a"), placeholder.Parse("value"), placeholder.Parse("value.c[0]")}
	if got := string(jsontext.Of(placeholder.StandIns(used, 1))); got != `{"steps":{"a":{"b":1}},"value":{"c":{"0":1}}}` {
		t.Errorf("got %s", got)
	}
}
