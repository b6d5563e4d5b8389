package workspace

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/edgeclaw/edgeclaw/tools"
)

func TestWriteLandsWhereThePathLeads(t *testing.T) {
	for _, test := range []struct{ name, path, lands string }{
		{"new file", "new.txt", "new.txt"},
		{"old file", "note.txt", "note.txt"},
		{"new folders", "a/b/c.txt", "a/b/c.txt"},
		{"link", "to-note", "note.txt"},
		{"link to nothing yet", "to-new", "src/new.txt"},
		{"parent of a linked folder", "to-lib/../x", "src/x"},
		{"odd name", "-größe *?\n..txt", "-größe *?\n..txt"},
		{"longest name", strings.Repeat("n", 255), strings.Repeat("n", 255)},
	} {
		t.Run(test.name, func(t *testing.T) {
			const content = "\uFEFFone\r\n\x00two"
			s := newSite(t)
			must(t, s.WriteFile(test.path, []byte(content)))
			if got, err := os.ReadFile(s.path(test.lands)); string(got) != content {
				t.Errorf("%s holds %q, %v", test.lands, got, err)
			}
			if drafts, _ := filepath.Glob(filepath.Join(filepath.Dir(s.path(test.lands)), ".edgeclaw-*")); drafts != nil {
				t.Errorf("left %q behind", drafts)
			}
		})
	}
}

func TestWriteKeepsPermissions(t *testing.T) {
	s := newSite(t)
	for _, mode := range []fs.FileMode{0o600, 0o755, 0o666} {
		must(t, os.Chmod(s.path("note.txt"), mode))
		must(t, s.WriteFile("note.txt", nil))
		info, err := os.Stat(s.path("note.txt"))
		must(t, err)
		if info.Mode() != mode {
			t.Errorf("%v became %v", mode, info.Mode())
		}
	}
}

func TestWriteSparesAReadOnlyFile(t *testing.T) {
	s := newSite(t)
	must(t, os.Chmod(s.path("note.txt"), 0o444))
	wantRefusal(t, s.WriteFile("note.txt", nil), tools.Denied, "read-only")
	if got, _ := os.ReadFile(s.path("note.txt")); string(got) != "note" {
		t.Errorf("it now holds %q", got)
	}
}

func TestWriteDoesNotReachThroughAHardLink(t *testing.T) {
	s := newSite(t)
	must(t, os.Link(filepath.Join(s.outside, "key"), s.path("twin")))
	must(t, s.WriteFile("twin", []byte("changed")))
	s.checkOutside(t)
}

func TestFileIsWholeAtEveryMoment(t *testing.T) {
	const size = 64 << 10
	s := newSite(t)
	must(t, s.WriteFile("new/log", make([]byte, size)))
	var writers sync.WaitGroup
	for letter := range byte(4) {
		writers.Go(func() {
			for range 5 {
				if err := s.WriteFile("new/log", bytes.Repeat([]byte{letter}, size)); err != nil {
					t.Error(err)
				}
				if got, err := s.ReadFile("new/log", size); len(got) != size || bytes.Count(got, got[:1]) != size {
					t.Errorf("read a torn file of %d bytes, %v", len(got), err)
				}
			}
		})
	}
	writers.Wait()
}
