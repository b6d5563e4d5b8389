package workspace

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

// commit first does all that needs room on the disk, and then only renames.
func (b *Batch) commit() error {
	var written, removed []*pending
	for _, file := range b.order {
		if file.changed && file.exists {
			written = append(written, file)
		} else if file.changed && file.old != nil {
			removed = append(removed, file)
		}
	}
	all := slices.Concat(written, removed)
	var err error
	for _, file := range written {
		if err = b.prepare(file, len(all) > 1); err != nil {
			err = explain(b.root, file.name, err)
			break
		}
	}
	// A moved file is safe under its new name before it loses the old one.
	if err == nil {
		err = b.placeAll(written)
	}
	if err == nil {
		err = b.placeAll(removed)
	}
	if err != nil {
		err = b.undo(all, err)
	}
	for _, file := range all {
		for _, spare := range []string{file.draft, file.backup} {
			if spare != "" {
				_ = b.root.Remove(spare) // it may never have been made
			}
		}
	}
	if err != nil {
		for _, folder := range slices.Backward(b.folders) {
			_ = b.root.Remove(folder) // unless someone has used it since
		}
	}
	return err
}

// prepare writes the draft and, if a later step could fail, keeps the old file.
func (b *Batch) prepare(file *pending, keepOld bool) error {
	if err := b.makeFolders(path.Dir(file.path)); err != nil {
		return err
	}
	file.draft = beside(file.path, ".tmp")
	if file.stream == nil {
		file.stream = bytes.NewReader(file.data)
	}
	if err := writeDraft(b.root, file.draft, file.stream, file.mode, file.like); err != nil || file.old == nil || !keepOld {
		return err
	}
	if file.backup = beside(file.path, ".old"); b.link(file.path, file.backup) == nil {
		return nil
	}
	// FAT has no hard links.
	old, _, err := openRegular(b.root, file.path)
	if err != nil {
		return err
	}
	defer old.Close()
	return writeDraft(b.root, file.backup, old, file.old.Mode().Perm(), file.old)
}

func (b *Batch) placeAll(files []*pending) error {
	for _, file := range files {
		if err := b.place(file); err != nil {
			return explain(b.root, file.name, err)
		}
	}
	synced := map[string]bool{}
	for _, file := range files {
		if folder := path.Dir(file.path); !synced[folder] {
			if err := syncFolder(b.root, folder); err != nil {
				return explain(b.root, file.name, err)
			}
			synced[folder] = true
		}
	}
	return nil
}

func (b *Batch) place(file *pending) error {
	// Other programs do not take the lock.
	now, err := b.root.Lstat(file.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if now != nil && now.IsDir() {
		return isFolder(file.name)
	}
	if (file.read || !file.exists) && !unchanged(file.old, now) {
		return tools.Errorf(tools.Busy, "%s was changed by another program meanwhile, and was left as that made it", names.Quote(file.name)).
			WithHint("read it again, and repeat the change")
	}
	if file.exists {
		err = b.rename(file.draft, file.path)
	} else {
		file.backup = beside(file.path, ".old")
		err = b.rename(file.path, file.backup)
	}
	if file.placed = err == nil; file.placed {
		file.draft = ""
	}
	return err
}

func unchanged(old, now fs.FileInfo) bool {
	if old == nil || now == nil {
		return old == now
	}
	return os.SameFile(old, now) && old.Size() == now.Size() && old.ModTime().Equal(now.ModTime())
}

// undo puts back what was placed. If the disk refuses that too, it stops, so
// that a moved file keeps one of its names, and says what state each file is in.
func (b *Batch) undo(files []*pending, cause error) error {
	type stuck struct {
		Path string `json:"path"`
		Old  string `json:"old,omitempty"`
	}
	var left []stuck
	for _, file := range slices.Backward(files) {
		switch {
		case !file.placed:
		case left == nil && b.restore(file):
			_ = syncFolder(b.root, path.Dir(file.path)) // the cause has been reported
		default:
			left = append(left, stuck{file.path, file.backup})
			file.backup = "" // so that it is kept
		}
	}
	if left == nil {
		return cause
	}
	return tools.Errorf(tools.Interrupted, "%v; %d files were changed and could not be put back", cause, len(left)).
		WithHint(`check the disk; the details name each file and, under "old", what it was before`).
		WithDetails(map[string]any{"changed": left})
}

func (b *Batch) restore(file *pending) bool {
	if file.old == nil {
		return b.root.Remove(file.path) == nil
	}
	return file.backup != "" && b.rename(file.backup, file.path) == nil
}
