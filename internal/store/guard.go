package store

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/edgeclaw/edgeclaw/tools"
)

// UnreadableBucket holds the records that were set aside one by one.
const UnreadableBucket = "unreadable"

const maxUnreadable = 100

// ErrDamaged marks an error that opening the store again, with Recover, puts right.
var ErrDamaged = errors.New("damaged")

// crash is a panic that was caught: a bug of ours, or how bbolt meets a damaged page.
type crash struct {
	cause any
	stack []byte
}

func (c *crash) Error() string { return fmt.Sprint(c.cause) }

func guard(work func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = &crash{cause, debug.Stack()}
		}
	}()
	return work()
}

// Damage returns what was found wrong with the open file, or nil. Once there is
// any, nothing more is read or written: the store must be opened again.
func (s *Store) Damage() error {
	if damage := s.damage.Load(); damage != nil {
		return *damage
	}
	return nil
}

func (s *Store) condemn(cause error) error {
	var damage error = marked{tools.Errorf(tools.Unavailable, "%s is damaged: %v", s.path, cause).
		WithHint("edgeclaw sets it aside and goes on from the last snapshot; try again in a moment"), ErrDamaged}
	if s.damage.CompareAndSwap(nil, &damage) {
		s.signal()
	}
	return s.Damage()
}

// begin looks at the file's headers first. With neither of them whole bbolt would
// panic while it holds its locks, and every later call would hang.
func (s *Store) begin(db *database, writable bool) (*bolt.Tx, error) {
	if err := s.Damage(); err != nil {
		return nil, err
	}
	if !db.hasHeader() {
		if _, err := db.file.Stat(); errors.Is(err, os.ErrClosed) {
			return nil, bolterrors.ErrDatabaseNotOpen
		}
		return nil, s.condemn(errNoHeader)
	}
	return db.Begin(writable)
}

func (db *database) hasHeader() bool {
	// bbolt reads the second even when it goes by the first. One may be half written.
	if _, err := db.file.ReadAt(make([]byte, 1), int64(2*db.pageSize-1)); err != nil {
		return false
	}
	for _, at := range []uint64{0, db.pageSize, 0} {
		if _, ok := readHeader(db.file, at); ok {
			return true
		}
	}
	return false
}

// examine finds out whether the file is to blame for a transaction's error.
func (s *Store) examine(err error) error {
	panicked, didPanic := errors.AsType[*crash](err)
	record, unreadable := errors.AsType[*unreadableRecord](err)
	if !didPanic && !unreadable {
		return err
	}
	if _, damage := s.Check(); errors.Is(damage, ErrDamaged) {
		return damage
	}
	if unreadable {
		s.Soon(record.setAside(s.logger))
		return marked{tools.Errorf(tools.Unavailable, "%v", err).WithHint("edgeclaw sets that record aside; try again in a moment"), ErrDamaged}
	}
	s.logger.Error("a transaction panicked", "cause", panicked.cause, "stack", string(panicked.stack))
	return tools.Errorf(tools.Internal, "a transaction crashed: %v", panicked.cause).WithHint("this is a bug in edgeclaw; its log has the stack trace")
}

// unreadableRecord is one that its owner cannot parse, in a file that may be sound.
type unreadableRecord struct {
	Bucket string `json:"bucket"`
	Key    []byte `json:"key"`
	Value  []byte `json:"value"`
	cause  error
}

func (r *unreadableRecord) Error() string {
	return fmt.Sprintf("stored record %q in %s is damaged: %v", r.Key, r.Bucket, r.cause)
}

// setAside keeps one record from stopping its owner for good.
func (r *unreadableRecord) setAside(logger *slog.Logger) func(*bolt.Tx) error {
	return func(tx *bolt.Tx) error {
		bucket := tx.Bucket([]byte(r.Bucket))
		if bucket == nil || !bytes.Equal(bucket.Get(r.Key), r.Value) {
			return nil
		}
		tx.OnCommit(func() { logger.Error("a damaged record was set aside", "error", r.Error(), "bucket", UnreadableBucket) })
		_, err := Append(tx, UnreadableBucket, r, maxUnreadable)
		return errors.Join(err, bucket.Delete(r.Key))
	}
}
