package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	asideMark    = ".aside-"
	ledgerSuffix = ".rewinds"
	// idGap is more ids than one epoch can have used.
	idGap = 1 << 32
)

// Loss is a recovery from damage, and so what is missing from the state.
type Loss struct {
	Time  time.Time `json:"time"`
	Epoch uint64    `json:"epoch"`
	Cause string    `json:"cause"`
	// Since is the snapshot's time. With no snapshot, everything is missing.
	Since    time.Time `json:"since,omitzero"`
	Snapshot string    `json:"snapshot,omitempty"`
	SetAside string    `json:"set_aside,omitempty"`
}

func (l Loss) String() string {
	missing := "There was no good snapshot, so edgeclaw has only its config: all added jobs and watches, waiting messages and approvals, replies and flash history are missing"
	if l.Snapshot != "" {
		missing = "It was put back to a snapshot, so the jobs, watches, messages, approvals, replies and flash history since " + describeTime(l.Since) + " are missing"
	}
	text := fmt.Sprintf("the state was found damaged at %s (%s). %s", describeTime(l.Time), l.Cause, missing)
	if l.SetAside != "" {
		text += ". The damaged file is kept as " + l.SetAside
	}
	return text
}

func describeTime(t time.Time) string {
	if !clock.IsSet(t) {
		return "a time when the clock was not set"
	}
	return t.UTC().Format(time.RFC3339)
}

// ledger is a file beside the database, for what must outlive it.
type ledger struct {
	Epoch uint64 `json:"epoch"`
	// FirstID is below every id of this epoch, and above those of all before it.
	FirstID uint64 `json:"first_id"`
	Loss    *Loss  `json:"loss,omitempty"`
}

func (s *Store) readLedger() (l ledger) {
	if text, err := os.ReadFile(s.path + ledgerSuffix); err != nil || json.Unmarshal(text, &l) != nil {
		return ledger{}
	}
	return l
}

func (s *Store) writeLedger(l ledger) error {
	next, err := newDraft(s.path)
	if err != nil {
		return err
	}
	defer next.discard()
	if err := errors.Join(s.keepOwner(next.File), json.NewEncoder(next).Encode(l)); err != nil {
		return err
	}
	return next.publish(s.path+ledgerSuffix, true)
}

// LastLoss returns the loss that nobody has dismissed, if there is one. It does not
// need the database.
func LastLoss(path string) *Loss { return newStore(path, nil).readLedger().Loss }

// Loss is LastLoss for an open store.
func (s *Store) Loss() *Loss { return s.readLedger().Loss }

// DismissLoss ends the warnings about it.
func (s *Store) DismissLoss() error {
	l := s.readLedger()
	if l.Loss == nil {
		return nil
	}
	l.Loss = nil
	if err := s.writeLedger(l); err != nil {
		return writeFault(s.path+ledgerSuffix, err)
	}
	return nil
}

// SetAside lists the files that were damaged or replaced. Only a person deletes them.
func (s *Store) SetAside() []string { return siblings(s.path, asideMark) }

// setAside gives a file a second name, so that its own is never missing. It returns
// "" for an empty one.
func (s *Store) setAside(path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil || info.Size() == 0 {
		return "", err
	}
	for number := 1; ; number++ {
		aside := fmt.Sprint(s.path, asideMark, number)
		if other, err := os.Stat(aside); os.SameFile(info, other) {
			return aside, nil // by a try that was cut short
		} else if err == nil {
			continue
		}
		if err = os.Link(path, aside); err != nil {
			err = os.Rename(path, aside)
		}
		return aside, errors.Join(err, syncFolder(aside))
	}
}

// install makes the database a copy of source, or an empty one. Unless it is the very
// first, it begins a new epoch, and last runs when all else is ready.
func (s *Store) install(source *os.File, last func(*ledger) error) error {
	fill := func(file *os.File) error {
		if source == nil {
			return nil
		}
		headers := readHeaders(source)
		if len(headers) == 0 {
			return flaw{errNoHeader}
		}
		_, err := io.Copy(file, io.NewSectionReader(source, 0, headers[0].size()))
		return err
	}
	return s.replace(fill, func(db *bolt.DB) error {
		next := s.readLedger()
		next.Epoch = max(next.Epoch, s.Epoch())
		for _, snapshot := range s.Snapshots() {
			next.Epoch = max(next.Epoch, snapshot.seal.Epoch)
		}
		err := db.Update(func(tx *bolt.Tx) (err error) {
			if source == nil {
				err = Put(tx, metaBucket, []byte(formatKey), Format)
			}
			if err != nil || last == nil {
				return err
			}
			return beginEpoch(tx, &next)
		})
		if err != nil || last == nil {
			return err
		}
		if err := last(&next); err != nil {
			return err
		}
		return s.writeLedger(next)
	})
}

