package workspace

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/edgeclaw/edgeclaw/tools"
)

func TestReadAndWriteRefuseBadPaths(t *testing.T) {
	s := newSite(t)
	t.Chdir(s.dir) // a socket's path must be short
	listener, err := net.Listen("unix", "socket")
	must(t, err)
	defer listener.Close()

	for _, test := range []struct {
		name, path string
		code       tools.Code
		words      string
	}{
		{"parent", "../private/key", tools.Denied, "leads out"},
		{"parent after a folder", "src/../../private/key", tools.Denied, "leads out"},
		{"out and back in", "../workspace/note.txt", tools.Denied, "leads out"},
		{"absolute", filepath.Join(s.outside, "key"), tools.Denied, "absolute path"},
		{"absolute but inside", s.path("note.txt"), tools.Denied, "absolute path"},
		{"home", "~/key", tools.Denied, "absolute path"},
		{"link to a file outside", "out-file", tools.Denied, "link"},
		{"link to a folder outside", "out-folder/key", tools.Denied, "link"},
		{"new folder behind a link", "out-folder/new/key", tools.Denied, "link"},
		{"link to nothing outside", "out-missing", tools.Denied, "link"},
		{"chain of links", "out-chain", tools.Denied, "link"},
		{"absolute link", "absolute", tools.Denied, "link"},
		{"absolute link to a folder", "absolute-folder/key", tools.Denied, "link"},
		{"parent of a link", "src/up/../private/key", tools.Denied, "link"},
		{"loop", "loop", tools.InvalidArgs, "too many links"},
		{"pipe", "pipe", tools.Denied, "pipe, socket or device"},
		{"socket", "socket", tools.Denied, "pipe, socket or device"},
		{"pipe as a folder", "pipe/x", tools.InvalidArgs, "not a folder"},
		{"file as a folder", "note.txt/x", tools.InvalidArgs, "not a folder"},
		{"folder", "src", tools.InvalidArgs, "is a folder"},
		{"the workspace", ".", tools.InvalidArgs, "is a folder"},
		{"empty", "", tools.InvalidArgs, "empty"},
		{"NUL", "note.txt\x00.png", tools.InvalidArgs, "NUL"},
		{"long path", strings.Repeat("a/", 512) + "a", tools.InvalidArgs, "limit is 1024"},
		{"long name", strings.Repeat("a", 256), tools.InvalidArgs, "too long"},
	} {
		t.Run(test.name, func(t *testing.T) {
			_, readErr := s.ReadFile(test.path, 100)
			for _, err := range []error{readErr, s.WriteFile(test.path, []byte("changed"))} {
				wantRefusal(t, err, test.code, test.words)
				if err != nil && strings.Contains(err.Error(), "private") && !strings.Contains(test.path, "private") {
					t.Errorf("the error shows where a link points: %v", err)
				}
			}
			s.checkOutside(t)
		})
	}
}

func TestReadFollowsPathsThatStayInside(t *testing.T) {
	s := newSite(t)
	for path, want := range map[string]string{
		"note.txt": "note", "./note.txt": "note", "src/../note.txt": "note", "to-note": "note", "src/up/note.txt": "note",
		"src//lib/pump.c": "pump", "to-lib/pump.c": "pump", "to-lib/../lib/pump.c": "pump",
	} {
		if got, err := s.ReadFile(path, 100); err != nil || string(got) != want {
			t.Errorf("%s: got %q, %v; want %q", path, got, err, want)
		}
	}
}

func TestReadStopsAtItsLimit(t *testing.T) {
	s := newSite(t)
	if got, err := s.ReadFile("note.txt", 4); err != nil || string(got) != "note" {
		t.Errorf("at the limit: got %q, %v", got, err)
	}
	_, err := s.ReadFile("note.txt", 3)
	wantRefusal(t, err, tools.TooLarge, "has 4 bytes, and the limit is 3")

	must(t, os.Truncate(s.path("note.txt"), 5<<30)) // sparse, and past 32 bits
	_, err = s.ReadFile("note.txt", 100)
	wantRefusal(t, err, tools.TooLarge, "has 5368709120 bytes")
}

func TestMissingFileGetsAHint(t *testing.T) {
	s := newSite(t)
	for path, hint := range map[string]string{
		"src/lib/pumb.c": `did you mean "src/lib/pump.c"`,
		"Note.txt.":      `did you mean "note.txt"`,
		"nowhere/at/all": "glob_search",
	} {
		_, err := s.ReadFile(path, 100)
		wantRefusal(t, err, tools.NotFound, hint)
	}
}

func TestFolderIsMadeOnFirstUse(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "home", "workspace")
	space := New(dir)
	if _, err := os.Stat(dir); err == nil {
		t.Fatal("New made the folder")
	}
	_, err := space.Dir()
	must(t, err)
	info, err := os.Stat(dir)
	must(t, err)
	if info.Mode().Perm() != 0o700 {
		t.Errorf("its mode is %v", info.Mode())
	}
}

func TestUnusableWorkspaceSaysWhy(t *testing.T) {
	for dir, words := range map[string]string{"": "no workspace", newSite(t).path("note.txt"): "not a directory"} {
		_, err := New(dir).ReadFile("x", 1)
		wantRefusal(t, err, tools.Unavailable, words)
	}
}

func TestLinkThatChangesDuringACallLeadsNowhere(t *testing.T) {
	s := newSite(t)
	var swapping sync.WaitGroup
	done := make(chan struct{})
	defer swapping.Wait()
	defer close(done)
	swapping.Go(func() {
		for i := 0; ; i++ {
			select {
			case <-done:
				return
			default:
				_ = os.Symlink([]string{"src", "../private"}[i%2], s.path("next"))
				_ = os.Rename(s.path("next"), s.path("door"))
			}
		}
	})
	for range 100 {
		_ = s.WriteFile("door/planted", nil) // either outcome is right
		if got, err := s.ReadFile("door/key", 100); err == nil {
			t.Fatalf("read %q", got)
		}
	}
	s.checkOutside(t)
}

func FuzzPathStaysInside(f *testing.F) {
	for _, path := range []string{
		"note.txt", "a/b/c", "../private/key", "out-folder/key", "to-lib/../../../private/key",
		"new/../out-file", "new/../out-folder/x", "src/up/out-missing", "to-new/", "pipe/.", "\xff\n",
	} {
		f.Add(path)
	}
	f.Fuzz(func(t *testing.T, path string) {
		s := newSite(t)
		if strings.HasPrefix(path, "/") { // even a broken guard must touch only the test's files
			path = s.top + path
		}
		if strings.Count(path, "..") > 3 {
			t.Skip()
		}
		if got, _ := s.ReadFile(path, 100); string(got) == secret {
			t.Fatal("read a file outside")
		}
		if err := s.WriteFile(path, []byte("new")); err != nil {
			wantRefusal(t, err, tools.AsError(err).Code, "")
		} else if got, err := s.ReadFile(path, 100); string(got) != "new" {
			t.Errorf("wrote it, and read back %q, %v", got, err)
		}
		s.checkOutside(t)
	})
}
