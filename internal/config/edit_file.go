package config

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/edgeclaw/edgeclaw/tools"
)

// revision is the file that rewrite is about to replace.
type revision struct {
	folder *os.File
	target string
	// old is nil when there is no file.
	old  fs.FileInfo
	text []byte
	// private is for text that may hold a new secret, and so cannot keep the old mode.
	private bool
}

// rewrite replaces a file's text. After a power cut the file is whole, old or new.
func rewrite(path string, change func(*revision) error) error {
	target, err := followLinks(path)
	if err != nil {
		return cannotEdit(path, err)
	}
	folder, err := os.Open(filepath.Dir(target))
	if err != nil {
		return cannotEdit(path, err)
	}
	defer folder.Close()
	// The lock is on the folder, since the file is about to be replaced. Some
	// network file systems have none to give.
	_ = syscall.Flock(int(folder.Fd()), syscall.LOCK_EX)

	r := &revision{folder: folder, target: target}
	if r.old, r.text, err = readWritable(target); err != nil {
		return cannotEdit(path, err)
	}
	if err := change(r); err != nil {
		return err
	}
	draft := filepath.Join(folder.Name(), "."+filepath.Base(target)+".new")
	_ = os.Remove(draft) // a power cut may have left one
	if err = r.write(draft); err == nil {
		err = os.Rename(draft, target)
	}
	if err != nil {
		_ = os.Remove(draft)
		return cannotEdit(path, err)
	}
	return cannotEdit(path, r.syncFolder())
}

func cannotEdit(path string, err error) error {
	if err == nil {
		return nil
	}
	return tools.Errorf(BadConfig, "cannot edit the config: %v", err).
		WithHint("check that this user may write to %s and its folder, and that the disk has room", path)
}

// readWritable takes a missing file for an empty one.
func readWritable(path string) (info fs.FileInfo, text []byte, err error) {
	switch info, err = os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil, nil
	case err != nil:
		return nil, nil, err
	case !info.Mode().IsRegular() || info.Mode().Perm()&0o222 == 0:
		return nil, nil, errors.New(path + " is read-only, or not a plain file")
	}
	text, err = ReadFile(path)
	return info, text, err
}

func (r *revision) syncFolder() error {
	if err := r.folder.Sync(); !errors.Is(err, syscall.EINVAL) { // not every file system can
		return err
	}
	return nil
}

// followLinks finds the file that path leads to, even if that is yet to be made,
// and makes its folder.
func followLinks(path string) (string, error) {
	for range 40 {
		folder, name := filepath.Split(path)
		if err := os.MkdirAll(folder+".", 0o700); err != nil {
			return "", err
		}
		folder, err := filepath.EvalSymlinks(folder + ".")
		if err != nil {
			return "", err
		}
		link, _ := os.Readlink(filepath.Join(folder, name))
		if link == "" {
			return filepath.Join(folder, name), nil
		}
		if path = link; !filepath.IsAbs(link) {
			path = folder + "/" + link
		}
	}
	return "", syscall.ELOOP
}

// write makes a new file of the text, or leaves none.
func (r *revision) write(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer file.Close() // Sync has reported whatever Close could
	if err = r.setRights(file); err == nil {
		_, err = file.Write(r.text)
	}
	if err = cmp.Or(err, file.Sync()); err != nil {
		_ = os.Remove(path)
	}
	return err
}

// setRights copies the old file's. The owner matters under sudo: the daemon must
// still be able to read its config.
func (r *revision) setRights(file *os.File) error {
	if r.old == nil || r.private && isSystemFolder(r.folder.Name()) {
		return bequeath(file)
	}
	fresh, err := file.Stat()
	if err != nil {
		return err
	}
	was, is := r.old.Sys().(*syscall.Stat_t), fresh.Sys().(*syscall.Stat_t)
	if was.Uid != is.Uid || was.Gid != is.Gid {
		if err := file.Chown(int(was.Uid), int(was.Gid)); err != nil {
			return err
		}
	}
	if !r.private {
		_ = file.Chmod(r.old.Mode().Perm()) // FAT has no modes, and may refuse
	}
	return nil
}

// bequeath gives a new config that root has made to its folder's owner. The system
// daemon's group may read it too, as `edgeclaw mcp` and --device need to.
func bequeath(file *os.File) error {
	folder := Home(filepath.Dir(file.Name()))
	if uid, gid, _ := folder.owner(); os.Geteuid() == 0 && uid != 0 {
		if err := file.Chown(uid, gid); err != nil {
			return err
		}
	}
	if isSystemFolder(string(folder)) {
		return file.Chmod(0o640)
	}
	return nil
}

// isSystemFolder also knows it behind a link, as when it was moved to another disk.
func isSystemFolder(path string) bool {
	system, _ := filepath.EvalSymlinks(string(systemHome))
	return path == system
}
