package git

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/sandbox"
	"github.com/edgeclaw/edgeclaw/tools"
)

// maxEntries is how many files and folders a .git may hold.
const maxEntries = 500_000

// A repository has been checked for one call.
type repository struct {
	*client
	folder   string // in the workspace
	dir      string // absolute
	settings string // the text of the config that git is shown
	readOnly bool
}

func (c *client) root() (*os.Root, error) {
	dir, err := c.workspace.Dir()
	if err != nil {
		return nil, err
	}
	return os.OpenRoot(dir)
}

// open never searches upwards, as git would, so no repository around the workspace is found.
func (c *client) open(ctx context.Context, args arguments) (*repository, error) {
	root, err := c.root()
	if err != nil {
		return nil, err
	}
	defer root.Close()
	gitDir := path.Join(args.folder(), ".git")
	switch info, err := root.Lstat(gitDir); {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		return nil, noRepository(root, args.folder())
	case err != nil:
		return nil, unreachable(args.folder(), err)
	case !info.IsDir():
		return nil, leadsElsewhere(gitDir)
	}
	look := inspection{root: root, gitDir: gitDir, changing: args.changes()}
	if err := look.folder(ctx, "."); err != nil {
		return nil, err
	}
	found, err := c.readSettings(ctx, path.Join(gitDir, "config"))
	if err != nil {
		return nil, err
	}
	if found.filter != "" && args.movesContent() {
		return nil, tools.Errorf(tools.Denied, "the repository has the filter %s, which this tool does not run, and without it files would be stored or written wrongly", names.Quote(found.filter)).
			WithHint("run this git command from a shell")
	}
	repo := &repository{client: c, folder: args.folder(), dir: filepath.Join(root.Name(), args.folder()), settings: found.text, readOnly: !args.changes()}
	if !found.confined {
		return repo, repo.checkIndex(ctx)
	}
	return repo, nil
}

func noRepository(root *os.Root, folder string) error {
	err := tools.Errorf(tools.NotFound, "there is no git repository at %s in the workspace", names.Quote(folder))
	for _, pattern := range []string{".git", "*/.git"} {
		if others, _ := fs.Glob(root.FS(), pattern); len(others) > 0 {
			return err.WithHint(`set "repository" to the top folder of one, such as %s, or make one with the init operation`, names.Quote(path.Dir(others[0])))
		}
	}
	return err.WithHint("make one with the init operation")
}

func unreachable(folder string, err error) error {
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return tools.Errorf(tools.Denied, "%s cannot be used: %v", names.Quote(folder), err).WithHint("name a folder inside the workspace")
}

func leadsElsewhere(name string) error {
	return tools.Errorf(tools.Denied, "%s could lead git to files outside the repository", names.Quote(name)).
		WithHint("use an ordinary clone, with its own .git folder and no links in it, or run git from a shell")
}

// An inspection looks through a .git for what git would follow out of it, or wait on for ever.
type inspection struct {
	root     *os.Root
	gitDir   string
	changing bool
	seen     int
}

func (i *inspection) folder(ctx context.Context, name string) error {
	dir, err := i.root.OpenFile(path.Join(i.gitDir, name), os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if errors.Is(err, fs.ErrNotExist) { // another git has tidied up
		return nil
	} else if err != nil {
		return unreachable(path.Join(i.gitDir, name), err)
	}
	defer dir.Close()
	for ctx.Err() == nil {
		entries, err := dir.ReadDir(256)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return unreachable(path.Join(i.gitDir, name), err)
		}
		for _, entry := range entries {
			if err := i.entry(ctx, path.Join(name, entry.Name()), entry); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

func (i *inspection) entry(ctx context.Context, name string, entry fs.DirEntry) error {
	i.seen++
	switch folded := strings.ToLower(name); { // as on a FAT card or a Mac
	case i.seen > maxEntries || len(name) > maxPath:
		return tools.Errorf(tools.TooLarge, "%s holds more than %d files, or a path of more than %d bytes", names.Quote(i.gitDir), maxEntries, maxPath).
			WithHint("run git gc there from a shell")
	case name == "hooks", name == "modules", name == "lfs": // git is led to none of them
		return nil
	case folded == "commondir", folded == "objects/info/alternates", !entry.IsDir() && !entry.Type().IsRegular():
		return leadsElsewhere(path.Join(i.gitDir, name))
	case entry.IsDir():
		return i.folder(ctx, name)
	case i.changing && (name == "index.lock" || name == "HEAD.lock" || strings.HasPrefix(name, "refs/") && strings.HasSuffix(name, ".lock")):
		return locked(path.Join(i.gitDir, name), entry)
	}
	return nil
}

// locked leaves the lock in place: a git that waits in someone's editor holds one too.
func locked(name string, entry fs.DirEntry) error {
	info, err := entry.Info()
	if err != nil {
		return nil //nolint:nilerr // it has just been released
	}
	return tools.Errorf(tools.Busy, "the repository has been locked since %s: another git is at work, or one was killed or lost power", info.ModTime().Format(time.RFC3339)).
		WithHint("if no git is running, delete %s in the workspace and try again; that loses no commit and no edit", names.Quote(name))
}

// checkIndex is for where no sandbox is. Git trusts the paths in an index, and
// would show or stage whatever "../" in a forged one leads to.
func (r *repository) checkIndex(ctx context.Context) error {
	stopped, err := r.scan(ctx, 0, func(name string) bool {
		return len(name) < maxRecord && filepath.IsLocal(name) && path.Clean(name) == name
	}, "ls-files", "-z")
	if stopped {
		return leadsElsewhere(".git/index")
	}
	return err
}

// create makes a repository, without the system's sample hooks.
func (c *client) create(ctx context.Context, args arguments) (changed, error) {
	root, err := c.root()
	if err != nil {
		return changed{}, err
	}
	defer root.Close()
	// Git would find the name bad only after it had made half a repository.
	branch := cmp.Or(args.Branch, "main")
	ended, err := c.run(ctx, sandbox.Command{Args: []string{c.program(), "check-ref-format", "refs/heads/" + branch}, Env: []string{noGitDir}})
	if ended.ExitCode == 1 {
		return changed{}, tools.Errorf(tools.InvalidArgs, "%s cannot be a branch's name", names.Quote(branch)).WithHint(`give a name such as "main"`)
	} else if err != nil {
		return changed{}, err
	}
	if err := root.MkdirAll(args.folder(), 0o755); err != nil {
		return changed{}, unreachable(args.folder(), err)
	}
	if _, err := root.Lstat(path.Join(args.folder(), ".git")); err == nil {
		return changed{Text: "there is a repository at " + names.Quote(args.folder()) + " already"}, nil
	}
	_, err = c.run(ctx, sandbox.Command{Args: []string{c.program(), "init", "--quiet", "--template=", "--initial-branch=" + branch, "--", filepath.Join(root.Name(), args.folder())}})
	return changed{Text: "made a repository at " + names.Quote(args.folder()) + ", on the branch " + branch}, err
}
