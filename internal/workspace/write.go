package workspace

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"
)

// maxLinks is as many as os.Root follows.
const maxLinks = 8

// WriteFile replaces a file, and makes the folders above it. After a power cut
// the file is whole, old or new; once WriteFile has returned it is new. An
// existing file keeps its permissions, a read-only one is refused, and a link
// stays a link.
func (w *Workspace) WriteFile(name string, data []byte) error {
	root, err := w.rootFor(name)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := replace(root, name, data); err != nil {
		return explain(root, name, err)
	}
	return nil
}

// Paths here are joined by hand and never cleaned: after a link to a folder,
// ".." does not undo the step before it.
func replace(root *os.Root, name string, data []byte) error {
	target, old, err := follow(root, name)
	if err != nil {
		return err
	}
	// A rename would replace it all the same.
	if old != nil && old.Mode().Perm()&0o222 == 0 {
		return readOnly(name)
	}
	dir, base := path.Split(target)
	if base == "" || base == "." || base == ".." {
		return isFolder(name)
	}
	if err := makeFolders(root, dir); err != nil {
		return err
	}
	draft := dir + ".edgeclaw-" + rand.Text() + ".tmp"
	if err = writeDraft(root, draft, data, old); err == nil {
		err = root.Rename(draft, target)
	}
	if err != nil {
		_ = root.Remove(draft) // it may never have been made
		return err
	}
	return syncFolder(root, dir)
}

// follow finds the file that name leads to. Its info is nil if there is none yet.
func follow(root *os.Root, name string) (string, fs.FileInfo, error) {
	target := name
	for range maxLinks + 1 {
		info, err := root.Lstat(target)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return target, nil, nil
		case err != nil:
			return "", nil, err
		case info.Mode()&fs.ModeSymlink == 0:
			return target, info, checkRegular(name, info)
		}
		link, err := root.Readlink(target)
		if err != nil {
			return "", nil, err
		}
		if path.IsAbs(link) {
			return "", nil, badLink(name)
		}
		dir, _ := path.Split(target)
		target = dir + link
	}
	return "", nil, syscall.ELOOP
}

// makeFolders is MkdirAll with each new folder synced into its parent.
func makeFolders(root *os.Root, dir string) error {
	if _, err := root.Stat(dir + "."); !errors.Is(err, fs.ErrNotExist) || dir == "" {
		return err
	}
	dir = strings.TrimRight(dir, "/")
	parent, _ := path.Split(dir)
	if err := makeFolders(root, parent); err != nil {
		return err
	}
	if err := root.Mkdir(dir, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncFolder(root, parent)
}

func writeDraft(root *os.Root, name string, data []byte, old fs.FileInfo) error {
	mode := fs.FileMode(0o644)
	if old != nil {
		mode = old.Mode().Perm()
	}
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	defer file.Close() // Sync has reported whatever Close could
	if old != nil {
		// The umask may have taken bits away. FAT has no modes, and may refuse.
		_ = file.Chmod(mode)
	}
	if _, err := file.Write(data); err != nil {
		return err
	}
	return file.Sync()
}

func syncFolder(root *os.Root, dir string) error {
	folder, err := openFolder(root, dir+".")
	if err != nil {
		return err
	}
	defer folder.Close()
	// Some network file systems cannot sync a folder.
	if err := folder.Sync(); !errors.Is(err, syscall.EINVAL) {
		return err
	}
	return nil
}
