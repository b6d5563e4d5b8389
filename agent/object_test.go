package agent

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"
)

// FuzzObject holds parseObject to what encoding/json makes of the same text.
func FuzzObject(f *testing.F) {
	for _, text := range []string{
		``, `{}`, ` { } `, `[1]`, `"{"`, `{"a":1`, `{"a":1} x`, `{"":null}`, `{"a":1,"a":2}`,
		" {\r\n\"b\" : [1, {\"c\": \"]}\"}] ,\t\"a\":{} }\n", `{"q\"\\:":"\\","\u00e9":"a,b:\"}"}`,
	} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var want map[string]json.RawMessage
		_ = json.Unmarshal(text, &want)
		parsed, got := parseObject(text), map[string]json.RawMessage{}
		for _, m := range parsed {
			got[m.key] = m.value
		}
		if len(got)+len(want) > 0 && !reflect.DeepEqual(got, want) {
			t.Fatalf("got %s, want %s", got, want)
		}
		if written := parsed.json(); !bytes.Equal(parseObject(written).json(), written) {
			t.Fatalf("%s does not read back as it was written", written)
		}
	})
}
