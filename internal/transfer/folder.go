package transfer

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/sorting"
	"github.com/edgeclaw/edgeclaw/tools"
)

// The quota of a folder, past which the files that were used longest ago go.
const (
	maxFolderBytes = 64 << 20
	maxFolderFiles = 64
	// diskMargin is left free, so that a flash's journal has room.
	diskMargin = 8 << 20
)

// folder holds files under their SHA-256, which is checked at each read. So what a
// power cut or a failing card has spoilt is only missing.
type folder struct {
	path string
	// free is the room on its disk. It may be nil.
	free func() int64
	// wanted has the hashes of the files that must stay. It may be nil.
	wanted func() []string
}

func (f folder) at(name string) string { return filepath.Join(f.path, name) }

// list has the newest first.
func (f folder) list() (files []fs.FileInfo) {
	entries, _ := os.ReadDir(f.path)
	for _, entry := range entries {
		// Whatever else someone has put there is theirs.
		hash, _, _ := strings.Cut(entry.Name(), ".")
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && isHex(hash, 64) {
			files = append(files, info)
		}
	}
	sorting.Sort(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	return files
}

// hashes lists the whole files, newest first.
func (f folder) hashes() (hashes []string) {
	for _, file := range f.list() {
		if isHex(file.Name(), 64) {
			hashes = append(hashes, file.Name())
		}
	}
	return hashes
}

// get returns nil for a file that is missing or damaged.
func (f folder) get(hash string) []byte {
	file, err := os.Open(f.at(hash))
	if err != nil {
		return nil
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, 2*boards.MaxImageFile))
	if err != nil || hashOf(content) != hash {
		return nil
	}
	return content
}

// find is get by the start of a hash.
func (f folder) find(prefix string) []byte {
	for _, hash := range f.hashes() {
		if strings.HasPrefix(hash, prefix) {
			return f.get(hash)
		}
	}
	return nil
}

// touch makes a file the last to go, even on a Pi whose clock has started behind.
func (f folder) touch(hash string) {
	now := time.Now()
	if files := f.list(); len(files) > 0 && files[0].Name() == hash {
		return
	} else if len(files) > 0 && !now.After(files[0].ModTime()) {
		now = files[0].ModTime().Add(time.Second)
	}
	_ = os.Chtimes(f.at(hash), now, now) // at worst it goes sooner
}

// put returns once the file would survive a power cut. It does not evict spare.
func (f folder) put(hash string, content []byte, spare string) error {
	if err := f.makeRoom(hash, len(content), spare); err != nil {
		return err
	}
	// No draft is needed: a torn file fails its hash, and is written again.
	file, err := os.OpenFile(f.at(hash), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return f.fault(err)
	}
	_, err = file.Write(content)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		os.Remove(file.Name())
		return f.fault(err)
	}
	f.touch(hash)
	if parent, err := os.Open(f.path); err == nil {
		_ = parent.Sync() // not every file system can
		parent.Close()
	}
	return nil
}

// makeRoom evicts until the file name can grow by size bytes. If that would not be
// enough, it evicts nothing.
func (f folder) makeRoom(name string, size int, spare string) error {
	if err := os.MkdirAll(f.path, 0o700); err != nil {
		return f.fault(err)
	}
	files := f.list()
	used, count := int64(size), 1
	for _, file := range files {
		if used += file.Size(); file.Name() != name {
			count++
		}
	}
	excess := used - maxFolderBytes
	if f.free != nil {
		excess = max(excess, int64(size)+diskMargin-f.free())
	}
	stays := map[string]bool{name: true, spare: true}
	if f.wanted != nil {
		for _, hash := range f.wanted() {
			stays[tidyHash(hash)] = true
		}
	}
	var evicted []string
	for _, file := range slices.Backward(files) {
		if (excess > 0 || count > maxFolderFiles) && !stays[file.Name()] {
			evicted, excess, used, count = append(evicted, file.Name()), excess-file.Size(), used-file.Size(), count-1
		}
	}
	if used > maxFolderBytes {
		return tools.Errorf(NoRoom, "the files of flashes that wait on the device fill its %d MiB for staged files", maxFolderBytes>>20).
			WithHint("let them run or cancel them, and send it again; `edgeclaw call command_list` there shows them")
	}
	if excess > 0 {
		return f.fault(syscall.ENOSPC)
	}
	for _, name := range evicted {
		if err := os.Remove(f.at(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return f.fault(err)
		}
	}
	return nil
}

func (f folder) fault(err error) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return tools.Errorf(NoRoom, "the device's disk is too full to stage the file and leave %d MiB free", diskMargin>>20).
			WithHint("free some space on the disk that holds %s, and send it again; what has arrived is kept", f.path)
	}
	return tools.Errorf(tools.Failed, "the device cannot stage the file: %v", err).
		WithHint("edgeclaw must be able to write %s; `dmesg` shows whether the card has turned read-only", f.path)
}
