package pdf

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/edgeclaw/edgeclaw/internal/workspace"
	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/pdf/internal/pagetext"
)

const (
	// cacheFormat must rise when a batch's form, or the text that a page gives, changes.
	cacheFormat = 2
	cacheSuffix = ".pages.gz"
	// maxBatchBytes leaves room for JSON's escapes.
	maxBatchBytes = 2 * batchPages * pagetext.MaxText
)

// batch is up to [batchPages] pages of a file.
type batch struct {
	Total    int
	Pages    []pagetext.Page
	Repaired bool
	// Skipped is why the first page that was left blank could not be read.
	Skipped *tools.Error
	// Fault is why the file cannot be read beyond these pages.
	Fault *tools.Error
}

// cache keeps each batch in a file of its own. One is written whole or not at
// all, and has a checksum, so a power cut costs at most the batch under way.
type cache struct {
	dir   string
	limit int64
	// used is counted by sweep.
	used int64
}

// cacheKey changes with the file, without reading all of it. The time of the last
// change to its inode catches a copy that kept its date, and its two ends, where a
// PDF has its id and index, a host whose clock stands still.
func cacheKey(file *os.File, size int64, backend string) (string, error) {
	var stat unix.Stat_t
	if err := unix.Fstat(int(file.Fd()), &stat); err != nil {
		return "", err
	}
	hash := sha256.New()
	fmt.Fprintln(hash, cacheFormat, backend, size, stat.Mtim.Nano(), stat.Ctim.Nano())
	_, err := io.Copy(hash, io.MultiReader(io.NewSectionReader(file, 0, 4096), io.NewSectionReader(file, max(size-4096, 0), 4096)))
	return fmt.Sprintf("%x", hash.Sum(nil)[:12]), err
}

func batchName(key string, first int) string { return fmt.Sprintf("%s-%d%s", key, first, cacheSuffix) }

// load returns nil for a batch that is missing or spoilt.
func (c *cache) load(key string, first int) (loaded *batch) {
	if c.dir == "" {
		return nil
	}
	file, err := os.Open(filepath.Join(c.dir, batchName(key, first)))
	if err != nil {
		return nil
	}
	defer file.Close()
	unpacker, err := gzip.NewReader(file)
	if err != nil {
		return nil
	}
	if data, err := io.ReadAll(io.LimitReader(unpacker, maxBatchBytes)); err != nil || json.Unmarshal(data, &loaded) != nil {
		return nil
	}
	return loaded
}

func (c *cache) store(key string, first int, b *batch) error {
	if c.dir == "" {
		return tools.Errorf(tools.Unavailable, "there is no cache")
	}
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	if err := errors.Join(json.NewEncoder(packer).Encode(b), packer.Close()); err != nil {
		return err
	}
	if c.used+blocks(int64(packed.Len())) > c.limit {
		return tools.Errorf(tools.TooLarge, "the cache is full at %d bytes, which [pdf] cache_bytes can raise", c.limit)
	}
	c.used += blocks(int64(packed.Len()))
	return workspace.New(c.dir).WriteFile(batchName(key, first), packed.Bytes())
}

// blocks is the room that a file takes on disk.
func blocks(size int64) int64 { return (size + 4095) &^ 4095 }

// sweep removes the text of files that have changed or gone, drafts that a power
// cut left, and what is over the limit. It never makes room by dropping text that
// is in use, since every search would then write all of it to the card again.
func (c *cache) sweep(live map[string]bool) {
	c.used = 0
	entries, _ := os.ReadDir(c.dir)
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil || !strings.HasSuffix(entry.Name(), cacheSuffix) && !strings.HasPrefix(entry.Name(), ".edgeclaw-") {
			continue
		}
		key, _, _ := strings.Cut(entry.Name(), "-")
		if live[key] && c.used+blocks(info.Size()) <= c.limit || os.Remove(filepath.Join(c.dir, entry.Name())) != nil {
			c.used += blocks(info.Size())
		}
	}
}
