package download

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/sorting"
)

// The bounds on a folder of unfinished downloads.
const (
	maxKeptBytes = 32 << 20
	maxKeptFiles = 16
	maxKeptAge   = 7 * 24 * time.Hour
)

const suffix = ".part"

// partial is what has arrived. Its copy on disk only saves time, so a full or
// read-only card fails no download. Nor is it synced: the hash finds any damage.
type partial struct {
	data []byte
	file *os.File // nil when nothing is kept
}

// openPartial takes up what an earlier call left. If another call is at work on
// the same file, this one leaves it alone and works in memory.
func openPartial(folder, hash string, limit int64) *partial {
	if folder == "" || os.MkdirAll(folder, 0o700) != nil {
		return &partial{}
	}
	prune(folder)
	file, err := os.OpenFile(filepath.Join(folder, hash+suffix), os.O_RDWR|os.O_CREATE|os.O_APPEND|syscall.O_NOFOLLOW, 0o600)
	if err != nil {
		return &partial{}
	}
	if syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil {
		file.Close()
		return &partial{}
	}
	p := &partial{file: file}
	if p.data, err = io.ReadAll(io.LimitReader(file, limit+1)); err != nil || p.size() > limit {
		p.cut(0)
	}
	return p
}

func (p *partial) size() int64 { return int64(len(p.data)) }

func (p *partial) kept() bool { return p.file != nil && p.size() > 0 }

func (p *partial) add(data []byte) {
	p.data = append(p.data, data...)
	if p.file == nil {
		return
	}
	if _, err := p.file.Write(data); err != nil || p.size() > maxKeptBytes {
		p.abandon()
	}
}

func (p *partial) cut(size int64) {
	p.data = p.data[:size]
	if p.file != nil && p.file.Truncate(size) != nil {
		p.abandon()
	}
}

func (p *partial) abandon() {
	os.Remove(p.file.Name())
	p.file.Close()
	p.file = nil
}

func (p *partial) close() {
	if p.kept() {
		p.file.Close()
		prune(filepath.Dir(p.file.Name()))
	} else if p.file != nil {
		p.abandon()
	}
}

// prune keeps the newest files that fit the bounds. A call whose file is removed
// under it loses only the chance to resume. A file from the future stays, since
// the clock of a Pi that has just started is often behind.
func prune(folder string) {
	entries, _ := os.ReadDir(folder)
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && strings.HasSuffix(entry.Name(), suffix) {
			files = append(files, info)
		}
	}
	sorting.Sort(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	count, size := 0, int64(0)
	for _, file := range files {
		if count == maxKeptFiles || size+file.Size() > maxKeptBytes || time.Since(file.ModTime()) > maxKeptAge {
			os.Remove(filepath.Join(folder, file.Name()))
		} else {
			count, size = count+1, size+file.Size()
		}
	}
}
