package cos

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
)

// MaxPages is as many as a file may have.
const MaxPages = 20000

const (
	maxNesting = 48
	maxOperand = 1 << 20
	maxObject  = 8 << 20
	maxObjects = 2 << 20
	maxFilters = 4
	// maxHeld bounds what is kept in memory, and maxKept what is kept from one page to the next.
	maxHeld = 32 << 20
	maxKept = 6 << 20
	// openWork is what may be read and unpacked to find the pages.
	openWork = 128 << 20
)

// The reasons for which a file cannot be read. Errors wrap them.
var (
	ErrNotPDF    = errors.New("not a PDF")
	ErrDamaged   = errors.New("damaged")
	ErrEncrypted = errors.New("encrypted")
	ErrLimit     = errors.New("beyond the limits")
)

// abort is the panic that unwinds to [File.Guard].
type abort struct{ error }

func fail(kind error, format string, args ...any) {
	panic(abort{fmt.Errorf("%w: %s", kind, fmt.Sprintf(format, args...))})
}

// Exceed ends the [File.Guard] that it runs under with [ErrLimit].
func Exceed(format string, args ...any) { fail(ErrLimit, format, args...) }

// Guard runs read, and stops it when ctx ends, when it has read and unpacked
// more than work bytes, or at any other limit. Whatever reads from the file must
// run under it.
func (f *File) Guard(ctx context.Context, work int64, read func()) (spent int64, err error) {
	f.ctx, f.allowed, f.spent, f.depth, f.Damaged = ctx, work, 0, 0, false
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case abort:
			err = cause.error
		case runtime.Error:
			err = fmt.Errorf("%w: the reader failed on it: %w", ErrDamaged, cause)
		default:
			panic(cause)
		}
		if spent = f.spent; err != nil {
			f.forget()
		}
	}()
	f.Spend(0)
	read()
	return
}

// Spend counts work, in bytes read or their like.
func (f *File) Spend(work int) {
	if err := f.ctx.Err(); err != nil {
		panic(abort{err})
	}
	if f.spent += int64(work); f.spent > f.allowed {
		Exceed("it unpacks to more than %d MiB", f.allowed>>20)
	}
}

// Hold counts memory that stays in use until [File.Release] reports true.
func (f *File) Hold(bytes int) {
	if f.held += bytes; f.held > maxHeld {
		Exceed("it needs more than %d MiB of memory", maxHeld>>20)
	}
}

// Release drops the objects read so far if they have grown large. It reports
// whether nothing is held, in which case the caller must drop what it holds too.
func (f *File) Release() bool {
	if f.held > maxKept {
		f.forget()
	}
	return f.held == 0
}

func (f *File) forget() {
	f.objects, f.containers, f.held = map[Ref]any{}, map[Ref]*container{}, 0
}

// metered spends what passes through it, and turns a fault in the data into its end.
type metered struct {
	file   *File
	source io.Reader
}

func (m metered) Read(buffer []byte) (int, error) {
	n, err := m.source.Read(buffer)
	m.file.Spend(n + 1)
	if err != nil && !errors.Is(err, io.EOF) {
		m.file.Damaged, err = true, io.EOF
	}
	return n, err
}

// disk tells a failure of the medium, which may pass, from a fault in the file.
type disk struct{ io.ReaderAt }

func (d disk) ReadAt(buffer []byte, offset int64) (int, error) {
	n, err := d.ReaderAt.ReadAt(buffer, offset)
	if err != nil && !errors.Is(err, io.EOF) {
		panic(abort{err})
	}
	return n, err
}
