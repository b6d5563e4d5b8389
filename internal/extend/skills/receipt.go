package skills

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/edgeclaw/edgeclaw/internal/workspace"
)

// receipt is what an install leaves in the skill's folder, as originFile.
type receipt struct {
	origin
	// Files is their [hashTree] at the install.
	Files string `json:"files,omitempty"`
}

func readReceipt(dir string) (r receipt) {
	if _, err := os.Lstat(filepath.Join(dir, originFile)); errors.Is(err, fs.ErrNotExist) {
		return r
	}
	if text, err := workspace.New(dir).ReadFile(originFile, maxText); err != nil || json.Unmarshal(text, &r) != nil {
		return receipt{origin: origin{Untrusted: true}} // which is what it may have said
	}
	return r
}

func wasEdited(dir string) bool {
	installed := readReceipt(dir).Files
	return installed != "" && installed != hashTree(dir)
}

// hashTree covers the names and contents of a skill's files. One that cannot be read counts as changed.
func hashTree(dir string) string {
	hash, folder := sha256.New(), os.DirFS(dir)
	_ = fs.WalkDir(folder, ".", func(name string, found fs.DirEntry, err error) error {
		switch {
		case err == nil && found.IsDir() && found.Name() == "__pycache__": // left by running a script by hand
			return fs.SkipDir
		case err == nil && found.IsDir(), name == originFile:
			return nil
		}
		var size int64
		if err == nil && found.Type().IsRegular() {
			if file, err := folder.Open(name); err == nil {
				size, _ = io.Copy(hash, io.LimitReader(file, maxSkillBytes))
				file.Close()
			}
		}
		fmt.Fprintf(hash, "%q %d\n", name, size)
		return nil
	})
	return hex.EncodeToString(hash.Sum(nil))
}
