package config

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/edgeclaw/edgeclaw/tools"
)

// rewrite replaces a file's text. After a power cut the file is whole, old or new.
func rewrite(path string, change func([]byte) ([]byte, error)) error {
	cannot := func(err error) error {
		return tools.Errorf(BadConfig, "cannot edit the config: %v", err).
			WithHint("check that this user may write to %s and its folder, and that the disk has room", path)
	}
	target, err := followLinks(path)
	if err != nil {
		return cannot(err)
	}
	folder, err := os.Open(filepath.Dir(target))
	if err != nil {
		return cannot(err)
	}
	defer folder.Close()
	// The lock is on the folder, since the file is about to be replaced. Some
	// network file systems have none to give.
	_ = syscall.Flock(int(folder.Fd()), syscall.LOCK_EX)

	var text []byte
	old, err := os.Stat(target)
	if err == nil && (!old.Mode().IsRegular() || old.Mode().Perm()&0o222 == 0) {
		err = errors.New(target + " is read-only, or not a plain file")
	} else if err == nil {
		text, err = ReadFile(target)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return cannot(err)
	}
	if text, err = change(text); err != nil {
		return err
	}
	draft := filepath.Join(folder.Name(), "."+filepath.Base(target)+".new")
	_ = os.Remove(draft) // a power cut may have left one
	if err = writeLike(old, draft, text); err == nil {
		err = os.Rename(draft, target)
	}
	if err != nil {
		_ = os.Remove(draft)
		return cannot(err)
	}
	if err := folder.Sync(); err != nil && !errors.Is(err, syscall.EINVAL) {
		return cannot(err)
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

// writeLike makes a file with the owner and mode of old, if there is one. The
// owner matters under sudo: the daemon must still be able to read its config.
func writeLike(old fs.FileInfo, path string, text []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer file.Close() // Sync has reported whatever Close could
	if old != nil {
		fresh, err := file.Stat()
		if err != nil {
			return err
		}
		was, is := old.Sys().(*syscall.Stat_t), fresh.Sys().(*syscall.Stat_t)
		if was.Uid != is.Uid || was.Gid != is.Gid {
			if err := file.Chown(int(was.Uid), int(was.Gid)); err != nil {
				return err
			}
		}
		_ = file.Chmod(old.Mode().Perm()) // FAT has no modes, and may refuse
	}
	if _, err := file.Write(text); err != nil {
		return err
	}
	return file.Sync()
}
