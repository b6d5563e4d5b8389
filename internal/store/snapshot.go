package store

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/sorting"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// Snapshots are numbered, because the clock may be wrong.
	snapshotMark  = ".snapshot-"
	snapshotsKept = 2
	// snapshotMargin is what a snapshot must leave free on the disk.
	snapshotMargin = 8 << 20
)

// Snapshot is an automatic copy beside the database.
type Snapshot struct {
	Path  string    `json:"path"`
	Time  time.Time `json:"time,omitzero"`
	Bytes int64     `json:"bytes"`

	number int
	seal   seal
}

// Snapshots lists them, newest first, without checking them.
func (s *Store) Snapshots() []Snapshot {
	list := []Snapshot{}
	for _, path := range siblings(s.path, snapshotMark) {
		number, err := strconv.Atoi(strings.TrimPrefix(path, s.path+snapshotMark))
		if err != nil {
			continue
		}
		snapshot := Snapshot{Path: path, number: number}
		if file, err := os.Open(path); err == nil {
			if info, err := file.Stat(); err == nil {
				snapshot.seal, _ = readSeal(file, info.Size())
				snapshot.Time, snapshot.Bytes = snapshot.seal.Time, info.Size()
			}
			file.Close()
		}
		list = append(list, snapshot)
	}
	sorting.Sort(list, func(a, b Snapshot) int { return cmp.Compare(b.number, a.number) })
	return list
}

// Unsaved reports whether the state has something that the newest snapshot lacks.
func (s *Store) Unsaved() (unsaved bool) {
	list := s.Snapshots()
	_ = s.View(func(tx *bolt.Tx) error {
		if len(list) > 0 {
			unsaved = list[0].seal.Commit != tx.ID() || list[0].seal.Epoch != s.Epoch()
			return nil
		}
		return tx.ForEach(func(name []byte, _ *bolt.Bucket) error {
			unsaved = unsaved || string(name) != metaBucket
			return nil
		})
	})
	return unsaved
}

// TakeSnapshot makes one, and drops the oldest once the new one has been checked.
func (s *Store) TakeSnapshot(ctx context.Context) error {
	var size int64
	if err := s.View(func(tx *bolt.Tx) error { size = tx.Size(); return nil }); err != nil {
		return err
	}
	if free := s.FreeBytes(); free < size+snapshotMargin {
		return tools.Errorf(tools.Unavailable, "a snapshot needs %d KiB free, and the disk has %d KiB", (size+snapshotMargin)>>10, free>>10).
			WithHint("free some space; it is tried again by itself")
	}
	older, number := s.Snapshots(), 1
	if len(older) > 0 {
		number = older[0].number + 1
	}
	path := fmt.Sprint(s.path, snapshotMark, number)
	next, err := newDraft(s.path)
	if err != nil {
		return writeFault(path, err)
	}
	defer next.discard()
	if _, err = s.copyTo(ctx, next.File); err == nil {
		err = cmp.Or(s.keepOwner(next.File), next.publish(path, true))
	}
	if err != nil {
		return writeFault(path, err)
	}
	for _, old := range older[min(len(older), snapshotsKept-1):] {
		_ = os.Remove(old.Path) // or else the next time
	}
	return nil
}
