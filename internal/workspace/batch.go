package workspace

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

// maxLinks is as many as os.Root follows.
const maxLinks = 8

// A Batch collects changes in memory. Its methods see those made so far.
type Batch struct {
	root *os.Root
	// files is keyed by paths without links, so that two names for a file share one entry.
	files   map[string]*pending
	order   []*pending
	folders []string // those that the commit has made
	// rename and link are the root's, except where a test makes them fail.
	rename, link func(from, to string) error
}

// pending is one file, as it was found and as it is to be.
type pending struct {
	name, path string      // as the caller spelled it, and without links
	old        fs.FileInfo // nil if there was none
	read       bool        // the change rests on what old held

	changed, exists bool
	data            []byte
	stream          io.Reader // in place of data
	mode            fs.FileMode
	like            fs.FileInfo // the file whose owner it takes

	draft, backup string
	placed        bool
}

func newBatch(root *os.Root) *Batch {
	return &Batch{root: root, files: map[string]*pending{}, rename: root.Rename, link: root.Link}
}

// Change makes all of the changes that plan puts in the batch, or none. Calls
// take turns, across processes too, so what plan reads is still there when its
// changes land. A power cut leaves each file whole, but some may be old and
// others new.
func (w *Workspace) Change(ctx context.Context, plan func(*Batch) error) error {
	root, err := w.rootFor(".")
	if err != nil {
		return err
	}
	defer root.Close()
	unlock, err := w.lock(ctx, root)
	if err != nil {
		return err
	}
	defer unlock()
	batch := newBatch(root)
	if err := plan(batch); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return batch.commit()
}

