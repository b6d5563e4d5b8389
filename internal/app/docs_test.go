package app

import (
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/peripherals"
)

func readPage(t *testing.T, name string) string {
	return string(testenv.Read(t, filepath.Join("../..", name)))
}

// projectFiles lists the paths, from the top folder, that match an expression.
func projectFiles(t *testing.T, pattern string) (paths []string) {
	wanted := regexp.MustCompile(pattern)
	testenv.Must(t, fs.WalkDir(os.DirFS("../.."), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && slices.Contains([]string{"bin", "dist", ".git", "testdata", "examples"}, entry.Name()) {
			return fs.SkipDir
		}
		if wanted.MatchString(path) {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

func manualPages(t *testing.T) []string { return projectFiles(t, `^(docs/.*|[A-Z]+)\.md$`) }

// captures gives the first group of each match.
func captures(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func TestTheManualCitesOnlyTestsAndTargetsThatExist(t *testing.T) {
	var tests []string
	for _, file := range projectFiles(t, `_test\.go$`) {
		tests = append(tests, captures(`(?m)^func (\w+)\(`, readPage(t, file))...)
	}
	targets := captures(`(?m)^([\w-]+):`, readPage(t, "Makefile"))
	for _, page := range manualPages(t) {
		for pattern, known := range map[string][]string{"`((?:Test|Benchmark|Fuzz|Example_)\\w+)`": tests, "(?m)(?:`|^|^\\$ )make ([a-z][\\w-]+)": targets} {
			for _, name := range captures(pattern, readPage(t, page)) {
				if !slices.Contains(known, name) {
					t.Errorf("%s cites %s, and there is no such thing", page, name)
				}
			}
		}
	}
}

func TestEachLinkInTheManualLeadsSomewhere(t *testing.T) {
	unanchored := regexp.MustCompile(`[^\w -]`)
	for _, page := range manualPages(t) {
		for _, link := range captures(`\]\(([\w./#-]+)\)`, readPage(t, page)) {
			file, anchor, _ := strings.Cut(link, "#")
			target := page
			if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
			}
			_, err := os.Stat(filepath.Join("../..", target))
			if err != nil || anchor != "" && !slices.ContainsFunc(captures(`(?m)^#+ (.*)`, readPage(t, target)), func(heading string) bool {
				return strings.ReplaceAll(unanchored.ReplaceAllString(strings.ToLower(heading), ""), " ", "-") == anchor
			}) {
				t.Errorf("%s links to %s, which is not there", page, link)
			}
		}
	}
}

func TestTheREADMELeadsToEveryPageAndLimitsToEveryLimit(t *testing.T) {
	readme, limits := readPage(t, "README.md"), readPage(t, "docs/limits.md")
	for _, page := range projectFiles(t, `^docs/.*\.md$`) {
		if !strings.Contains(readme, "("+page+")") {
			t.Errorf("the README has no link to %s", page)
		}
		if link := filepath.Base(page) + "#limits"; strings.Contains(readPage(t, page), "\n## Limits\n") && !strings.Contains(limits, "("+link+")") {
			t.Errorf("docs/limits.md has no link to %s", link)
		}
	}
}

func TestTheArchitecturePageHasEveryPackageAndNoOther(t *testing.T) {
	var listed []string
	for _, cell := range captures("(?m)^\\| (`.*?) \\|", readPage(t, "docs/architecture.md")) {
		listed = append(listed, captures("`(.*?)`", cell)...)
	}
	covers := func(entry, folder string) bool {
		parent, wild := strings.CutSuffix(entry, "*")
		return entry == folder || wild && strings.HasPrefix(folder, parent)
	}
	var folders []string
	for _, file := range projectFiles(t, `\.go$`) {
		if folder := filepath.Dir(file); !slices.Contains(folders, folder) {
			folders = append(folders, folder)
			if !slices.ContainsFunc(listed, func(entry string) bool { return covers(entry, folder) }) {
				t.Errorf("docs/architecture.md lacks %s", folder)
			}
		}
	}
	for _, entry := range listed {
		if !slices.ContainsFunc(folders, func(folder string) bool { return covers(entry, folder) }) {
			t.Errorf("docs/architecture.md lists %s, which is not there", entry)
		}
	}
}

func TestTheConfigPageSaysWhenEachTableTakesEffect(t *testing.T) {
	page := readPage(t, "docs/config.md")
	settings, err := config.Parse(config.Home(t.TempDir()), "config.toml", []byte(captures("(?s)```toml\n(.*?)```", page)[0]))
	testenv.Must(t, err)
	a := &App{config: settings, options: Options{}.withDefaults()}
	_, err = a.addBoards(peripherals.Options{})
	testenv.Must(t, err)
	for field := range reflect.TypeFor[config.Config]().Fields() {
		key, want := field.Tag.Get("toml"), "at once"
		if slices.ContainsFunc(a.fixedSettings(), func(fixed any) bool { return reflect.TypeOf(fixed) == field.Type }) {
			want = "by a restart"
		}
		if got := captures("(?m)^\\|[^|]*`\\[*"+key+"\\]*`.*\\| (.*) \\|$", page); key != "" && !slices.Equal(got, []string{want}) {
			t.Errorf("docs/config.md says %q of %s, want %q", got, key, want)
		}
	}
}
