package mcp

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/sandbox"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

func link(t *testing.T, target, path string) string {
	testenv.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	testenv.Must(t, os.Symlink(target, path))
	return path
}

func TestALinkThatAServerCouldHaveMadeShowsItNothing(t *testing.T) {
	t.Parallel()
	if err := sandbox.New(sandbox.Options{Workspace: t.TempDir()}).Check(); err != nil {
		testenv.Unsupported(t, err.Error())
	}
	home, top := t.TempDir(), t.TempDir()
	private := testenv.Write(t, top, "private/key", "contents")
	inOwn, inCwd := link(t, private, home+"/mcp/s/db"), link(t, private, top+"/notes/db")
	for _, test := range []struct {
		cwd, arg string
		visible  bool
	}{
		{"", link(t, "private/key", top+"/owners"), true},
		{"", inOwn, false},
		{top + "/notes", inCwd, false},
		{link(t, "notes", top+"/shortcut"), inCwd, false},
		{top + "/notes", link(t, "notes/db", top+"/by-way-of"), false},
		{top + "/notes", link(t, "../private", top+"/notes/folder") + "/key", false},
	} {
		settings := fake(t, "plain")
		settings.Dir, settings.Args = test.cwd, append(settings.Args, test.arg)
		if got := rigAt(t, home, "", settings).text("read", `{"text":"`+private+`"}`); strings.HasPrefix(got, "contents") != test.visible {
			t.Errorf("with %s in %q: %s", test.arg, test.cwd, got)
		}
	}

	s := newServer(Settings{Name: "s"}, &Options{Folder: home + "/mcp", Hide: []string{home}}, nil)
	link(t, top+"/private", home+"/mcp/s/venv/lib")
	show, reveal, err := s.readable(testenv.Write(t, home, "mcp/s/venv/bin/python", ""))
	equal(t, fmt.Sprint(show, reveal, err), "[] [] <nil>")
}

func TestAFolderThatCannotBeGrantedIsRefusedByItsKey(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	for folder, says := range map[string]string{
		link(t, t.TempDir(), home+"/workspace/data"): "reached by a link",
		home:               "edgeclaw's own files",
		filepath.Dir(home): "edgeclaw's own files",
		home + "/missing":  "not a folder",
	} {
		asCwd, asRead := fake(t, "plain"), fake(t, "plain")
		asCwd.Dir, asRead.Read = folder, []string{folder}
		rigAt(t, home, "", asCwd).fails("echo", hi, tools.Unavailable, "its cwd", says)
		rigAt(t, home, "", asRead).fails("echo", hi, tools.Unavailable, "its read", says)
	}
}
