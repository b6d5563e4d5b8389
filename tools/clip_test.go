package tools_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/edgeclaw/edgeclaw/tools"
)

func TestClipKeepsWhatMatters(t *testing.T) {
	var keys strings.Builder
	for i := range 100 {
		fmt.Fprintf(&keys, `"r%d":0,`, i)
	}
	for _, test := range []struct{ name, given, want string }{
		{"what fits is untouched", `{"b": 1, "a": 2}`, `^\{"b": 1, "a": 2\}$`},
		{"text keeps both ends", `{"code":7,"out":"start` + strings.Repeat("x", 900) + `end"}`,
			`^\{"clipped":true,"code":7,"out":"startx+\\n\[\.\.\. \d+ bytes omitted \.\.\.\]\\nx+end"\}$`},
		{"characters are not split", `{"out":"` + strings.Repeat("€", 300) + `"}`, `"€+\\n[ -~]+\\n€+"`},
		{"a list keeps its start", `{"list":[1,2,` + strings.Repeat("3,", 400) + `4]}`, `"list":\[1,2(,3)+\]`},
		{"numbers stay exact", `{"n":9007199254740993,"out":"` + strings.Repeat("x", 900) + `"}`, `"n":9007199254740993,`},
		{"what is no object becomes text", `"` + strings.Repeat("x", 900) + `"`, `^\{"clipped":true,"text":"\\"x+`},
		{"too many keys become text", `{` + keys.String() + `"last":1}`, `^\{"clipped":true,"text":"\{\\"r0\\":0,.*last`},
	} {
		t.Run(test.name, func(t *testing.T) {
			if got := checkClip(t, []byte(test.given), 200); !regexp.MustCompile(test.want).Match(got) {
				t.Errorf("got %s, want it to match %s", got, test.want)
			}
		})
	}
}

// checkClip holds for any input.
func checkClip(t *testing.T, given []byte, limit int) []byte {
	t.Helper()
	got := tools.Clip(bytes.Clone(given), limit)
	if len(given) <= limit {
		if !bytes.Equal(got, given) {
			t.Errorf("%s fits in %d and became %s", given, limit, got)
		}
		return got
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(got, &fields); err != nil || string(fields["clipped"]) != "true" || len(got) > limit || !utf8.Valid(got) {
		t.Errorf("%s clipped to %d is %s (%d bytes, %v)", given, limit, got, len(got), err)
	}
	return got
}

func randomValue(random *rand.Rand, depth int) any {
	switch random.IntN(2 + min(depth, 2)) {
	case 0:
		return strings.Repeat([]string{"a", "€", "\"", "\x00", "\u2028", "<"}[random.IntN(6)], random.IntN(200))
	case 1:
		return []any{nil, true, random.Float64()}[random.IntN(3)]
	case 2:
		list := make([]any, random.IntN(8))
		for i := range list {
			list[i] = randomValue(random, depth-1)
		}
		return list
	}
	fields := map[string]any{}
	for i := range random.IntN(5) {
		fields[fmt.Sprint("k\n", i)] = randomValue(random, depth-1)
	}
	return fields
}

func TestClipAlwaysFitsAndKeepsShortValues(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 400 {
		given, _ := json.Marshal(map[string]any{"board": "uno", "value": randomValue(random, 3)})
		got := checkClip(t, given, 64+random.IntN(600))
		if !bytes.Contains(got, []byte(`"board":"uno"`)) && bytes.Contains(got, []byte(`"value":`)) {
			t.Errorf("a short value was lost: %s", got)
		}
	}
}

func FuzzClip(f *testing.F) {
	long := strings.Repeat("é", 80)
	for _, seed := range []string{`{"a":"` + long + `"}`, `{"clipped":false,"a":[{},[],"` + long + `"]}`, "\xff" + long} {
		f.Add([]byte(seed), uint8(20))
	}
	f.Fuzz(func(t *testing.T, given []byte, extra uint8) { checkClip(t, given, 64+int(extra)) })
}

func BenchmarkClip(b *testing.B) {
	for name, given := range map[string]string{
		"text": `{"out":"` + strings.Repeat("x", 1<<20) + `"}`,
		"list": `{"list":[` + strings.Repeat(`{"name":"file"},`, 1<<16) + `0]}`,
		"deep": `{"a":` + strings.Repeat("[", 9000) + `"` + strings.Repeat("x", 1<<20) + `"` + strings.Repeat("]", 9000) + `}`,
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				tools.Clip([]byte(given), 256<<10)
			}
		})
	}
}
