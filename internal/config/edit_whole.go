package config

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/edgeclaw/edgeclaw/tools"
)

// Original is a config as it was found, by one who takes too long over its
// replacement to keep other editors waiting.
type Original struct {
	Text []byte
	// Public is whether others than its owner may read it.
	Public bool
	path   string
}

// ReadOriginal also finds out whether the file, which need not exist, could be replaced.
func ReadOriginal(path string) (Original, error) {
	target := path
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		if target, err = filepath.EvalSymlinks(path); err != nil {
			return Original{}, cannotEdit(path, err)
		}
	}
	info, text, err := readWritable(target)
	if err == nil {
		err = mayWriteIn(filepath.Dir(target))
	}
	return Original{text, info != nil && info.Mode().Perm()&0o044 != 0, path}, cannotEdit(path, err)
}

// mayWriteIn judges a folder that is yet to be made by the nearest above it.
func mayWriteIn(folder string) error {
	err := unix.Access(folder, unix.W_OK)
	if above := filepath.Dir(folder); errors.Is(err, fs.ErrNotExist) && above != folder {
		return mayWriteIn(above)
	}
	return err
}

// Replace puts text in the file's place as [Edit] would, but closed to other users,
// and only if nobody has changed the file. With keepCopy, it says where the old text is.
func (o Original) Replace(text []byte, keepCopy bool) (backup string, _ error) {
	err := rewrite(o.path, func(r *revision) (err error) {
		if !bytes.Equal(r.text, o.Text) {
			return tools.Errorf(BadConfig, "cannot write %s: something else has changed it meanwhile", o.path).WithHint("run this again")
		}
		if r.private = true; keepCopy && len(r.text) > 0 {
			backup, err = r.keepCopy()
		}
		r.text = text
		return cannotEdit(o.path, err)
	})
	return backup, err
}

// keepCopy never writes over an earlier one.
func (r *revision) keepCopy() (string, error) {
	if int64(len(r.text)) != r.old.Size() {
		return "", errors.New("it is too large to be a config, so move it away")
	}
	for n := 1; ; n++ {
		backup := fmt.Sprintf("%s.%d.bak", r.target, n)
		if err := r.write(backup); err == nil {
			return backup, r.syncFolder()
		} else if !errors.Is(err, fs.ErrExist) {
			return "", err
		}
	}
}
