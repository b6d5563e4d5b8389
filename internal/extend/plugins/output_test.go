package plugins

import (
	"context"
	"io"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/tools"
)

func TestWhatAProgramMayPrint(t *testing.T) {
	full := `{"a":"` + strings.Repeat("x", maxJSON-8) + `"}`
	for output, want := range map[string]string{
		"\ufeff {\"a\": 12345678901234567890}\r\n\n": `{"a": 12345678901234567890}`,
		full:         full,
		full + "\n":  "more than 1 MiB",
		" \n":        "printed nothing",
		"{}{}":       "not JSON",
		`{"a": NaN}`: "not JSON",
		"\x00\xff":   "not JSON",
		"[1]":        "not an object",
		"null":       "not an object",
	} {
		got, err := exchange(t.Context(), &descriptor{name: "p"}, func(_ context.Context, stdout, _ io.Writer) (int, error) {
			_, err := io.WriteString(stdout, output)
			return 0, err
		})
		if err == nil && string(got) != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q gave %.40s, %v", output, got, err)
		}
	}
}

func TestSchemasAreHeldTo(t *testing.T) {
	s := newSite(t)
	s.SendToAgent = echo
	s.write("in.json", "\ufeff{\"properties\": {\"n\": {\"type\": \"integer\"}}}\r\n")
	s.write("out.json", `{"required": ["n"], "properties": {"n": {"maximum": 5}, "next": {"$ref": "#"}}}`)
	s.write("a.yaml", remoteAgent+"input_schema_ref: tools/in.json\noutput_schema_ref: out.json")
	s.load()
	s.gives("a", `{"n": "5"}`, `{"n":5}`)
	s.fails("a", `{"n": 1.5}`, tools.InvalidArgs, "integer")
	s.fails("a", `{"n": 6}`, tools.Failed, "does not fit its schema", "maximum")
	s.fails("a", `{"text": "`+strings.Repeat("x", maxJSON)+`"}`, tools.TooLarge, "a plug-in takes 1048576")
}
