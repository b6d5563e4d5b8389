// Package workspace is the guard on paths. A name from a caller reaches the
// disk only through an [os.Root], which resolves it one folder at a time, so
// neither ".." nor a link leads out, even one that changes during the call.
//
// Failures are [*tools.Error] values that never show where a link points.
package workspace

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

const maxPath = 1024

// Workspace is a folder that callers may read and write. It holds nothing
// open, and is safe for concurrent use.
type Workspace struct {
	dir string
	// turn is full while a Change runs.
	turn chan struct{}
}

// New returns the workspace in dir. The folder is made on first use.
func New(dir string) *Workspace { return &Workspace{dir: dir, turn: make(chan struct{}, 1)} }

// Dir makes the folder if need be, and returns its absolute path with links
// resolved.
func (w *Workspace) Dir() (string, error) {
	if w.dir == "" {
		return "", tools.Errorf(tools.Unavailable, "no workspace is set").WithHint("name a folder as the workspace")
	}
	dir, err := filepath.Abs(w.dir)
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return "", unusable(err)
	}
	return dir, nil
}

// Open opens a regular file for reading.
func (w *Workspace) Open(name string) (_ *os.File, size int64, _ error) {
	root, err := w.rootFor(name)
	if err != nil {
		return nil, 0, err
	}
	defer root.Close()
	file, size, err := openRegular(root, name)
	if err != nil {
		return nil, 0, explain(root, name, err)
	}
	return file, size, nil
}

// ReadFile returns a regular file of at most limit bytes.
func (w *Workspace) ReadFile(name string, limit int64) ([]byte, error) {
	root, err := w.rootFor(name)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return readFile(root, name, limit)
}

func readFile(root *os.Root, name string, limit int64) ([]byte, error) {
	file, size, err := openRegular(root, name)
	if err != nil {
		return nil, explain(root, name, err)
	}
	defer file.Close()
	if size <= limit {
		// The file may still be growing.
		content := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
		if size, err = content.ReadFrom(io.LimitReader(file, limit+1)); err != nil {
			return nil, explain(root, name, err)
		}
		if size <= limit {
			return content.Bytes(), nil
		}
	}
	return nil, tools.Errorf(tools.TooLarge, "%s has %d bytes, and the limit is %d", names.Quote(name), size, limit).
		WithHint("check that it is the right file, or copy the part you need to a smaller one")
}

// openRegular looks before it opens, since opening a serial port resets a
// board, and again afterwards, in case the file was swapped in between.
func openRegular(root *os.Root, name string) (*os.File, int64, error) {
	info, err := root.Stat(name)
	if err == nil {
		err = checkRegular(name, info)
	}
	if err != nil {
		return nil, 0, err
	}
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, 0, err
	}
	if info, err = file.Stat(); err == nil {
		err = checkRegular(name, info)
	}
	if err != nil {
		return nil, 0, errors.Join(err, file.Close())
	}
	return file, info.Size(), nil
}

// openFolder fails on a named pipe, where a plain open would wait for a writer.
func openFolder(root *os.Root, name string) (*os.File, error) {
	return root.OpenFile(name, os.O_RDONLY|syscall.O_DIRECTORY, 0)
}

func checkRegular(name string, info fs.FileInfo) error {
	switch {
	case info.Mode().IsRegular():
		return nil
	case info.IsDir():
		return isFolder(name)
	}
	return tools.Errorf(tools.Denied, "%s is a pipe, socket or device", names.Quote(name)).
		WithHint("name an ordinary file")
}

// rootFor opens the workspace, unless the name alone shows that it leads out.
func (w *Workspace) rootFor(name string) (*os.Root, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	dir, err := w.Dir()
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, unusable(err)
	}
	return root, nil
}

func checkName(name string) error {
	const hint = `give a path relative to the workspace, such as "notes/today.txt"`
	switch {
	case name == "":
		return tools.Errorf(tools.InvalidArgs, "the path is empty").WithHint(hint)
	case len(name) > maxPath:
		return tools.Errorf(tools.InvalidArgs, "the path has %d bytes, and the limit is %d", len(name), maxPath).WithHint(hint)
	case strings.ContainsRune(name, 0):
		return tools.Errorf(tools.InvalidArgs, "the path %s holds a NUL character", names.Quote(name)).WithHint(hint)
	case filepath.IsAbs(name), strings.HasPrefix(name, "~/"):
		return tools.Errorf(tools.Denied, "%s is an absolute path", names.Quote(name)).WithHint(hint)
	case !filepath.IsLocal(name):
		return tools.Errorf(tools.Denied, "%s leads out of the workspace", names.Quote(name)).WithHint(hint)
	}
	return nil
}
