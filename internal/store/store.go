// Package store keeps all state in one bbolt file.
//
// Each owner has a top-level bucket of its own, made on its first write, and
// stores JSON. A new bucket or a new optional field needs no new format; any
// other change raises Format and brings a migration.
//
// A value of over 32 bytes that starts with {" or [{" and is not JSON counts as
// damage. So binary values must be unable to start that way, or be on a [Shelf].
package store

import (
	"errors"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	bolt "go.etcd.io/bbolt"
)

// Format is the newest layout that this build understands.
const Format = 1

const (
	metaBucket = "meta"
	formatKey  = "format"
	epochKey   = "epoch"
	firstIDKey = "first_id"
)

// Store is an open database. Only one process can hold it.
type Store struct {
	// NoSync is for tests that need speed and cut no power.
	NoSync bool

	path           string
	logger         *slog.Logger
	brief          bool // whether it was opened with part of its check to come
	recoverAtClose bool // whether the next opening, being brief too, could miss damage that was found
	db             atomic.Pointer[database]
	epoch, commits atomic.Uint64
	damage         atomic.Pointer[error]
	touched        atomic.Pointer[time.Timer] // until the mapped pages are let go
	reserved       atomic.Bool                // whether the reserve is known to be whole
	// extend writes past the end of the file. Tests make it fail.
	extend  func(file *os.File, data []byte, at int64) (int, error)
	changed chan struct{}
	// size is the file's, and used how much of it bbolt has taken. They are the writer's.
	size, used int64

	mu        sync.Mutex
	turn      sync.Cond // of mu, for when writing ends
	writing   bool
	cuttingIn int
	queue     []*change
	timer     *time.Timer // for the deferred changes, which are due at due
	due       time.Time
	refused   bool // whether deferred changes wait because the disk refused them
	dropped   int
	full      error
	closed    bool
}

// database is bbolt, and the file that it has open.
type database struct {
	*bolt.DB
	file     *os.File
	pageSize uint64
}

// Epoch changes whenever the state is put back to an earlier copy. Work that was
// stored as pending in another epoch may since have been done. It may be called
// inside a transaction.
func (s *Store) Epoch() uint64 { return s.epoch.Load() }

// View reads the state as the last commit left it.
func (s *Store) View(read func(*bolt.Tx) error) error {
	return s.examine(s.read(func(_ *database, tx *bolt.Tx) error {
		defer s.releaseSoon(tx.Size())
		return read(tx)
	}))
}

func (s *Store) read(read func(*database, *bolt.Tx) error) error {
	db := s.db.Load()
	tx, err := s.begin(db, false)
	if err != nil && db != s.db.Load() { // compacted just now
		return s.read(read)
	}
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	return guard(func() error { return read(db, tx) })
}

// Ping returns once a writer and a reader could have their turn. It writes nothing,
// and a state that is full, damaged or closed answers too.
func (s *Store) Ping() {
	_ = s.exclusively(func() error {
		return s.read(func(*database, *bolt.Tx) error { return nil })
	})
}

// Changed wakes its one receiver after a commit, and when Full or Damage changes.
func (s *Store) Changed() <-chan struct{} { return s.changed }

func (s *Store) signal() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

// Close writes the deferred changes, and lets go of the file. A store that was opened
// with both Brief and Recover then recovers from any [Store.Damage].
func (s *Store) Close() error {
	s.mu.Lock()
	s.cutIn()
	s.closed = true
	waiting := len(s.queue)
	if s.writeQueue(true); s.refused {
		s.logger.Error("the last changes could not be written", "changes", waiting)
	}
	s.mu.Unlock()
	if timer := s.touched.Load(); timer != nil {
		timer.Stop()
	}
	_ = os.Remove(s.path + runningSuffix) // while the lock is still ours
	err := s.db.Load().Close()
	if !s.recoverAtClose || s.Damage() == nil {
		return err
	}
	recovered, failure := OpenWith(s.path, Options{Logger: s.logger, Recover: true})
	if failure == nil {
		failure = recovered.Close()
	}
	return errors.Join(err, failure)
}
