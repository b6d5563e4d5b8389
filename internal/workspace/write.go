package workspace

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"syscall"
)

// WriteFile replaces a file, and makes the folders above it. After a power cut
// the file is whole, old or new; once WriteFile has returned it is new. An
// existing file keeps its permissions, a read-only one is refused, and a link
// stays a link. It does not wait for a [Workspace.Change].
func (w *Workspace) WriteFile(name string, data []byte) error {
	return w.WriteFrom(name, bytes.NewReader(data))
}

// WriteFrom is [Workspace.WriteFile] for what should not be in memory all at once.
func (w *Workspace) WriteFrom(name string, content io.Reader) error {
	root, err := w.rootFor(name)
	if err != nil {
		return err
	}
	defer root.Close()
	batch := newBatch(root)
	file, err := batch.writable(name)
	if err != nil {
		return err
	}
	file.stream = content
	return batch.commit()
}

// CheckWrite returns the error with which a write of name would be refused now, so
// that no work is spent on its content. It changes nothing.
func (w *Workspace) CheckWrite(name string) error {
	root, err := w.rootFor(name)
	if err != nil {
		return err
	}
	defer root.Close()
	_, err = newBatch(root).writable(name)
	return err
}

// makeFolders is MkdirAll with each new folder synced into its parent, and noted.
func (b *Batch) makeFolders(dir string) error {
	if _, err := b.root.Stat(dir); !errors.Is(err, fs.ErrNotExist) || dir == "." {
		return err
	}
	if err := b.makeFolders(path.Dir(dir)); err != nil {
		return err
	}
	if err := b.root.Mkdir(dir, 0o755); err == nil {
		b.folders = append(b.folders, dir)
	} else if !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncFolder(b.root, path.Dir(dir))
}

// beside makes up a name in the same folder as target, so that a rename can join the two.
func beside(target, ending string) string {
	return path.Join(path.Dir(target), ".edgeclaw-"+rand.Text()+ending)
}

// writeDraft makes a new file, with the owner of like if there is one.
func writeDraft(root *os.Root, name string, content io.Reader, mode fs.FileMode, like fs.FileInfo) error {
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	defer file.Close() // Sync has reported whatever Close could
	if like != nil {
		// The umask may have taken bits away. FAT has no modes, and may refuse.
		_ = file.Chmod(mode)
		if owner, ok := like.Sys().(*syscall.Stat_t); ok && file.Chown(int(owner.Uid), int(owner.Gid)) != nil {
			_ = file.Chown(-1, int(owner.Gid)) // only root may give a file away
		}
	}
	if _, err := io.Copy(file, content); err != nil {
		return err
	}
	return file.Sync()
}

func syncFolder(root *os.Root, dir string) error {
	folder, err := openFolder(root, dir)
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
