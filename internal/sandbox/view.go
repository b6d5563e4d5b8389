package sandbox

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

// A view is a file, a link or a whole folder that a child may read.
type view struct {
	path string
	mode fs.FileMode
}

// systemPaths names what programs need in order to run. What is not here, such
// as home folders, /run and /var, is out of sight without anyone listing it.
func systemPaths() []string {
	paths := []string{
		"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/sys",
		"/var/lib/dpkg",
	}
	// A link is of no use without its target, and resolv.conf's is often in /run.
	for _, path := range append(slices.Clone(paths), "/etc/resolv.conf") {
		target, err := filepath.EvalSymlinks(path)
		if err == nil && !slices.ContainsFunc(paths, func(listed string) bool { return within(target, listed) }) {
			paths = append(paths, target)
		}
	}
	return paths
}

// views is all that a job may read beside its workspace.
func (s *Sandbox) views(j *job) ([]view, error) {
	hidden, err := resolveHidden(s.hide, j.workspace)
	if err != nil {
		return nil, err
	}
	if j.NoWorkspace {
		hidden = append(hidden, j.workspace)
	}
	views := without(s.system(), hidden)
	for _, given := range j.Reveal {
		folder, err := filepath.Abs(given)
		if err != nil {
			return nil, err
		}
		target, _ := resolve(folder)
		if slices.ContainsFunc(hidden, func(secret string) bool { return within(secret, target) }) {
			return nil, tools.Errorf(tools.Unavailable, "%s holds what must be hidden from a program", given).WithHint("give the program a folder of its own")
		}
		views = append(views, view{folder, fs.ModeDir})
	}
	return views, nil
}

// Hides reports whether a command would be kept from reading the file at this absolute path.
func (s *Sandbox) Hides(ctx context.Context, path string) (bool, error) {
	chosen, _, err := s.choose(ctx)
	if err != nil || chosen.name == None {
		return false, err
	}
	dir, err := s.workspace.Dir()
	if err != nil {
		return false, err
	}
	views, err := s.views(&job{workspace: dir})
	target, _ := resolve(path)
	return !within(target, dir) && !slices.ContainsFunc(views, func(v view) bool { return within(target, v.path) }), err
}

// without covers paths, but for the hidden ones. A folder that holds something
// hidden gives way to its other entries. Masking the hidden path would not do:
// a mask falls off when an editor replaces the file, and cannot be put on one
// that does not exist yet.
func without(paths, hidden []string) (views []view) {
	for _, path := range paths {
		info, err := os.Lstat(path)
		switch {
		case err != nil, slices.ContainsFunc(hidden, func(secret string) bool { return within(path, secret) }):
		case info.IsDir() && slices.ContainsFunc(hidden, func(secret string) bool { return within(secret, path) }):
			entries, _ := os.ReadDir(path) // what we cannot list stays out of sight
			inside := make([]string, len(entries))
			for i, entry := range entries {
				inside[i] = filepath.Join(path, entry.Name())
			}
			views = append(views, without(inside, hidden)...)
		case info.IsDir(), info.Mode().IsRegular(), info.Mode().Type() == fs.ModeSymlink:
			views = append(views, view{path, info.Mode()})
		}
	}
	return views
}

// resolveHidden finds where the hidden paths really are.
func resolveHidden(hide []string, workspace string) (hidden []string, _ error) {
	for _, given := range hide {
		if given == "" {
			continue
		}
		path, err := filepath.Abs(given)
		if err != nil {
			return nil, err
		}
		// A link on the way counts too: a child could point it somewhere else.
		target, steps := resolve(path)
		if slices.ContainsFunc(steps, func(step string) bool { return within(step, workspace) }) {
			return nil, tools.Errorf(tools.Unavailable, "%s must be hidden from commands, but is in the workspace or is reached through it", given).
				WithHint("move it out of %s, or choose another workspace", workspace)
		}
		hidden = append(hidden, target)
	}
	return hidden, nil
}

// startingFolder is no guard, since a command can change folder. It makes a mistake plain.
func startingFolder(workspace, dir string) (string, error) {
	path := dir
	if !filepath.IsAbs(dir) {
		path = workspace + "/" + dir
	}
	if path, _ = resolve(path); !within(path, workspace) {
		return "", tools.Errorf(tools.Denied, "the folder %s is outside the workspace", names.Quote(dir)).
			WithHint("give a path from the top of the workspace")
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return "", tools.Errorf(tools.NotFound, "the workspace has no folder %s", names.Quote(dir)).WithHint("make it first")
	}
	return path, nil
}

// resolve follows the links in an absolute path, even to what does not exist
// yet, and lists every place that it passes.
func resolve(path string) (target string, steps []string) {
	const maxLinks = 40 // as in the kernel
	target = "/"
	for rest, links := path, 0; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		next := filepath.Join(target, name)
		steps = append(steps, next)
		link, err := os.Readlink(next)
		if err != nil || links == maxLinks {
			target = next
			continue
		}
		if filepath.IsAbs(link) {
			target = "/"
		}
		rest, links = link+"/"+rest, links+1
	}
	return target, steps
}

// within reports whether path is folder, or lies under it.
func within(path, folder string) bool {
	return path == folder || strings.HasPrefix(path, strings.TrimSuffix(folder, "/")+"/")
}
