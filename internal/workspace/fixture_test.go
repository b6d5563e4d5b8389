package workspace

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/edgeclaw/edgeclaw/tools"
)

const secret = "the text outside"

// A site is a workspace full of traps, beside a folder that must stay private.
type site struct {
	*Workspace
	top, outside string
}

func newSite(t testing.TB) site {
	t.Helper()
	top := filepath.Join(t.TempDir(), "room", "to", "climb")
	s := site{New(filepath.Join(top, "workspace")), top, filepath.Join(top, "private")}
	put(t, filepath.Join(s.outside, "key"), secret)
	put(t, s.path("note.txt"), "note")
	put(t, s.path("src/lib/pump.c"), "pump")
	for name, target := range map[string]string{
		"to-note":         "note.txt",
		"to-lib":          "src/lib",
		"to-new":          "src/new.txt",
		"loop":            "loop",
		"out-file":        "../private/key",
		"out-folder":      "../private",
		"out-missing":     "../private/new",
		"out-chain":       "out-file",
		"absolute":        filepath.Join(s.outside, "key"),
		"absolute-folder": s.outside,
		"src/up":          "..",
	} {
		must(t, os.Symlink(target, s.path(name)))
	}
	must(t, syscall.Mkfifo(s.path("pipe"), 0o600))
	return s
}

func (s site) path(name string) string { return filepath.Join(s.dir, name) }

// checkOutside fails if anything beside the workspace was made, changed or removed.
func (s site) checkOutside(t testing.TB) {
	t.Helper()
	found := map[string]string{}
	must(t, filepath.WalkDir(s.top, func(path string, _ fs.DirEntry, err error) error {
		if path == s.dir {
			return fs.SkipDir
		}
		content, _ := os.ReadFile(path) // a folder has none
		found[strings.TrimPrefix(path, s.top)] = string(content)
		return err
	}))
	if !maps.Equal(found, map[string]string{"": "", "/private": "", "/private/key": secret}) {
		t.Fatalf("outside the workspace there is now %q", found)
	}
}

func put(t testing.TB, path, content string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(content), 0o644))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantRefusal checks an error's code, that it has a hint, and that one of the two says words.
func wantRefusal(t testing.TB, err error, code tools.Code, words string) {
	t.Helper()
	got, ok := errors.AsType[*tools.Error](err)
	if !ok || got.Code != code || got.Hint == "" || !strings.Contains(got.Message+"\n"+got.Hint, words) {
		t.Errorf("got %#v, want %s with a hint and %q", err, code, words)
	}
}
