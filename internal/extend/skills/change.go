package skills

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/edgeclaw/edgeclaw/tools"
)

// previous is where a skill's folder waits while its next version takes its place.
func (l *Library) previous(name string) string { return filepath.Join(l.dir, ".previous", name) }

// change runs one change of the folder at a time, with an empty scratch folder on the
// same file system. It first clears up after a power cut.
func (l *Library) change(ctx context.Context, do func(scratch string) error) error {
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	scratch := filepath.Join(l.dir, ".scratch")
	err := cmp.Or(os.RemoveAll(scratch), os.MkdirAll(scratch, 0o700), syncPath(filepath.Dir(l.dir)))
	defer os.RemoveAll(scratch)
	if err == nil {
		err = l.settle(scratch)
	}
	if err == nil {
		l.refresh()
		err = do(scratch)
		l.refresh()
	}
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EROFS) || errors.Is(err, fs.ErrPermission) {
		return tools.Errorf(tools.Failed, "%v", err).WithHint("check that the source can be read, and that the disk has room and is writable")
	}
	return err
}

// settle puts back each earlier version that has no successor, and drops the others.
func (l *Library) settle(scratch string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	waiting, err := os.ReadDir(l.previous(""))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, earlier := range waiting {
		place := filepath.Join(l.dir, earlier.Name())
		if _, absent := os.Lstat(place); errors.Is(absent, fs.ErrNotExist) {
			err = cmp.Or(err, move(l.previous(earlier.Name()), place))
		}
	}
	if err != nil {
		return err
	}
	return discard(l.previous(""), scratch)
}

// publish moves a whole folder into place. At every moment [Library.folders] finds the
// whole of the old version or of the new.
func (l *Library) publish(staged, name, scratch string) error {
	l.mu.Lock()
	place := filepath.Join(l.dir, name)
	var err error
	if _, absent := os.Lstat(place); absent == nil {
		if err = cmp.Or(os.MkdirAll(l.previous(""), 0o700), syncPath(l.dir)); err == nil {
			err = move(place, l.previous(name))
		}
	}
	if err == nil {
		err = move(staged, place)
	}
	l.mu.Unlock()
	return cmp.Or(err, l.settle(scratch))
}

// move is a rename that has reached the disk.
func move(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return cmp.Or(syncPath(filepath.Dir(to)), syncPath(filepath.Dir(from)))
}

// discard takes a folder away in one step, if it is there. Its files go with the scratch folder.
func discard(folder, scratch string) error {
	if _, err := os.Lstat(folder); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	bin, err := os.MkdirTemp(scratch, "")
	if err != nil {
		return err
	}
	return move(folder, filepath.Join(bin, "discarded"))
}
