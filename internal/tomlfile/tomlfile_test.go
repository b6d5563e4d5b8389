package tomlfile

import (
	"strings"
	"testing"
)

func TestAPastedCharacterIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		"# é\nname\u00a0= 'a'": "line 2: U+00A0 cannot",
		"name = “a”":           "line 1: U+201C '“' cannot",
		"name = 'é'\u200b":     "line 1: U+200B cannot",
		"name = 'é":            "line 1: unterminated",
	} {
		var target struct {
			Name string `toml:"name"`
		}
		if _, err := Decode("a.toml", []byte(text), &target); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %s", text, err, want)
		}
	}
}

func TestAFileHasTheKeysThatHaveALine(t *testing.T) {
	var target struct {
		All map[string]any `toml:"all"`
	}
	file, err := Decode("a.toml", []byte("[All]\n'a.b' = 1\nlist = [1, { In = 2 }]\n[[All.jobs]]\n[[All.jobs]]\nname = ''"), &target)
	if err != nil {
		t.Fatal(err)
	}
	for key, want := range map[string]bool{
		"all": true, "all.a.b": true, "ALL.list.0": true, "all.list.1.in": true, "all.jobs.0": true, "all.jobs.1.name": true,
		"": false, "al": false, "allx": false, "all.a": false, "all.list.2": false, "all.list.-1": false, "all.jobs.0.name": false, "all.jobs.name": false,
	} {
		if file.Has(key) != want || (file.line(key) != 0) != want {
			t.Errorf("%q: Has is %v, and its line %d", key, file.Has(key), file.line(key))
		}
	}
}

func TestTheFirstFaultInTheFileIsTheOneReported(t *testing.T) {
	for range 20 { // a map's order differs each time
		var target struct{}
		if _, err := Decode("a.toml", []byte("z = 1\na = 2\nm = 3"), &target); err == nil || !strings.Contains(err.Error(), `line 1: unknown key "z"`) {
			t.Fatal(err)
		}
	}
}
