package workspace

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/edgeclaw/edgeclaw/tools"
)

func TestGlobFindsRegularFilesInside(t *testing.T) {
	s := newSite(t)
	for _, name := range []string{".env", "src/main.c", "src/main.h", "[v1]/a.hex"} {
		put(t, s.path(name), "")
	}
	for pattern, want := range map[string]string{
		"*":                     ".env note.txt to-note",
		"**":                    ".env [v1]/a.hex note.txt src/lib/pump.c src/main.c src/main.h to-note",
		"**/*.c":                "src/lib/pump.c src/main.c",
		"./src/*.{c,h}":         "src/main.c src/main.h",
		"{*.txt,src/{lib,x}/*}": "note.txt src/lib/pump.c",
		"s?c/main.[!c]":         "src/main.h",
		`\[v1\]/*`:              "[v1]/a.hex",
		"note.txt":              "note.txt",
		"to-lib/*":              "to-lib/pump.c",
		"**/key":                "",
		"*/key":                 "",
		"{..,x}/private/*":      "",
		"missing/*":             "",
		"pipe/*":                "",
	} {
		got, more, err := s.Glob(t.Context(), pattern, 100)
		if err != nil || more || got == nil || strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, %v, %v; want %s", pattern, got, more, err, want)
		}
	}
}

func TestGlobRefusesBadPatterns(t *testing.T) {
	s := newSite(t)
	for _, test := range []struct {
		pattern string
		code    tools.Code
		words   string
	}{
		{"../private/*", tools.Denied, "leads out"},
		{s.outside + "/*", tools.Denied, "absolute"},
		{"out-folder/*", tools.Denied, "link"},
		{"", tools.InvalidArgs, "empty"},
		{"[a", tools.InvalidArgs, "not a valid pattern"},
		{"{a,b", tools.InvalidArgs, "not a valid pattern"},
		{strings.Repeat("{a,b}", 200), tools.TooLarge, "more than 64"},
	} {
		_, _, err := s.Glob(t.Context(), test.pattern, 100)
		wantRefusal(t, err, test.code, test.words)
	}
}

func TestGlobKeepsTheTopmostAtItsLimit(t *testing.T) {
	s := newSite(t)
	for limit, want := range map[int][]string{2: {"note.txt", "to-note"}, 3: {"note.txt", "src/lib/pump.c", "to-note"}} {
		got, more, err := s.Glob(t.Context(), "**", limit)
		if err != nil || !slices.Equal(got, want) || more != (limit == 2) {
			t.Errorf("limit %d: got %q, %v, %v", limit, got, more, err)
		}
	}
}

func TestGlobEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, _, err := newSite(t).Glob(ctx, "**", 100); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestMultiplyingBracesOutKeepsTheMeaning(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	draw := func(most int, parts ...string) (text string) {
		for range 1 + random.IntN(most) {
			text += parts[random.IntN(len(parts))]
		}
		return text
	}
	for range 5000 {
		pattern := draw(3, "a", "b", "?", "{a,b}", "{a,{b,ab}}", "{,a}", "[ab]", `\{`, `{a,\,}`)
		name := draw(3, "a", "b", "{", ",")
		parsed, err := parsePattern(pattern)
		must(t, err)
		if want := doublestar.MatchUnvalidated(pattern, name); parsed.match(name) != want {
			t.Fatalf("%s became %q, but its match with %s must be %v", pattern, parsed, name, want)
		}
	}
}

func FuzzGlobStaysInside(f *testing.F) {
	for _, pattern := range []string{"**", "*/*", "{..,.}/**", "out-*/key", "[{]{a,[,]}", `\`, "src/up/**"} {
		f.Add(pattern)
	}
	s := newSite(f)
	f.Fuzz(func(t *testing.T, pattern string) {
		if strings.HasPrefix(pattern, "/") {
			pattern = s.top + pattern
		}
		paths, _, err := s.Glob(t.Context(), pattern, 100)
		if err != nil {
			wantRefusal(t, err, tools.AsError(err).Code, "")
		}
		for _, path := range paths {
			if got, err := s.ReadFile(path, 100); err != nil || string(got) == secret {
				t.Errorf("it listed %s, which reads as %q, %v", path, got, err)
			}
		}
	})
}
