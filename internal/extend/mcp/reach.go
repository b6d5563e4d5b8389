package mcp

import (
	"bufio"
	"cmp"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/tools"
)

// maxHops bounds the links and #! lines that lead from a command to what runs it.
const maxHops = 16

// folder is where a program starts, and the one that it may write.
func (s *server) folder() string { return cmp.Or(s.Dir, filepath.Join(s.options.Folder, s.Name)) }

func (s *server) checkFolder() error {
	if s.Dir == "" || s.Dir == s.options.Workspace { // either is made when it is needed
		return nil
	}
	return s.checkGranted("cwd", s.Dir)
}

// checkGranted judges a folder that the owner has named under key.
func (s *server) checkGranted(key, folder string) error {
	if info, err := os.Stat(folder); err != nil || !info.IsDir() {
		return tools.Errorf(tools.Unavailable, "its %s names %s, which is not a folder", key, folder).WithHint("make it, or correct the path")
	}
	if s.Unconfined {
		return nil
	}
	if s.planted(folder) {
		return tools.Errorf(tools.Unavailable, "its %s names %s, which is reached by a link that the server or a caller could have made", key, folder).
			WithHint("if the link is yours, name the folder that it leads to")
	}
	for _, hidden := range s.options.Hide {
		if inAny(realPath(hidden), realPath(folder)) {
			return tools.Errorf(tools.Unavailable, "its %s names %s, which would show it edgeclaw's own files", key, folder).
				WithHint("name a folder that does not hold %s", hidden)
		}
	}
	return nil
}

// planted reports whether path goes by a link in a folder that the server or a caller may
// write. To follow such a link would let its maker choose what the next start is shown.
func (s *server) planted(path string) bool {
	writable := []string{realPath(s.folder()), realPath(s.options.Workspace)}
	for range maxHops {
		folder, target, rest := firstLink(path)
		if target == "" {
			return false
		}
		if inAny(folder, writable...) {
			return true
		}
		if path = filepath.Join(target, rest); !filepath.IsAbs(target) {
			path = filepath.Join(folder, path)
		}
	}
	return true
}

// firstLink splits a path at its first link, which lies in folder. With none, target is "".
func firstLink(path string) (folder, target, rest string) {
	for folder, rest = "/", filepath.Clean(path); rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		if target, err := os.Readlink(filepath.Join(folder, name)); err == nil {
			return folder, target, rest
		}
		folder = filepath.Join(folder, name)
	}
	return "", "", ""
}

// realPath is "" for what does not exist.
func realPath(path string) string {
	resolved, _ := filepath.EvalSymlinks(path)
	return resolved
}

// readable is what the server needs beside the system's folders: its program's
// installation, the files that its arguments name, and what the owner has added.
func (s *server) readable(program string) (show, reveal []string, err error) {
	for _, folder := range s.Read {
		if err := s.checkGranted("read", folder); err != nil {
			return nil, nil, err
		}
		reveal = append(reveal, folder)
	}
	needed := installation(program)
	for _, arg := range s.Args {
		if info, err := os.Stat(arg); filepath.IsAbs(arg) && err == nil && info.Mode().IsRegular() && !s.inWorkspace(arg) && !s.planted(arg) {
			needed = append(needed, filepath.Clean(arg), realPath(filepath.Clean(arg)))
		}
	}
	for _, path := range needed {
		if top, _, ok := strings.Cut(path, "/node_modules/"); ok {
			path = top + "/node_modules" // a package needs its neighbours
		}
		seen := slices.Concat([]string{"/usr", "/bin", "/sbin", "/lib", "/etc", "/opt", "/proc", "/dev", "/sys", s.folder()}, show, reveal)
		switch info, err := os.Stat(path); {
		case err != nil, inAny(path, seen...), slices.Contains(s.options.Hide, path), s.planted(path):
		case !inAny(path, s.options.Hide...):
			show = append(show, path)
		case info.IsDir():
			reveal = append(reveal, path)
		case slices.Contains(s.options.Hide, filepath.Dir(path)), filepath.Dir(path) == s.options.Folder:
			return nil, nil, tools.Errorf(tools.Unavailable, "%s lies among edgeclaw's own files, which a server may not see", path).
				WithHint("move it into a folder of its own, such as %s", filepath.Join(filepath.Dir(s.options.Folder), "servers", s.Name))
		default:
			reveal = append(reveal, filepath.Dir(path))
		}
	}
	return show, reveal, nil
}

// installation follows a program to what runs it. Of a prefix such as ~/.local it
// takes the code and leaves the data.
func installation(program string) (paths []string) {
	for hops := 0; filepath.IsAbs(program) && hops < maxHops; hops++ {
		folder := filepath.Dir(program)
		if filepath.Base(folder) == "bin" {
			for _, name := range []string{"bin", "lib", "lib64", "pyvenv.cfg"} {
				paths = append(paths, filepath.Join(filepath.Dir(folder), name))
			}
		}
		paths = append(paths, program)
		if target, err := filepath.EvalSymlinks(folder); err == nil && target != folder {
			program = filepath.Join(target, filepath.Base(program))
		} else if link, err := os.Readlink(program); err != nil {
			program = interpreter(program)
		} else if program = link; !filepath.IsAbs(link) {
			program = filepath.Join(folder, link)
		}
	}
	return paths
}

func interpreter(script string) string {
	file, err := os.Open(script)
	if err != nil {
		return ""
	}
	defer file.Close()
	first, _ := bufio.NewReader(io.LimitReader(file, 256)).ReadString('\n')
	if rest, ok := strings.CutPrefix(first, "#!"); ok && strings.TrimSpace(rest) != "" {
		return filepath.Clean(strings.Fields(rest)[0])
	}
	return ""
}

func (s *server) inWorkspace(path string) bool {
	workspace := realPath(s.options.Workspace)
	return inAny(filepath.Clean(path), s.options.Workspace, workspace) || inAny(realPath(path), workspace)
}

func inAny(path string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool {
		return folder != "" && (path == folder || strings.HasPrefix(path, folder+"/"))
	})
}