// lock is on the folder itself, so it writes nothing and ends with its process.
func (w *Workspace) lock(ctx context.Context, root *os.Root) (unlock func(), _ error) {
	select {
	case w.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	folder, err := openFolder(root, ".")
	if err != nil {
		<-w.turn
		return nil, unusable(err)
	}
	unlock = func() {
		_ = syscall.Flock(int(folder.Fd()), syscall.LOCK_UN) // a child that is starting may share the file
		folder.Close()
		<-w.turn
	}
	// Any other error is from a file system with no such locks.
	for errors.Is(syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		if clock.Sleep(ctx, 5*time.Millisecond) != nil {
			unlock()
			return nil, tools.Errorf(tools.Busy, "another process has the workspace locked, so nothing was changed").
				WithHint("try again when it has finished; lslocks names it")
		}
	}
	return unlock, nil
}

// Exists reports whether there is a file of that name.
func (b *Batch) Exists(name string) (bool, error) {
	file, err := b.find(name, true)
	return err == nil && file.exists, err
}

// Read returns a file of at most limit bytes.
func (b *Batch) Read(name string, limit int64) ([]byte, error) {
	file, err := b.existing(name, true)
	if err != nil {
		return nil, err
	}
	if file.changed {
		return file.data, nil
	}
	return b.ReadOld(name, limit)
}

// ReadOld is Read without the batch's changes, unless the batch made the file.
func (b *Batch) ReadOld(name string, limit int64) ([]byte, error) {
	file, err := b.find(name, true)
	if err != nil {
		return nil, err
	}
	if file.old == nil && file.exists {
		return file.data, nil
	}
	file.read = true
	return readFile(b.root, name, limit)
}

// Write creates or replaces a file, on the terms of [Workspace.WriteFile].
func (b *Batch) Write(name string, data []byte) error {
	file, err := b.writable(name)
	if err == nil {
		file.data = data
	}
	return err
}

// writable marks a file as one that the commit writes.
func (b *Batch) writable(name string) (*pending, error) {
	file, err := b.find(name, true)
	if err != nil {
		return nil, err
	}
	// A rename would replace it all the same.
	if file.old != nil && file.old.Mode().Perm()&0o222 == 0 {
		return nil, readOnly(name)
	}
	file.changed, file.exists = true, true
	return file, nil
}

// Create is Write for a file that must not be there yet. Unless like is empty,
// it gets the mode and owner of that file.
func (b *Batch) Create(name string, data []byte, like string) error {
	file, err := b.find(name, true)
	if err != nil {
		return err
	}
	if file.exists {
		return tools.Errorf(tools.Failed, "%s is there already", names.Quote(name)).
			WithHint("update it, delete it first, or choose another name")
	}
	if like != "" {
		model, err := b.find(like, true)
		if err != nil {
			return err
		}
		file.mode, file.like = model.mode, model.like
	}
	file.read = true
	return b.Write(name, data)
}

// CreateLikeOld is Create with the mode that like had before the batch.
func (b *Batch) CreateLikeOld(name string, data []byte, like string) error {
	if err := b.Create(name, data, like); err != nil {
		return err
	}
	file, err := b.find(name, true)
	if err == nil && file.like != nil {
		file.mode = file.like.Mode().Perm()
	}
	return err
}

// SetExecutable lets whoever may read a written file run it, or lets no one.
func (b *Batch) SetExecutable(name string, executable bool) error {
	file, err := b.existing(name, true)
	if err != nil {
		return err
	}
	if file.mode &^= 0o111; executable {
		file.mode |= file.mode & 0o444 >> 2
	}
	return nil
}

// Remove deletes a file. Of a link it deletes the link.
func (b *Batch) Remove(name string) error {
	file, err := b.existing(name, false)
	if err != nil {
		return err
	}
	if file.old != nil && file.old.Mode().Perm()&0o222 == 0 {
		return readOnly(name)
	}
	file.changed, file.exists, file.data = true, false, nil
	return nil
}

func (b *Batch) existing(name string, follow bool) (*pending, error) {
	file, err := b.find(name, follow)
	switch {
	case err != nil || file.exists:
		return file, err
	case file.changed:
		return nil, tools.Errorf(tools.NotFound, "%s is used after it is deleted or moved", names.Quote(name)).
			WithHint("make each file's changes in one step")
	}
	return nil, notFound(b.root, name)
}

func (b *Batch) find(name string, follow bool) (*pending, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	target, old, err := b.resolve(name, follow)
	if err != nil {
		return nil, explain(b.root, name, err)
	}
	if file := b.files[target]; file != nil {
		return file, nil
	}
	file := &pending{name: name, path: target, old: old, exists: old != nil, mode: 0o644}
	if old != nil && old.Mode()&fs.ModeSymlink == 0 {
		if err := checkRegular(name, old); err != nil {
			return nil, err
		}
		file.mode, file.like = old.Mode().Perm(), old
	}
	b.files[target], b.order = file, append(b.order, file)
	return file, nil
}

// resolve takes the links out of name, the last one only if follow is set. The
// info is nil if there is no such file. This is no guard: the root is.
func (b *Batch) resolve(name string, follow bool) (target string, info fs.FileInfo, err error) {
	target = "."
	for rest, links := name, 0; ; {
		step, after, inFolder := strings.Cut(rest, "/")
		if !inFolder && (step == "" || step == "." || step == "..") {
			return "", nil, isFolder(name)
		}
		target, rest = path.Join(target, step), after
		info, err = b.root.Lstat(target)
		known := b.files[target]
		switch {
		case errors.Is(err, fs.ErrNotExist) && !strings.Contains("/"+rest, "/../"): // there is no way back out of it
		case err != nil:
			return "", nil, err
		case info.Mode()&fs.ModeSymlink != 0 && (inFolder || follow) && (known == nil || !known.changed):
			link, err := b.root.Readlink(target)
			if links++; err != nil || links > maxLinks {
				return "", nil, cmp.Or[error](err, syscall.ELOOP)
			}
			if path.IsAbs(link) {
				return "", nil, badLink(name)
			}
			if target, rest = path.Dir(target), link; inFolder {
				rest += "/" + after
			}
			continue
		case inFolder && !info.IsDir():
			return "", nil, syscall.ENOTDIR
		}
		if !inFolder {
			return target, info, nil
		}
	}
}
