package wasm

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/sorting"
)

const (
	maxCache = 128 << 20
	sealName = "seal"
)

// diskCache has a folder of machine code for each module. wazero trusts parts of
// what it reads there, so a folder is used only if it matches its seal.
type diskCache struct {
	dir   string
	limit int64
}

// use calls compile with the module's folder, and reports whether that worked.
// If not, as on a full disk, the caller can do without.
func (c diskCache) use(binary []byte, compile func(folder string) error) bool {
	// Elsewhere wazero interprets, and has nothing to keep.
	if c.dir == "" || runtime.GOARCH != "amd64" && runtime.GOARCH != "arm64" {
		return false
	}
	key := sha256.Sum256(binary)
	folder := filepath.Join(c.dir, hex.EncodeToString(key[:16]))
	sealPath := filepath.Join(folder, sealName)
	seal, _ := os.ReadFile(sealPath)
	if !bytes.Equal(seal, digest(folder)) && os.RemoveAll(folder) != nil {
		return false
	}
	size := sizeOf(folder)
	if compile(folder) != nil {
		_ = os.RemoveAll(folder)
		return false
	}
	if sizeOf(folder) != size {
		_ = os.WriteFile(sealPath, digest(folder), 0o600)
		c.prune(folder)
	} else if info, err := os.Stat(folder); err == nil && time.Since(info.ModTime()).Abs() > 24*time.Hour {
		// Marked as used once a day at most, to spare the SD card.
		_ = os.Chtimes(folder, time.Time{}, time.Now())
	}
	return true
}

// prune removes the folders that were used longest ago, until the rest fit.
func (c diskCache) prune(keep string) {
	entries, _ := os.ReadDir(c.dir)
	var others []fs.FileInfo
	for _, entry := range entries {
		key, err := hex.DecodeString(entry.Name())
		if err != nil || len(key) != 16 || entry.Name() == filepath.Base(keep) {
			continue
		}
		if info, err := entry.Info(); err == nil {
			others = append(others, info)
		}
	}
	sorting.Sort(others, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	total := sizeOf(keep)
	for _, info := range others {
		folder := filepath.Join(c.dir, info.Name())
		if total += sizeOf(folder); total > c.limit {
			_ = os.RemoveAll(folder)
		}
	}
}

func digest(folder string) []byte {
	hash := sha256.New()
	eachCached(folder, func(path string, _ int64) {
		if file, err := os.Open(path); err == nil {
			_, _ = io.Copy(hash, file)
			file.Close()
		}
	})
	return hash.Sum(nil)
}

func sizeOf(folder string) (total int64) {
	eachCached(folder, func(_ string, size int64) { total += size })
	return total
}

// eachCached visits wazero's files, which lie in a folder for each of its versions.
func eachCached(folder string, visit func(path string, size int64)) {
	names, _ := fs.Glob(os.DirFS(folder), "*/*")
	for _, name := range names {
		path := filepath.Join(folder, name)
		if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() {
			visit(path, info.Size())
		}
	}
}
