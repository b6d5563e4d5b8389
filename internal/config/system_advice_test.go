package config

import (
	"go/scanner"
	"go/token"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

// Advice goes by phrases, so a hint that is worded another way would escape it.
func TestEveryHintAboutTheDaemonIsFittedToTheSystems(t *testing.T) {
	personal := regexp.MustCompile(`\$USER|edgeclaw run\b|('s|\bthe|\bits|\byour) environment\b`)
	noHints := []string{"$USER", "edgeclaw run", "the environment variable that holds the key"}
	fitted := 0
	testenv.Must(t, filepath.WalkDir(testenv.Root(t), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && slices.Contains([]string{"bin", "dist", ".git", "testenv"}, entry.Name()) {
			return fs.SkipDir
		}
		if filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") || entry.Name() == "system_advice.go" {
			return err
		}
		for _, text := range stringLiterals(testenv.Read(t, path)) {
			if advice := systemHome.Advice(text); personal.MatchString(advice) && !slices.Contains(noHints, text) {
				t.Errorf("%s: the system daemon's user would be told: %s", path, advice)
			} else if advice != text {
				fitted++
			}
		}
		return err
	}))
	if fitted < 10 {
		t.Errorf("only %d hints were found", fitted)
	}
}

func stringLiterals(source []byte) (texts []string) {
	var words scanner.Scanner
	words.Init(token.NewFileSet().AddFile("", -1, len(source)), source, nil, 0)
	for _, kind, word := words.Scan(); kind != token.EOF; _, kind, word = words.Scan() {
		if text, err := strconv.Unquote(word); kind == token.STRING && err == nil {
			texts = append(texts, text)
		}
	}
	return texts
}
