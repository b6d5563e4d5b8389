package agents

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	runefile = `name: 007
version: 1.0.0
instructions: |
  Watch the pump.
  Say little.
default_model: Fast
toolset:
  - rune@file-read
max_steps: 4
runtime:
  concurrency_limit: 2
models:
  model_mapping:
    fast: qwen3:4b
`
	tomlManifest = `name = "007"
version = "1"
[model]
model = "qwen3:4b"
api_key_env = "KEY"
system_prompt = """
Watch the pump.
Say little."""
[capabilities]
tools = ["rune@file-read"]
`
)

func TestManifestsAreReadHoweverTheyWereSaved(t *testing.T) {
	for _, test := range []struct {
		parse   func(string) (manifest, error)
		text    string
		rounds  int
		ignored []string
	}{
		{parseRunefile, runefile, 4, []string{"runtime.concurrency_limit", "version"}},
		{parseTOML, tomlManifest, 0, []string{"model.api_key_env", "version"}},
	} {
		want := manifest{profile{"007", "Watch the pump.\nSay little.", "qwen3:4b", toolset{"rune@file-read"}, test.rounds}, test.ignored}
		for _, text := range []string{test.text, "\ufeff" + strings.ReplaceAll(test.text, "\n", "\r\n"), strings.Replace(test.text, "name", "NAME", 1)} {
			if got, err := test.parse(text); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%q gave %+v, %v", text, got, err)
			}
		}
	}
}

func TestARunefileWithNoToolsetHasNoTools(t *testing.T) {
	if got, err := parseRunefile("---\nname: a\ndefault_model: default\ntoolset:\n---\n"); err != nil || got.Tools == nil || len(got.Tools) > 0 || got.Model != "" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestABadManifestIsRefusedWithItsCause(t *testing.T) {
	bomb := "name: a\nl0: &l0 [x, x]\n"
	for i := range 60 {
		bomb += fmt.Sprintf("l%d: &l%[1]d [*l%d, *l%[2]d]\n", i+1, i)
	}
	for _, test := range []struct {
		parse       func(string) (manifest, error)
		text, cause string
	}{
		{parseRunefile, bomb, "line 3: aliases"},
		{parseRunefile, "name: " + strings.Repeat("[", 5000) + strings.Repeat("]", 5000), "nested more than"},
		{parseRunefile, strings.Repeat("#", maxManifest+1), "the limit is 32768"},
		{parseRunefile, "name: a\n\tinstructions: b", "line 2"},
		{parseRunefile, "name: a\nname: b", "already defined"},
		{parseRunefile, "name: a\nName: b", "twice"},
		{parseRunefile, "name: a\n---\nname: b", "second document"},
		{parseRunefile, `name = "a"`, "no keys"},
		{parseRunefile, "version: 1", "neither a name nor instructions"},
		{parseRunefile, "name: [a]", "not text"},
		{parseRunefile, "name: a\nmax_steps: -1", "max_steps cannot be"},
		{parseRunefile, "name: a\ntoolset: [{name: b}]", "not a list of names"},
		{parseRunefile, "name: a\nmodels: {baseURL: x}", "not taken"},
		{parseRunefile, "name: a\nmodels:\n  providers:\n    - api_key: x", "not taken"},
		{parseTOML, "name = 'a'\nmodel: b", "line 2"},
		{parseTOML, "name = 'a'\n[tools]\nshell = false", "cannot be a table"},
		{parseTOML, "name = 'a'\n" + strings.Repeat("a.", 5000) + "a = 1", "nest"},
	} {
		if _, err := test.parse(test.text); err == nil || !strings.Contains(err.Error(), test.cause) || tools.AsError(err).Hint == "" {
			t.Errorf("%.80q gave %v, want %q", test.text, err, test.cause)
		}
	}
}

func TestAnyInstructionsSurviveEitherManifest(t *testing.T) {
	random, alphabet := rand.New(rand.NewPCG(1, 2)), []rune("ab :#&*-[]{}'\"\\\n\té€")
	for range 300 {
		text := "a"
		for range random.IntN(40) {
			text += string(alphabet[random.IntN(len(alphabet))])
		}
		quoted, _ := json.Marshal(text) // which both formats take
		fromYAML, yamlErr := parseRunefile("instructions: " + string(quoted))
		fromTOML, tomlErr := parseTOML("model.system_prompt = " + string(quoted))
		if want := strings.TrimSpace(text); fromYAML.Instructions != want || fromTOML.Instructions != want {
			t.Fatalf("%q became %q (%v) and %q (%v)", text, fromYAML.Instructions, yamlErr, fromTOML.Instructions, tomlErr)
		}
	}
}

func FuzzManifest(f *testing.F) {
	for _, seed := range []string{runefile, tomlManifest, "a: &a [*a]", "? [a]\n: b", "<<: {name: a}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, parse := range []func(string) (manifest, error){parseRunefile, parseTOML} {
			got, err := parse(text)
			if err != nil && tools.AsError(err).Hint == "" || err == nil && (got.Name+got.Instructions == "" || len(got.ignored) > maxKeys) {
				t.Errorf("got %+v, %v", got, err)
			}
		}
	})
}

func FuzzHand(f *testing.F) {
	f.Add("name = 'a'\nsystem_prompt = 'b'\ntools = ['c*']")
	f.Fuzz(func(t *testing.T, text string) {
		var hand template
		if fault := hand.parse("a.toml", []byte(text), Settings{}); fault == nil && (hand.Instructions == "" || hand.Tools == nil) {
			t.Errorf("%+v was taken", hand)
		}
	})
}
