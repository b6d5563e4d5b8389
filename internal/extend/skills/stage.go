package skills

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	maxSkillBytes = 32 << 20
	maxSkillFiles = 2000
)

// stage fills a new folder with plain files. It holds no link, so no name leads out of it.
type stage struct {
	dir string
	// bytes and files are how many more it may take.
	bytes    int64
	files    int
	tooLarge error
}

func safePath(name string) bool {
	return fs.ValidPath(name) && name != "." && !slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool { return strings.EqualFold(part, ".git") })
}

// write makes a script runnable even if its source has lost the mode, as a zip file does.
func (s *stage) write(name string, executable bool, content io.Reader) error {
	if !safePath(name) {
		return tools.Errorf(tools.Denied, "the source has a file named %s", names.Quote(name)).WithHint("do not trust it")
	}
	if s.files--; s.files < 0 {
		return s.tooLarge
	}
	buffered, mode := bufio.NewReader(content), fs.FileMode(0o644)
	if start, _ := buffered.Peek(2); executable || string(start) == "#!" {
		mode = 0o755
	}
	name = filepath.Join(s.dir, name)
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	written, err := io.Copy(file, io.LimitReader(buffered, s.bytes+1))
	if s.bytes -= written; s.bytes < 0 {
		err = s.tooLarge
	}
	return cmp.Or(err, file.Close())
}

// copyLink makes a link into a copy, if it leads to a file that is on the stage.
func (s *stage) copyLink(name, target string) (copied bool, _ error) {
	source := path.Join(path.Dir(name), target)
	if path.IsAbs(target) || !safePath(source) {
		return false, nil
	}
	source = filepath.Join(s.dir, source)
	if info, _ := os.Stat(source); info != nil && info.Mode().IsRegular() {
		file, err := os.Open(source)
		if err != nil {
			return false, err
		}
		defer file.Close()
		return true, s.write(name, info.Mode()&0o100 != 0, file)
	}
	return false, nil
}

// syncTree puts a folder and all that is in it on the disk.
func syncTree(dir string) error {
	return filepath.WalkDir(dir, func(name string, found fs.DirEntry, err error) error {
		if err != nil || !found.IsDir() && !found.Type().IsRegular() {
			return err
		}
		return syncPath(name)
	})
}

func syncPath(name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// export copies one folder of a tree, and returns what it left out.
func (t *tree) export(ctx context.Context, folder string, to *stage) (skipped []string, err error) {
	prefix := strings.TrimPrefix(folder+"/", "./")
	var wanted []entry
	var size int64
	for _, e := range t.entries {
		switch name, inside := strings.CutPrefix(e.path, prefix); {
		case !inside, strings.EqualFold(name, originFile):
		case e.mode.IsRegular(), e.mode&fs.ModeSymlink != 0:
			wanted, size = append(wanted, e), size+e.size
		default:
			skipped = append(skipped, name)
		}
	}
	if len(wanted) > to.files || size > to.bytes {
		return nil, to.tooLarge
	}
	var links [][2]string
	err = t.read(ctx, wanted, func(e entry, content io.Reader) error {
		name := strings.TrimPrefix(e.path, prefix)
		if e.mode.IsRegular() {
			return to.write(name, e.mode&0o100 != 0, content)
		}
		target, err := io.ReadAll(io.LimitReader(content, 4096))
		links = append(links, [2]string{name, string(target)})
		return err
	})
	for _, link := range links {
		copied := false
		if err == nil {
			copied, err = to.copyLink(link[0], link[1])
		}
		if !copied {
			skipped = append(skipped, link[0])
		}
	}
	return skipped, err
}
