// Package store keeps all state in one bbolt file.
//
// Each owner has a top-level bucket of its own, made on its first write, and
// stores JSON. A new bucket or a new optional field needs no new format; any
// other change raises Format and brings a migration.
package store

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/edgeclaw/edgeclaw/tools"
)

// Format is the newest layout that this build understands.
const Format = 1

const (
	metaBucket = "meta"
	formatKey  = "format"
	epochKey   = "epoch"
	// bbolt would otherwise wait for another process's lock for ever.
	lockWait = 200 * time.Millisecond
)

// Store is an open database. Only one process can hold it.
type Store struct {
	// NoSync is for tests that need speed and cut no power.
	NoSync bool

	path           string
	logger         *slog.Logger
	db             atomic.Pointer[database]
	epoch, commits atomic.Uint64
	damage         atomic.Pointer[error]
	changed        chan struct{}
	// size is the file's, and used how much of it bbolt has taken. They are the writer's.
	size, used int64

	mu      sync.Mutex
	turn    sync.Cond // of mu, for when writing ends
	writing bool
	queue   []*change
	timer   *time.Timer // for the deferred changes, which are due at due
	due     time.Time
	refused bool // whether the disk refused the last commit
	dropped int
	full    error
	closed  bool
}

// database is bbolt, and the file that it has open.
type database struct {
	*bolt.DB
	file *os.File
}

// Epoch changes whenever the state is put back to an earlier copy. Work that was
// stored as pending in another epoch may since have been done. It may be called
// inside a transaction.
func (s *Store) Epoch() uint64 { return s.epoch.Load() }

// View reads the state as the last commit left it.
func (s *Store) View(read func(*bolt.Tx) error) error {
	db := s.db.Load()
	tx, err := s.begin(db, false)
	if err != nil && db != s.db.Load() { // compacted just now
		return s.View(read)
	}
	if err != nil {
		return err
	}
	return s.examine(guard(func() error {
		defer func() { _ = tx.Rollback() }()
		return read(tx)
	}))
}

// Changed wakes its one receiver after a commit, and when Full or Damage changes.
func (s *Store) Changed() <-chan struct{} { return s.changed }

func (s *Store) signal() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

// Close writes the deferred changes, and lets go of the file.
func (s *Store) Close() error {
	s.mu.Lock()
	for s.writing {
		s.turn.Wait()
	}
	s.closed = true
	waiting := len(s.queue)
	if s.writeQueue(true); s.refused {
		s.logger.Error("the last changes could not be written", "changes", waiting)
	}
	s.mu.Unlock()
	return s.db.Load().Close()
}

// Open opens the database at path, and creates it if there is none. The error
// has the code tools.Busy when another process holds it.
func Open(path string) (_ *Store, err error) {
	// bbolt meets a damaged page with a panic, or a fault in its memory map.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = explain(path, fmt.Errorf("%v", cause))
		}
	}()
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0 {
		err = create(path, err == nil)
	}
	if err == nil {
		err = checkFormat(path)
	}
	if err == nil && info != nil && info.Mode().Perm() != 0o600 {
		err = os.Chmod(path, 0o600)
	}
	if err != nil {
		return nil, explain(path, err)
	}
	db := &database{}
	db.DB, err = bolt.Open(path, 0o600, &bolt.Options{Timeout: lockWait, InitialMmapSize: mapAhead, OpenFile: func(name string, flag int, mode os.FileMode) (_ *os.File, err error) {
		db.file, err = os.OpenFile(name, flag, mode)
		return db.file, err
	}})
	if err == nil {
		info, err = db.file.Stat()
	}
	if err != nil {
		return nil, explain(path, err)
	}
	db.AllocSize = 0
	s := &Store{path: path, logger: slog.New(slog.DiscardHandler), changed: make(chan struct{}, 1), size: info.Size()}
	s.turn.L = &s.mu
	s.db.Store(db)
	return s, s.View(func(tx *bolt.Tx) error {
		epoch, _, err := Get[uint64](tx, metaBucket, []byte(epochKey))
		s.used = tx.Size()
		s.epoch.Store(epoch)
		return err
	})
}

// create builds the file under another name, so that a power cut leaves either
// no database or one with its format.
func create(path string, replaceEmpty bool) error {
	directory := filepath.Dir(path)
	draft, err := os.CreateTemp(directory, filepath.Base(path)+".new*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	if err := draft.Close(); err != nil {
		return err
	}
	db, err := bolt.Open(draft.Name(), 0o600, nil)
	if err != nil {
		return err
	}
	err = db.Update(func(tx *bolt.Tx) error { return Put(tx, metaBucket, []byte(formatKey), Format) })
	if err := errors.Join(err, db.Close()); err != nil {
		return err
	}
	// A link never replaces the file of a process that got there first. Some
	// file systems have no links.
	if replaceEmpty {
		err = os.Rename(draft.Name(), path)
	} else if err = os.Link(draft.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		err = os.Rename(draft.Name(), path)
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	folder, err := os.Open(directory)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// checkFormat looks read-only, because opening for writing can itself write.
func checkFormat(path string) error {
	db, err := bolt.Open(path, 0, &bolt.Options{ReadOnly: true, Timeout: lockWait})
	if err != nil {
		return err
	}
	defer db.Close()
	return db.View(func(tx *bolt.Tx) error {
		if info, err := os.Stat(path); err == nil && info.Size() < tx.Size() {
			return fmt.Errorf("it ends after %d of its %d bytes", info.Size(), tx.Size())
		}
		var text []byte
		if meta := tx.Bucket([]byte(metaBucket)); meta != nil {
			text = meta.Get([]byte(formatKey))
		}
		switch format, err := strconv.Atoi(string(text)); {
		case err != nil || format < 1:
			return bolterrors.ErrInvalid
		case format > Format:
			return tools.Errorf(tools.Unavailable, "it has format %d, and this edgeclaw reads up to %d", format, Format).
				WithHint("a newer edgeclaw wrote it: upgrade this one; the file has not been changed")
		}
		return nil
	})
}

func explain(path string, err error) error {
	_, explained := errors.AsType[*tools.Error](err)
	_, fromSystem := errors.AsType[*fs.PathError](err)
	switch {
	case explained:
	case errors.Is(err, bolterrors.ErrTimeout):
		err = tools.Errorf(tools.Busy, "another edgeclaw has it open").WithHint("wait for that one, or stop it")
	case fromSystem:
		err = tools.Errorf(tools.Unavailable, "%v", err).
			WithHint("check its owner and the disk, or point EDGECLAW_HOME at a folder that you can write to")
	default:
		err = tools.Errorf(tools.Unavailable, "it is damaged or is not edgeclaw's: %v", err).
			WithHint("move it aside to start with empty state; it has not been changed")
	}
	return fmt.Errorf("cannot open %s: %w", path, err)
}
