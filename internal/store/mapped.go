package store

import (
	"time"

	bolt "go.etcd.io/bbolt"
)

const (
	// releaseAbove spares a small state the wake-up.
	releaseAbove = 2 << 20
	releaseAfter = 5 * time.Second
)

// releaseSoon follows a transaction on a file of this size. Each page that bbolt has
// touched would otherwise count as the process's memory for good. It stays in the page
// cache, from where it comes back with no disk read.
func (s *Store) releaseSoon(size int64) {
	if size <= releaseAbove || s.touched.Load() != nil {
		return
	}
	timer := time.AfterFunc(releaseAfter, func() {
		s.touched.Store(nil)
		_ = s.read(func(db *database, tx *bolt.Tx) error { // which keeps the mapping where it is
			releasePages(db.Info().Data, tx.Size())
			return nil
		})
	})
	if !s.touched.CompareAndSwap(nil, timer) {
		timer.Stop()
	}
}
