package wasm

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"time"

	wasifs "github.com/tetratelabs/wazero/experimental/sys"
	"github.com/tetratelabs/wazero/sys"
)

const maxOpenFiles = 64

// rootFS is the workspace as a module sees it. wazero's own mount follows links
// out of its folder, and an os.Root does not. Links cannot be made.
type rootFS struct {
	wasifs.UnimplementedFS
	root *os.Root
	open int
}

func (r *rootFS) OpenFile(path string, flag wasifs.Oflag, _ fs.FileMode) (wasifs.File, wasifs.Errno) {
	path = inside(path)
	if r.open >= maxOpenFiles {
		return nil, wasifs.EAGAIN
	}
	if info, err := r.root.Lstat(path); err == nil && info.Mode()&fs.ModeSymlink != 0 && flag&wasifs.O_NOFOLLOW != 0 {
		return nil, wasifs.ELOOP
	}
	// Opening a pipe would otherwise wait past the time limit.
	opened, err := r.root.OpenFile(path, hostFlags(flag)|syscall.O_NONBLOCK, 0o644)
	if err != nil {
		return nil, errno(err)
	}
	info, err := opened.Stat()
	if err != nil || !info.IsDir() && !info.Mode().IsRegular() {
		opened.Close()
		return nil, wasifs.ENOTSUP
	}
	r.open++
	return &rootFile{fs: r, path: path, file: opened, info: info, appends: flag&wasifs.O_APPEND != 0}, 0
}

func hostFlags(flag wasifs.Oflag) (host int) {
	for theirs, ours := range map[wasifs.Oflag]int{
		wasifs.O_RDWR: os.O_RDWR, wasifs.O_WRONLY: os.O_WRONLY, wasifs.O_APPEND: os.O_APPEND,
		wasifs.O_CREAT: os.O_CREATE, wasifs.O_EXCL: os.O_EXCL, wasifs.O_TRUNC: os.O_TRUNC,
		wasifs.O_SYNC: os.O_SYNC, wasifs.O_DSYNC: os.O_SYNC, wasifs.O_DIRECTORY: syscall.O_DIRECTORY,
	} {
		if flag&theirs != 0 {
			host |= ours
		}
	}
	return host
}

func (r *rootFS) Stat(path string) (sys.Stat_t, wasifs.Errno) {
	return described(r.root.Stat(inside(path)))
}

func (r *rootFS) Lstat(path string) (sys.Stat_t, wasifs.Errno) {
	return described(r.root.Lstat(inside(path)))
}

func (r *rootFS) Mkdir(path string, _ fs.FileMode) wasifs.Errno {
	return errno(r.root.Mkdir(inside(path), 0o755))
}

func (r *rootFS) Rename(from, to string) wasifs.Errno {
	return errno(r.root.Rename(inside(from), inside(to)))
}

func (r *rootFS) Rmdir(path string) wasifs.Errno {
	if info, err := r.root.Lstat(inside(path)); err == nil && !info.IsDir() {
		return wasifs.ENOTDIR
	}
	return errno(r.root.Remove(inside(path)))
}

func (r *rootFS) Unlink(path string) wasifs.Errno {
	if info, err := r.root.Lstat(inside(path)); err == nil && info.IsDir() {
		return wasifs.EISDIR
	}
	return errno(r.root.Remove(inside(path)))
}

// Readlink tells only of links that stay inside.
func (r *rootFS) Readlink(path string) (string, wasifs.Errno) {
	if _, err := r.root.Stat(inside(path)); err != nil {
		return "", errno(err)
	}
	target, err := r.root.Readlink(inside(path))
	return target, errno(err)
}

func (r *rootFS) Utimens(path string, accessed, modified int64) wasifs.Errno {
	moment := func(ns int64) time.Time {
		if ns == wasifs.UTIME_OMIT {
			return time.Time{}
		}
		return time.Unix(0, ns)
	}
	return errno(r.root.Chtimes(inside(path), moment(accessed), moment(modified)))
}

// inside drops the slash with which wazero starts a name below an opened root.
func inside(path string) string { return cmp.Or(strings.TrimLeft(path, "/"), ".") }

func described(info fs.FileInfo, err error) (sys.Stat_t, wasifs.Errno) {
	if err != nil {
		return sys.Stat_t{}, errno(err)
	}
	return sys.NewStat_t(info), 0
}

func errno(err error) wasifs.Errno {
	if number, ok := errors.AsType[syscall.Errno](err); ok {
		return wasifs.UnwrapOSError(number)
	}
	if known := wasifs.UnwrapOSError(err); known != wasifs.EIO {
		return known
	}
	return wasifs.EPERM // os.Root's own refusal has no number.
}
