package skills

import (
	"cmp"
	"context"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/workspace"
	"github.com/edgeclaw/edgeclaw/tools"
)

// openLocal reads a folder as it is or, with a ref or no working tree, as a repository.
// It makes the source absolute.
func (l *Library) openLocal(ctx context.Context, from *origin, scratch string) (*tree, error) {
	given, asRepository := strings.CutPrefix(from.Source, "file://")
	if unescaped, err := url.PathUnescape(given); asRepository && err == nil {
		given = unescaped
	}
	if describesSkill(filepath.Base(given)) {
		given = filepath.Dir(given)
	}
	// What is in the workspace is opened through it, since a link there may lead anywhere.
	top, folder := given, "."
	relative, inWorkspace := l.workspacePath(given)
	if inWorkspace {
		top, folder = l.options().Workspace, relative
	} else if !filepath.IsAbs(given) {
		top = filepath.Join(l.options().Workspace, given)
	}
	dir := filepath.Join(top, folder)
	root, err := openFolder(top, folder)
	if err != nil {
		return nil, tools.Errorf(tools.NotFound, "%s is not a folder that can be read", names.Quote(given)).
			WithHint("give an https URL or a folder; a relative path starts at the workspace, and there is no registry of skills to take a name from")
	}
	_, noHead := root.Stat("HEAD")
	_, noObjects := root.Stat("objects")
	if isOwner(tools.Caller(ctx)) && (asRepository || from.Ref != "" || noHead == nil && noObjects == nil) {
		root.Close()
		from.Source = (&url.URL{Scheme: "file", Path: dir}).String()
		t, err := l.fetch(ctx, scratch, dir, from.Ref)
		if err == nil {
			t.name = strings.TrimSuffix(filepath.Base(dir), ".git")
		}
		return t, err
	}
	from.Source = dir
	t := &tree{name: filepath.Base(dir), read: readFrom(root), close: func() { root.Close() }}
	if !inWorkspace {
		top = "/"
	}
	t.commit = checkedOut(dir, top)
	if t.entries, err = listFolder(ctx, root, dir, l.options().Hide); err != nil {
		root.Close()
		return nil, err
	}
	return t, nil
}

func openFolder(top, folder string) (*os.Root, error) {
	outer, err := os.OpenRoot(top + "/.") // a pipe would block
	if err != nil {
		return nil, err
	}
	defer outer.Close()
	if info, err := outer.Stat(folder); err != nil || !info.IsDir() {
		return nil, cmp.Or(err, fs.ErrInvalid)
	}
	return outer.OpenRoot(folder)
}

func listFolder(ctx context.Context, root *os.Root, dir string, hidden []string) (entries []entry, _ error) {
	err := fs.WalkDir(root.FS(), ".", func(path string, found fs.DirEntry, err error) error {
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		if path != "." && (among(found.Name(), ".git __pycache__") || slices.Contains(hidden, filepath.Join(dir, path))) {
			if found.IsDir() {
				return fs.SkipDir
			}
			return nil
		}
		info, err := found.Info()
		if err == nil && !found.IsDir() {
			entries = append(entries, entry{path: path, size: info.Size(), mode: info.Mode()})
		}
		if len(entries) > maxEntries {
			return tooManyEntries()
		}
		return err
	})
	return entries, err
}

func readFrom(root *os.Root) func(context.Context, []entry, func(entry, io.Reader) error) error {
	one := func(e entry, take func(entry, io.Reader) error) error {
		if e.mode&fs.ModeSymlink != 0 {
			target, err := root.Readlink(e.path)
			return cmp.Or(err, take(e, strings.NewReader(target)))
		}
		file, err := root.OpenFile(e.path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // it may have become a pipe
		if err != nil {
			return err
		}
		defer file.Close()
		if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
			return cmp.Or(err, error(tools.Errorf(tools.Busy, "%s changed while it was read", names.Quote(e.path)).WithHint("try again")))
		}
		return take(e, file)
	}
	return func(ctx context.Context, wanted []entry, take func(entry, io.Reader) error) error {
		for _, e := range wanted {
			if err := cmp.Or(ctx.Err(), one(e, take)); err != nil {
				return err
			}
		}
		return nil
	}
}

// checkedOut is the commit of the working tree that dir is in, no higher than top, or "".
// Git is not asked, since it would obey the repository's config.
func checkedOut(dir, top string) string {
	read := func(name string) string {
		relative, _ := filepath.Rel(top, filepath.Join(dir, ".git", name))
		text, _ := workspace.New(top).ReadFile(relative, 4<<20) // then there is no commit to record
		return strings.TrimSpace(string(text))
	}
	for read("HEAD") == "" {
		if dir == top || dir == filepath.Dir(dir) {
			return ""
		}
		dir = filepath.Dir(dir)
	}
	commit := read("HEAD")
	if ref, onBranch := strings.CutPrefix(commit, "ref: "); onBranch && filepath.IsLocal(ref) {
		commit = read(ref)
		for line := range strings.Lines(read("packed-refs")) {
			if id, name, _ := strings.Cut(strings.TrimSpace(line), " "); commit == "" && name == ref {
				commit = id
			}
		}
	}
	return regexp.MustCompile(`^[0-9a-f]{40}([0-9a-f]{24})?$`).FindString(commit)
}
