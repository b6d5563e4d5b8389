package sandbox

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestInputFollowsStdinAndNeedNotEnd(t *testing.T) {
	eachSandbox(t, func(t *testing.T, s site) {
		if got := s.run(t, Command{Args: []string{"cat"}, Stdin: "one ", Input: strings.NewReader("two")}); got != (outcome{stdout: "one two"}) {
			t.Errorf("got %+v", got)
		}
		input, feed := io.Pipe()
		defer feed.Close()
		go func() { _, _ = io.WriteString(feed, "line\n") }()
		if got := s.run(t, Command{Args: []string{"head", "-n1"}, Input: input}); got != (outcome{stdout: "line\n"}) {
			t.Errorf("with an input that stays open, got %+v", got)
		}
	}, None)
}

func TestEnvAddsAndReplaces(t *testing.T) {
	eachSandbox(t, func(t *testing.T, s site) {
		command := script(`printf '%s|' "$ADDED" "$LANG" "$TERM"`)
		command.Env = []string{"ADDED=a $b\n=c", "LANG=C"}
		if got := s.run(t, command); got != (outcome{stdout: "a $b\n=c|C|dumb|"}) {
			t.Errorf("got %+v", got)
		}
	}, None)
}

func TestReadOnlyLeavesOnlyTheTemporaryFolderWritable(t *testing.T) {
	eachSandbox(t, func(t *testing.T, s site) {
		for text, works := range map[string]bool{
			`cat note.txt >"$TMPDIR/copy"`: true, "echo x >>note.txt": false, ": >note.txt": false, "echo x >new": false,
			"rm note.txt": false, "mv note.txt moved": false, "mkdir folder": false, s.self + " act truncate note.txt": false,
		} {
			command := script(text)
			command.ReadOnly = true
			if got := s.run(t, command); (got.code == 0) != works {
				t.Errorf("%s: got %+v", text, got)
			}
		}
		if got := s.sh(t, "ls; cat note.txt"); got.stdout != "note.txt\nnote" {
			t.Errorf("the workspace has %+v", got)
		}
	})
}

func TestDirIsAFolderOfTheWorkspace(t *testing.T) {
	eachSandbox(t, func(t *testing.T, s site) {
		put(t, s.dir+"/a b/file", "")
		must(t, os.Symlink(s.private, s.dir+"/out"))
		for dir, refusal := range map[string]string{
			"a b": "", s.dir + "/a b/": "", "..": "outside", "out": "outside", "/etc": "outside", "none": "no folder", "note.txt": "no folder",
		} {
			var stdout strings.Builder
			started := ""
			_, err := s.Run(t.Context(), Command{Args: []string{"ls"}, Dir: dir, Stdout: &stdout, Started: func(backend string) { started = backend }})
			if ran := refusal == ""; !strings.Contains(says(err), refusal) || ran != (stdout.String() == "file\n") || ran != (started == s.wanted) {
				t.Errorf("%s: got %q under %q, %v", dir, stdout.String(), started, err)
			}
		}
	}, None)
}

func TestFindAgreesWithTheChild(t *testing.T) {
	eachSandbox(t, func(t *testing.T, s site) {
		put(t, s.private+"/ours-alone", "#!/bin/sh\n")
		must(t, os.Chmod(s.private+"/ours-alone", 0o755))
		t.Setenv("PATH", s.private+":"+os.Getenv("PATH"))
		found := Find("", "ours-alone", "cat", "ls")
		if got := s.sh(t, "command -v ours-alone || command -v cat"); got.stdout != found+"\n" || !OnPath(filepath.Dir(found)) {
			t.Errorf("found %q, and the child %+v", found, got)
		}
		for path, want := range map[string]string{s.self: s.self, s.dir + "/note.txt": "", s.dir: ""} {
			if got := Find(path); got != want {
				t.Errorf("Find(%s) is %q", path, got)
			}
		}
	})
}

func TestAProgramCanBeShownItsOwnFolderAndNoWorkspace(t *testing.T) {
	eachSandbox(t, func(t *testing.T, s site) {
		own := s.private + "/plugin"
		put(t, own+"/code", "code")
		for text, works := range map[string]bool{
			"cat " + own + "/code": true, "echo x >scratch && ! test -e note.txt": true,
			"echo x >" + own + "/code": false, "cat " + s.dir + "/note.txt": false, "cat " + s.private + "/beside": false,
		} {
			put(t, s.private+"/beside", "secret")
			command := script(text)
			command.NoWorkspace, command.Reveal = true, []string{own}
			if got := s.run(t, command); (got.code == 0) != works {
				t.Errorf("%s: got %+v", text, got)
			}
		}
		if _, err := s.Run(t.Context(), Command{Args: []string{"true"}, Reveal: []string{"/"}}); !strings.Contains(says(err), "must be hidden") {
			t.Errorf("revealing everything gave %v", err)
		}
	})
}
