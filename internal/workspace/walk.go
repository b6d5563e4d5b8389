package workspace

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/sorting"
	"github.com/edgeclaw/edgeclaw/tools"
)

// Search says which files [Workspace.Walk] visits.
type Search struct {
	// Under is the folder that Pattern is relative to, by default the workspace.
	// If it is a file, that file alone is visited.
	Under   string
	Pattern string
	// Skip, unless nil, leaves out folders below those that Under and Pattern name.
	Skip func(folder string) bool
}

// Found is a regular file that a walk has reached. Its methods work during the visit.
type Found struct {
	// Path is relative to the workspace.
	Path string
	root *os.Root
}

// Stat describes the file.
func (f Found) Stat() (fs.FileInfo, error) { return f.root.Stat(f.Path) }

// Open opens the file for reading.
func (f Found) Open() (*os.File, error) {
	file, _, err := openRegular(f.root, f.Path)
	return file, err
}

// Walk visits the files that match, those nearest the top first, until visit
// returns false.
func (w *Workspace) Walk(ctx context.Context, search Search, visit func(Found) bool) error {
	if err := checkName(search.Pattern); err != nil {
		return err
	}
	under := cmp.Or(search.Under, ".")
	root, err := w.rootFor(under)
	if err != nil {
		return err
	}
	defer root.Close()
	under, pattern := path.Clean(under), path.Clean(search.Pattern)
	wanted, err := parsePattern(pattern)
	if err != nil {
		return err
	}
	if info, err := root.Stat(under); err != nil {
		return explain(root, under, err)
	} else if !info.IsDir() {
		if err = checkRegular(under, info); err == nil {
			visit(Found{under, root})
		}
		return cmp.Or(err, ctx.Err())
	}
	start, _ := doublestar.SplitPattern(pattern)
	if _, err := root.Stat(path.Join(under, start)); err != nil {
		if err := explain(root, path.Join(under, start), err); tools.AsError(err).Code == tools.Denied {
			return err
		}
	}
	for queue := []string{start}; len(queue) > 0; queue = queue[1:] {
		for entry := range entries(root, path.Join(under, queue[0])) {
			name := path.Join(queue[0], entry.Name())
			switch full := path.Join(under, name); {
			case ctx.Err() != nil:
				return ctx.Err()
			case len(full) > maxPath:
			case entry.IsDir():
				if wanted.reachesInto(name) && (search.Skip == nil || !search.Skip(full)) {
					queue = append(queue, name)
				}
			case wanted.match(name) && isRegular(root, full, entry) && !visit(Found{full, root}):
				return ctx.Err()
			}
		}
	}
	return ctx.Err()
}

// Entry is something in a folder.
type Entry struct {
	Name string
	Link bool
	// Info is of what a link leads to. It is nil if that is not in the workspace.
	Info fs.FileInfo
}

// List returns a folder's first limit entries by name, and how many it has.
func (w *Workspace) List(ctx context.Context, name string, limit int) (list []Entry, total int, err error) {
	root, err := w.rootFor(name)
	if err != nil {
		return nil, 0, err
	}
	defer root.Close()
	if info, err := root.Stat(name); err == nil && !info.IsDir() {
		return nil, 0, tools.Errorf(tools.InvalidArgs, "%s is not a folder", names.Quote(name)).
			WithHint("list the folder that it is in, or read it with file_read")
	}
	folder, err := openFolder(root, name)
	if err != nil {
		return nil, 0, explain(root, name, err)
	}
	folder.Close() // it can be read, so finding nothing means that it is empty
	trim := func() {
		sorting.Sort(list, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
		list = list[:min(len(list), limit)]
	}
	for entry := range entries(root, name) {
		if err := ctx.Err(); err != nil {
			return nil, 0, err
		}
		total++
		if list = append(list, Entry{Name: entry.Name(), Link: entry.Type() == fs.ModeSymlink}); len(list) > 2*limit {
			trim()
		}
	}
	trim()
	for i := range list {
		list[i].Info, _ = root.Stat(name + "/" + list[i].Name)
	}
	return list, total, nil
}
