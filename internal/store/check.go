package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/tools"
)

// briefAbove is the size up to which even a brief check reads everything.
const briefAbove = 1 << 20

// Summary describes a file that has passed its check.
type Summary struct {
	Path    string `json:"path"`
	Bytes   int64  `json:"bytes"`
	Records int    `json:"records"`
	Format  int    `json:"format"`
	Epoch   uint64 `json:"epoch"`
	// Copied is when a backup or snapshot was made. Only those have a checksum.
	Copied time.Time `json:"copied,omitzero"`
	// TornHeader is a commit that a power cut caught, or a last one that is lost.
	TornHeader bool `json:"torn_header,omitempty"`

	brief bool // whether most of its leaves went unread
}

// flaw is what makes a file unusable, as against a fault of the host.
type flaw struct{ error }

func (flaw) Is(target error) bool { return target == ErrDamaged }

// inspect checks a file that nothing is writing.
func inspect(file *os.File, brief bool) (Summary, error) {
	info, err := file.Stat()
	if err != nil {
		return Summary{}, err
	}
	headers := readHeaders(file)
	if len(headers) == 0 {
		return Summary{}, flaw{errNoHeader}
	}
	summary, err := summarise(file, info.Size(), headers[0], brief && headers[0].size() > briefAbove)
	summary.Path = file.Name()
	if summary.TornHeader = len(headers) == 1; err != nil {
		return summary, err
	}
	if _, sealed := readSeal(file, info.Size()); sealed || info.Size() == headers[0].size()+sealSize {
		summary.Copied, err = checkSeal(file, info.Size())
	}
	return summary, err
}

func summarise(file io.ReaderAt, size int64, h header, brief bool) (summary Summary, err error) {
	w, damage := walkPages(file, size, h, brief)
	if w == nil {
		return summary, flaw{damage}
	}
	summary = Summary{Bytes: size, Records: w.records, brief: w.brief}
	summary.Format, _ = strconv.Atoi(w.meta[formatKey])
	if text, stored := w.meta[epochKey]; stored {
		summary.Epoch, err = strconv.ParseUint(text, 10, 64)
	}
	switch {
	case summary.Format > Format: // whose records may look garbled to this build
		return summary, tools.Errorf(tools.Unavailable, "it has format %d, and this edgeclaw reads up to %d", summary.Format, Format).
			WithHint("a newer edgeclaw wrote it: upgrade this one; the file has not been changed")
	case damage != nil:
		return summary, flaw{damage}
	case summary.Format < 1 || err != nil:
		return summary, flaw{errors.New("it does not state its format")}
	}
	return summary, nil
}

// Check reads all of the open file, and holds up no writer. Damage that it finds is
// from then on [Store.Damage].
func (s *Store) Check() (Summary, error) { return s.check(context.Background()) }

// MarkRunning has the next opening read all of the file, unless this store is closed first.
// A power cut is what damages a card, and work taken before that is known would be lost.
func (s *Store) MarkRunning() {
	// A disk with no room for an empty file takes no work either.
	if os.WriteFile(s.path+runningSuffix, nil, 0o600) == nil {
		_ = syncFolder(s.path)
	}
}

// CheckRest reads what a brief opening left out, if anything, unless ctx ends first.
// Damage that it finds is from then on [Store.Damage].
func (s *Store) CheckRest(ctx context.Context) {
	const headStart = time.Second // for what the process was started to do, on one core and a slow card
	if s.brief && clock.Sleep(ctx, headStart) == nil {
		_, _ = s.check(ctx) // what it cannot check now, the next snapshot does
	}
}

// readUntil is a file that cannot be read once its context has ended.
type readUntil struct {
	ctx context.Context
	*os.File
}

func (r readUntil) ReadAt(data []byte, at int64) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.File.ReadAt(data, at)
}

func (s *Store) check(ctx context.Context) (summary Summary, err error) {
	for tries := 0; ; tries++ {
		overtaken := false
		err = s.read(func(db *database, tx *bolt.Tx) error { // which keeps its commit's pages from reuse
			headers := readHeaders(db.file)
			i := slices.IndexFunc(headers, func(h header) bool { return h.commit == uint64(tx.ID()) })
			if overtaken = i < 0; overtaken {
				return tools.Errorf(tools.Busy, "%s changes too fast to be checked", s.path).WithHint("try again")
			}
			info, err := db.file.Stat()
			if err == nil {
				summary, err = summarise(readUntil{ctx, db.file}, info.Size(), headers[i], false)
			}
			return err
		})
		if !overtaken || tries == 100 {
			break
		}
	}
	if ctx.Err() != nil { // the read that it cut short is no damage
		return summary, ctx.Err()
	}
	if summary.Path = s.path; errors.Is(err, ErrDamaged) {
		err = s.condemn(err)
	}
	return summary, err
}

// CheckFile reads all of a database or a copy of one, and changes nothing. The error
// has the code tools.Busy when a process has it open.
func CheckFile(path string) (Summary, error) {
	file, summary, err := openChecked(path)
	if err == nil {
		file.Close()
	}
	return summary, err
}

func openChecked(path string) (_ *os.File, summary Summary, err error) {
	file, err := lock(path, os.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, summary, tools.Errorf(tools.NotFound, "there is no file %s", path).WithHint("check the path")
	}
	if err == nil {
		if summary, err = inspect(file, false); err == nil {
			return file, summary, nil
		}
		file.Close()
	}
	if errors.Is(err, ErrDamaged) {
		return nil, summary, marked{tools.Errorf(tools.Failed, "%s is damaged or is not edgeclaw's: %v", path, err).WithHint("use another copy; nothing has been changed"), ErrDamaged}
	}
	return nil, summary, fmt.Errorf("cannot use %s: %w", path, explain(err))
}
