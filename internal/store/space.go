package store

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/tools"
)

// The reserve is written space at the end of the file itself, so that whatever
// filled the disk cannot take it.
const (
	// reserve is for work that has begun. New work is refused until it is whole.
	reserve = 1 << 20
	// lastResort is the part of it that only [Store.Finish] may use.
	lastResort = 1 << 19
	growthStep = 1 << 18
	// maxSize leaves a 32-bit process room to map two such files, as compacting does.
	maxSize = 512 << 20
	// Mapping ahead spares a writer from waiting for readers when the file grows.
	mapAhead = 128 << 20
)

const readOnlyHint = "the kernel makes a failing card read-only, so look at `dmesg`; then remount it, or use another disk"

var (
	errFull    = errors.New("no room")
	errMaxSize = fmt.Errorf("it has reached its limit of %d MiB", maxSize>>20)
)

// marked is an error for users that errors.Is also knows by a mark.
type marked struct {
	shown *tools.Error
	mark  error
}

func (m marked) Error() string   { return m.shown.Message }
func (m marked) Unwrap() []error { return []error{m.shown, m.mark} }

// Admit returns why new work must be refused, or nil. It must not be called inside
// a transaction.
func (s *Store) Admit() error {
	if err := s.Damage(); err != nil {
		return err
	}
	if s.reserved.Load() {
		return nil
	}
	return s.exclusively(s.keepReserve)
}

// Full returns why the reserve could not be taken back at the last try, or nil.
func (s *Store) Full() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.full
}

// keepReserve and the rest of this file need the writer's turn.
func (s *Store) keepReserve() (err error) {
	if s.size < s.used+reserve {
		if err = s.growTo(s.used + reserve + growthStep); err != nil {
			err = writeFault(s.path, err)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if (err == nil) != (s.full == nil) {
		s.signal()
	}
	s.full = err
	s.reserved.Store(err == nil)
	return err
}

// growTo writes zeros, because a hole is no promise of room.
func (s *Store) growTo(size int64) error {
	if err := s.Damage(); err != nil {
		return err
	}
	if size > maxSize {
		return errMaxSize
	}
	file, zeros := s.db.Load().file, make([]byte, 64<<10)
	for at := s.size; at < size; at += int64(len(zeros)) {
		if _, err := s.extend(file, zeros[:min(int64(len(zeros)), size-at)], at); err != nil {
			return errors.Join(err, file.Truncate(s.size))
		}
	}
	s.size = size
	return nil
}

// giveBack frees what was taken for a change that did not fit after all.
func (s *Store) giveBack() {
	if size := s.used + reserve + growthStep; size < s.size && s.db.Load().file.Truncate(size) == nil {
		s.size = size
	}
}

func (s *Store) measure() error {
	return s.read(func(_ *database, tx *bolt.Tx) error {
		s.used = tx.Size()
		return nil
	})
}

func isFull(err error) bool {
	return slices.ContainsFunc([]error{syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG}, func(full error) bool {
		return err != nil && (errors.Is(err, full) || strings.HasSuffix(err.Error(), full.Error())) // bbolt keeps only some errors' text
	})
}

func writeFault(path string, err error) error {
	if _, explained := errors.AsType[*tools.Error](err); explained {
		return err
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err // its path may be a draft's
	}
	fault := tools.Errorf(tools.Unavailable, "cannot write %s: %v", path, err)
	switch {
	case errors.Is(err, errMaxSize):
		return marked{fault.WithHint("`edgeclaw state status` shows what takes the room: lower that limit, then run `edgeclaw state compact`"), errFull}
	case isFull(err):
		fault.Message = fmt.Sprintf("the disk is full: %s", fault.Message)
		return marked{fault.WithHint("free some space on the disk that holds %s; no restart is needed", filepath.Dir(path)), errFull}
	case errors.Is(err, syscall.EROFS):
		return fault.WithHint(readOnlyHint)
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrPermission):
		return fault.WithHint("its folder must exist, and the user that edgeclaw runs as must be able to write there")
	}
	return fault.WithHint("check the disk: `dmesg` shows its faults")
}
