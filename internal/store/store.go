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
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"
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
	// bbolt would otherwise wait for another process's lock for ever.
	lockWait = 200 * time.Millisecond
)

// Store is an open database. Only one process can hold it.
type Store struct {
	*bolt.DB
}

// Later makes a change that is not worth a sync of its own.
func (s *Store) Later(change func(*bolt.Tx) error) { _ = s.Update(change) }

// Epoch changes whenever the state is put back to an earlier copy. Work that was
// stored as pending in another epoch may since have been done.
func (s *Store) Epoch() (epoch uint64) {
	_ = s.View(func(tx *bolt.Tx) (err error) {
		epoch, _, err = Get[uint64](tx, metaBucket, []byte("epoch"))
		return err
	})
	return epoch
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
	db, err := bolt.Open(path, 0o600, &bolt.Options{Timeout: lockWait})
	if err != nil {
		return nil, explain(path, err)
	}
	return &Store{db}, nil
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
