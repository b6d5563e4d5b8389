package app

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

func TestTheManualCitesOnlyTestsAndPagesThatExist(t *testing.T) {
	declared, declaration := map[string]bool{}, regexp.MustCompile(`(?m)^func (\w+)\(`)
	testenv.Must(t, filepath.WalkDir("../..", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && (entry.Name() == "bin" || entry.Name() == ".git") {
			return fs.SkipDir
		}
		if strings.HasSuffix(path, "_test.go") {
			for _, match := range declaration.FindAllStringSubmatch(string(testenv.Read(t, path)), -1) {
				declared[match[1]] = true
			}
		}
		return err
	}))
	pages, err := filepath.Glob("../../docs/*.md")
	testenv.Must(t, err)
	for _, page := range append(pages, "../../README.md") {
		text := string(testenv.Read(t, page))
		for _, match := range regexp.MustCompile("`((?:Test|Benchmark|Fuzz)[A-Z]\\w+)`").FindAllStringSubmatch(text, -1) {
			if !declared[match[1]] {
				t.Errorf("%s cites %s, and there is no such test", page, match[1])
			}
		}
		for _, match := range regexp.MustCompile(`\]\(([\w./-]+)(?:#[\w-]+)?\)`).FindAllStringSubmatch(text, -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), match[1])); err != nil {
				t.Errorf("%s links to %s, which is not there", page, match[1])
			}
		}
	}
}
