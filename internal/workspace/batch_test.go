package workspace

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/tools"
)

// snapshot has the mode and bytes of everything in the workspace.
func (s site) snapshot(t *testing.T) map[string]string {
	t.Helper()
	found := map[string]string{}
	must(t, filepath.Walk(s.dir, func(path string, info fs.FileInfo, err error) error {
		var content []byte
		if err == nil && info.Mode().IsRegular() {
			content, err = os.ReadFile(path)
		}
		found[strings.TrimPrefix(path, s.dir+"/")] = info.Mode().String() + string(content)
		return err
	}))
	return found
}

// shuffle takes five renames: it updates, adds, moves and deletes.
func shuffle(b *Batch) error {
	return errors.Join(b.Write("note.txt", []byte("new note")), b.Create("a/b/new", []byte("new"), ""),
		b.Create("pump.c", []byte("pump"), "src/lib/pump.c"), b.Remove("src/lib/pump.c"), b.Remove("to-note"))
}

func TestAFailureAtAnyStepChangesNothing(t *testing.T) {
	for _, hardLinks := range []bool{true, false} {
		for failing := 1; failing <= 5; failing++ {
			s := newSite(t)
			must(t, os.Chmod(s.path("note.txt"), 0o750))
			before, step := s.snapshot(t), 0
			err := s.Change(t.Context(), func(b *Batch) error {
				if !hardLinks {
					b.link = func(string, string) error { return syscall.EPERM }
				}
				b.rename = func(from, to string) error {
					if step++; step == failing {
						return syscall.ENOSPC
					}
					return b.root.Rename(from, to)
				}
				return shuffle(b)
			})
			wantRefusal(t, err, tools.Failed, "no space")
			if after := s.snapshot(t); !maps.Equal(after, before) {
				t.Errorf("hard links %v, step %d: left %q", hardLinks, failing, after)
			}
		}
	}
}

// What is on the disk between two renames is what a killed process leaves.
func TestEveryFileIsWholeBetweenSteps(t *testing.T) {
	s := newSite(t)
	must(t, s.Change(t.Context(), func(b *Batch) error {
		b.rename = func(from, to string) error {
			err := b.root.Rename(from, to)
			now := s.snapshot(t)
			if !strings.HasSuffix(now["note.txt"], "note") || !strings.HasSuffix(now["pump.c"]+now["src/lib/pump.c"], "pump") {
				t.Errorf("after the rename to %s there is %q", to, now)
			}
			return err
		}
		return shuffle(b)
	}))
	for name := range s.snapshot(t) {
		if strings.Contains(name, ".edgeclaw-") || name == "to-note" || name == "src/lib/pump.c" {
			t.Errorf("%s is left", name)
		}
	}
}

func TestADiskThatStopsWorkingKeepsTheOldFiles(t *testing.T) {
	s, step := newSite(t), 0
	err := s.Change(t.Context(), func(b *Batch) error {
		b.rename = func(from, to string) error {
			if step++; step > 1 {
				return syscall.EROFS
			}
			return b.root.Rename(from, to)
		}
		return shuffle(b)
	})
	wantRefusal(t, err, tools.Interrupted, "could not be put back")
	var details struct{ Changed []struct{ Path, Old string } }
	must(t, json.Unmarshal(tools.AsError(err).Details, &details))
	if old, _ := os.ReadFile(s.path(details.Changed[0].Old)); string(old) != "note" || details.Changed[0].Path != "note.txt" {
		t.Errorf("got %+v, which holds %q", details, old)
	}
}

func TestAnotherProgramsChangeIsNotOverwritten(t *testing.T) {
	s := newSite(t)
	err := s.Change(t.Context(), func(b *Batch) error {
		data, err := b.Read("note.txt", 100)
		put(t, s.path("note.txt"), "from an editor")
		return errors.Join(err, b.Write("note.txt", append(data, '!')))
	})
	wantRefusal(t, err, tools.Busy, "another program")
	if got, _ := os.ReadFile(s.path("note.txt")); string(got) != "from an editor" {
		t.Errorf("it holds %q", got)
	}
}

func TestTwoNamesForAFileShareItsChanges(t *testing.T) {
	s := newSite(t)
	must(t, s.Change(t.Context(), func(b *Batch) error {
		for _, name := range []string{"note.txt", "to-note", "./src/up/note.txt", "to-lib/../up/note.txt"} {
			data, err := b.Read(name, 100)
			must(t, errors.Join(err, b.Write(name, append(data, '!'))))
		}
		return nil
	}))
	if got, _ := os.ReadFile(s.path("note.txt")); string(got) != "note!!!!" {
		t.Errorf("it holds %q", got)
	}
}

func TestWaitingForTheLockEndsWithTheCall(t *testing.T) {
	s := newSite(t)
	must(t, s.Change(t.Context(), func(*Batch) error {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		if New(s.dir).Change(ctx, func(*Batch) error { t.Error("two changes ran at once"); return nil }) == nil {
			t.Error("there was no error")
		}
		return nil
	}))
}

func TestAFileKeepsItsOwner(t *testing.T) {
	s := newSite(t)
	if os.Chown(s.path("note.txt"), 1234, 5678) != nil {
		t.Skip("only root can give a file away")
	}
	must(t, s.WriteFile("note.txt", nil))
	info, err := os.Stat(s.path("note.txt"))
	must(t, err)
	if owner := info.Sys().(*syscall.Stat_t); owner.Uid != 1234 || owner.Gid != 5678 {
		t.Errorf("it belongs to %d:%d", owner.Uid, owner.Gid)
	}
}
