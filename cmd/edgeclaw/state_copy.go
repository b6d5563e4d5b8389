package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/tools"
)

// outOfReach reports whether a file is the person's to open and not the system daemon's,
// which sees no home folder and has a /tmp of its own. Such a file goes by way of home.
func outOfReach(home config.Home, path string) bool {
	folder, _ := filepath.Abs(filepath.Dir(path))
	folder, _ = filepath.EvalSymlinks(folder)
	inside, _ := filepath.EvalSymlinks(string(home))
	below, err := filepath.Rel(inside, folder)
	return home.IsSystem() && (err != nil || !filepath.IsLocal(below))
}

func stagingPath(home config.Home) string {
	return filepath.Join(string(home), "export-"+rand.Text())
}

// fetchState has tool write a copy of the state in home, and moves that to path.
func (c *cli) fetchState(ctx context.Context, home config.Home, tool, path string, replace bool) error {
	if err := home.CheckWritable(); err != nil {
		return err
	}
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return tools.Errorf(tools.InvalidArgs, "%s is not a plain file", path).WithHint("name a file to make")
	} else if err == nil && !replace {
		return tools.Errorf(tools.Failed, "%s is there already", path).WithHint(`choose another name, or set "force" to replace it`)
	}
	staged := stagingPath(home)
	defer os.Remove(staged)
	var made store.Summary
	if err := c.query(ctx, tool, arguments{"path": staged}, &made); err != nil {
		return err
	}
	source, err := os.OpenFile(staged, os.O_RDONLY|syscall.O_NOFOLLOW, 0)
	if err == nil {
		defer source.Close()
		err = config.AsCaller(func() error { return copyWhole(path, source) })
	}
	if err != nil {
		return tools.Errorf(tools.Failed, "cannot write %s: %v", path, err).WithHint("its folder must exist, on a disk with room")
	}
	made.Path = path
	return c.printResult(made, describeWritten(made))
}

func describeWritten(made store.Summary) string {
	return fmt.Sprintf("Wrote %s: %d records, %s.", made.Path, made.Records, roughSize(made.Bytes))
}

// restore puts the backup at path in the place of home's state.
func restore(ctx context.Context, home config.Home, path string) (restored store.Restored, err error) {
	if err := home.CheckWritable(); err != nil {
		return restored, err
	}
	if !outOfReach(home, path) {
		if err := home.Enter(); err != nil {
			return restored, err
		}
		return store.Restore(ctx, home.Database(), path)
	}
	if _, err := store.CheckFile(path); err != nil { // so that a fault has the file's own name
		return restored, err
	}
	source, err := os.Open(path)
	if err != nil {
		return restored, err
	}
	defer source.Close()
	if err := home.Enter(); err != nil {
		return restored, err
	}
	staged := stagingPath(home)
	defer os.Remove(staged)
	if err := copyWhole(staged, source); err != nil {
		return restored, tools.Errorf(tools.Failed, "cannot copy the backup into %s: %v", home, err).WithHint("free some space there; nothing has been changed")
	}
	restored, err = store.Restore(ctx, home.Database(), staged)
	restored.From.Path = path
	return restored, err
}

// copyWhole makes a private file that a power cut leaves whole, or as it was.
func copyWhole(path string, source io.Reader) error {
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer folder.Close()
	draft, err := os.CreateTemp(folder.Name(), filepath.Base(path)+".draft-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = io.Copy(draft, source)
	if err := cmp.Or(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), path); err != nil {
		return err
	}
	if err := folder.Sync(); !errors.Is(err, syscall.EINVAL) { // as some network file systems answer
		return err
	}
	return nil
}
