package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	lockTries, lockPause = 10, 20 * time.Millisecond
	draftMark            = ".draft-"
	runningSuffix        = ".running"
)

// lock opens a file and takes bbolt's lock on it, which is shared for a reader.
func lock(path string, flag int) (*os.File, error) {
	how := syscall.LOCK_EX
	if flag == os.O_RDONLY {
		how = syscall.LOCK_SH
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, tools.Errorf(tools.Unavailable, "it is not a plain file").WithHint("check the path, or move it aside")
	}
	for range lockTries {
		file, err := os.OpenFile(path, flag, 0o600)
		if err != nil {
			return nil, err
		}
		if err = syscall.Flock(int(file.Fd()), how|syscall.LOCK_NB); err == nil {
			// Whoever had the lock may have put another file in its place.
			held, _ := file.Stat()
			if named, _ := os.Stat(path); os.SameFile(held, named) {
				return file, nil
			}
		}
		if file.Close(); err != nil && !errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, &fs.PathError{Op: "lock", Path: path, Err: err}
		}
		time.Sleep(lockPause)
	}
	return nil, tools.Errorf(tools.Busy, "another edgeclaw has it open").WithHint("wait for that one, or stop it")
}

// draft is a file that gets its name only once it is whole and on the disk, so a
// power cut leaves the old one or the new.
type draft struct{ *os.File }

func newDraft(path string) (draft, error) {
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+draftMark+"*")
	return draft{file}, err
}

// discard does no harm after publish.
func (d draft) discard() {
	d.Close()
	_ = os.Remove(d.Name())
}

func (d draft) publish(path string, replace bool) (err error) {
	if err := d.Sync(); err != nil {
		return err
	}
	if !replace {
		// A link never replaces a file, but some file systems have none.
		if err = os.Link(d.Name(), path); err != nil && exists(path) {
			return fs.ErrExist
		}
	}
	if replace || err != nil {
		if err := os.Rename(d.Name(), path); err != nil {
			return err
		}
	}
	return syncFolder(path)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func syncFolder(path string) error {
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer folder.Close()
	if err := folder.Sync(); !errors.Is(err, syscall.EINVAL) { // as some network file systems answer
		return err
	}
	return nil
}

// siblings lists the files whose names start with path's and then mark.
func siblings(path, mark string) (paths []string) {
	entries, _ := os.ReadDir(filepath.Dir(path))
	for _, entry := range entries {
		if rest, found := strings.CutPrefix(entry.Name(), filepath.Base(path)+mark); found {
			paths = append(paths, path+mark+rest)
		}
	}
	return paths
}

// FreeBytes is the room that is left on the database's disk.
func (s *Store) FreeBytes() int64 {
	var disk syscall.Statfs_t
	if syscall.Statfs(filepath.Dir(s.path), &disk) != nil {
		return 0
	}
	return int64(disk.Bavail) * int64(disk.Bsize) //nolint:unconvert // the types differ between systems
}

// Size is the file's, with its free pages and its reserve.
func (s *Store) Size() int64 {
	info, err := s.db.Load().file.Stat()
	if err != nil {
		return 0
	}
	return info.Size()
}