// beginEpoch moves the epoch and every id past all that may have been used. The
// clock stands in for the ledger when that has gone with the card.
func beginEpoch(tx *bolt.Tx, l *ledger) error {
	epoch, _, _ := Get[uint64](tx, metaBucket, []byte(epochKey))
	firstID, _, _ := Get[uint64](tx, metaBucket, []byte(firstIDKey))
	l.Epoch, l.FirstID = max(l.Epoch, epoch)+1, max(l.FirstID, firstID)+idGap
	if now := time.Now(); clock.IsSet(now) {
		// Ids stay below 2^53, which JavaScript can hold, for two centuries.
		l.Epoch, l.FirstID = max(l.Epoch, uint64(now.Unix())), max(l.FirstID, uint64(now.Unix())<<20)
	}
	var raise func(*bolt.Bucket) error
	raise = func(bucket *bolt.Bucket) (err error) {
		if used := bucket.Sequence(); used > 0 && used < l.FirstID {
			err = bucket.SetSequence(l.FirstID)
		}
		return errors.Join(err, bucket.ForEachBucket(func(name []byte) error { return raise(bucket.Bucket(name)) }))
	}
	return errors.Join(
		tx.ForEach(func(_ []byte, bucket *bolt.Bucket) error { return raise(bucket) }),
		Put(tx, metaBucket, []byte(epochKey), l.Epoch), Put(tx, metaBucket, []byte(firstIDKey), l.FirstID),
	)
}

// recover goes on from the newest good snapshot, or from nothing.
func (s *Store) recover(cause error) error {
	loss := Loss{Time: time.Now().UTC().Truncate(time.Second), Cause: cause.Error()}
	var source *os.File
	var spare []Snapshot
	for list := s.Snapshots(); len(list) > 0 && source == nil; list = list[1:] {
		file, summary, err := openChecked(list[0].Path)
		if err == nil {
			defer file.Close()
			source, spare, loss.Snapshot, loss.Since = file, list[1:], summary.Path, summary.Copied
			continue
		}
		if !errors.Is(err, ErrDamaged) {
			return err
		}
		s.logger.Error("a snapshot is damaged too, and is set aside", "error", err)
		if _, err := s.setAside(list[0].Path); err != nil {
			return err
		}
		_ = os.Remove(list[0].Path)
	}
	last := func(l *ledger) (err error) {
		loss.Epoch, l.Loss = l.Epoch, &loss
		loss.SetAside, err = s.setAside(s.path)
		return err
	}
	err := s.install(source, last)
	if isFull(err) && len(spare) > 0 && os.Remove(spare[0].Path) == nil {
		err = s.install(source, last)
	}
	if err != nil {
		return fmt.Errorf("it is damaged (%s), and could not be replaced: %w", cause.Error(), explain(err))
	}
	return nil
}

// Restored is the outcome of [Restore].
type Restored struct {
	From     Summary `json:"from"`
	Epoch    uint64  `json:"epoch"`
	SetAside string  `json:"set_aside,omitempty"`
}

// Restore checks the file from, sets the database at path aside and puts a copy of
// from in its place. The error has the code tools.Busy while path is open.
func Restore(ctx context.Context, path, from string) (result Restored, err error) {
	s := newStore(path, nil)
	ours, _ := os.Stat(path)
	if theirs, _ := os.Stat(from); os.SameFile(ours, theirs) {
		return result, tools.Errorf(tools.InvalidArgs, "%s is the state itself", from).WithHint("name a file that `edgeclaw state backup` made")
	}
	var source *os.File
	if source, result.From, err = openChecked(from); err != nil {
		return result, err
	}
	defer source.Close()
	present, err := lock(s.path, os.O_RDWR|os.O_CREATE)
	if err == nil {
		defer present.Close()
		was, _ := inspect(present, true) // it may well be damaged
		s.epoch.Store(was.Epoch)
		err = s.install(source, func(l *ledger) (err error) {
			l.Loss = nil
			result.SetAside, err = s.setAside(s.path)
			return err
		})
	}
	if err != nil {
		return result, fmt.Errorf("cannot replace %s: %w", path, explain(err))
	}
	result.Epoch = s.Epoch()
	_ = s.TakeSnapshot(ctx) // so that damage does not bring back what was replaced; the daemon tries too
	return result, s.Close()
}
