package store

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"syscall"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/tools"
)

// Options say how to open a database.
type Options struct {
	Logger *slog.Logger
	// Recover sets a damaged file aside and goes on from the newest good snapshot,
	// or from nothing. Without it such a file is refused.
	Recover bool
	// Brief checks only as much of a large file as keeps bbolt from hanging, for a
	// process that must start quickly. [Store.CheckRest] does the remainder. It has
	// no effect after [Store.MarkRunning] with no Close.
	Brief bool
}

// Open opens the database at path, and creates it if there is none. The error
// has the code tools.Busy when another process holds it.
func Open(path string) (*Store, error) { return OpenWith(path, Options{}) }

// OpenWith is Open with options.
func OpenWith(path string, options Options) (*Store, error) {
	s := newStore(path, options.Logger)
	s.recoverAtClose = options.Brief && options.Recover
	file, err := lock(s.path, os.O_RDWR|os.O_CREATE)
	if err == nil {
		err = s.load(file, options)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open %s: %w", path, explain(err))
	}
	return s, nil
}

func newStore(path string, logger *slog.Logger) *Store {
	// Replacing the file must not replace a link to another disk.
	if info, err := os.Lstat(path); err == nil && info.Mode()&fs.ModeSymlink != 0 {
		target, _ := filepath.EvalSymlinks(path)
		path = cmp.Or(target, path)
	}
	s := &Store{path: path, logger: cmp.Or(logger, slog.New(slog.DiscardHandler)), changed: make(chan struct{}, 1), extend: (*os.File).WriteAt}
	s.turn.L = &s.mu
	return s
}

// load takes over the locked file.
func (s *Store) load(file *os.File, options Options) error {
	for _, leftOver := range siblings(s.path, draftMark) {
		_ = os.Remove(leftOver)
	}
	info, err := file.Stat()
	var summary Summary
	if err == nil {
		summary, err = inspect(file, options.Brief && !exists(s.path+runningSuffix))
	}
	if err == nil && summary.Copied.IsZero() {
		if summary.TornHeader {
			s.logger.Warn("the last commit is not whole, as after a power cut; going on from the one before", "path", s.path)
		}
		if info.Mode().Perm() != 0o600 {
			_ = file.Chmod(0o600) // some file systems have no modes
		}
		s.brief = summary.brief
		return s.adopt(file)
	}
	defer file.Close()
	switch empty := info != nil && info.Size() == 0; {
	case err == nil: // a backup that was copied into place by hand is a step back too
		return s.install(file, func(*ledger) error { return nil })
	case empty && (!options.Recover || len(s.Snapshots()) == 0 && !exists(s.path+ledgerSuffix)):
		return s.install(nil, nil)
	case empty:
		return s.recover(errors.New("it was missing or empty"))
	case errors.Is(err, ErrDamaged) && options.Recover:
		return s.recover(err)
	}
	return err
}

// openBolt takes over a locked file that is empty or has been checked.
func openBolt(file *os.File) (*database, error) {
	taken := false
	db, err := bolt.Open(file.Name(), 0o600, &bolt.Options{
		InitialMmapSize: mapAhead, NoStatistics: true,
		OpenFile: func(path string, flag int, mode os.FileMode) (*os.File, error) {
			if taken { // bbolt opens its copies this way too
				return os.OpenFile(path, flag, mode)
			}
			taken = true
			return file, nil
		},
	})
	if err != nil {
		return nil, err
	}
	db.AllocSize = 0 // the store makes the file grow
	return &database{db, file, uint64(db.Info().PageSize)}, nil
}

func (s *Store) adopt(file *os.File) error {
	db, err := openBolt(file)
	if err == nil {
		if err = s.use(db); err != nil {
			db.Close()
		}
	}
	return err
}

// use needs the writer's turn, or a store that nobody else has yet.
func (s *Store) use(db *database) error {
	s.db.Store(db)
	info, err := db.file.Stat()
	if err != nil {
		return err
	}
	return s.read(func(_ *database, tx *bolt.Tx) error {
		epoch, _, err := Get[uint64](tx, metaBucket, []byte(epochKey))
		s.size, s.used = info.Size(), tx.Size()
		s.epoch.Store(epoch)
		return err
	})
}

// replace puts a new file in the database's place, and uses it. fill writes its
// start, if anything, and edit changes it through bbolt.
func (s *Store) replace(fill func(*os.File) error, edit func(*bolt.DB) error) error {
	next, err := newDraft(s.path)
	if err != nil {
		return err
	}
	defer os.Remove(next.Name())
	if err := errors.Join(syscall.Flock(int(next.Fd()), syscall.LOCK_EX), s.keepOwner(next.File), fill(next.File)); err != nil {
		next.Close()
		return err
	}
	db, err := openBolt(next.File)
	if err != nil {
		return err
	}
	db.NoSync = true // publish syncs
	if err = guard(func() error { return edit(db.DB) }); err == nil {
		_, err = inspect(db.file, false)
	}
	if err == nil {
		err = next.publish(s.path, true)
	}
	if err != nil && exists(next.Name()) {
		return errors.Join(err, db.Close())
	}
	err = errors.Join(err, s.use(db))
	_ = s.keepReserve() // a full disk is for Admit to tell
	return err
}

// keepOwner keeps a command under sudo from making files that the daemon cannot read.
func (s *Store) keepOwner(file *os.File) error {
	folder, err := os.Stat(filepath.Dir(s.path))
	if err != nil || os.Geteuid() != 0 {
		return err
	}
	if owner, ok := folder.Sys().(*syscall.Stat_t); ok {
		_ = file.Chown(int(owner.Uid), int(owner.Gid)) // some file systems have no owners
	}
	return nil
}

func explain(err error) error {
	if _, explained := errors.AsType[*tools.Error](err); explained {
		return err
	}
	failure := tools.Errorf(tools.Unavailable, "%v", err)
	switch {
	case errors.Is(err, ErrDamaged):
		failure.Message = "it is damaged or is not edgeclaw's: " + failure.Message
		return marked{failure.WithHint("move it aside to start with empty state; it has not been changed"), ErrDamaged}
	case isFull(err):
		failure.Message = "the disk is full: " + failure.Message
		return failure.WithHint("free some space on it; nothing has been lost")
	case errors.Is(err, syscall.EROFS):
		return failure.WithHint(readOnlyHint)
	}
	return failure.WithHint("check its owner and the disk, or point EDGECLAW_HOME at a folder that you can write to")
}
