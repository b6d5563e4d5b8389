package store

import (
	"errors"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

const (
	laterWait, soonWait = 10 * time.Minute, time.Second
	// retryWait is for deferred changes that the disk has refused.
	retryWait = 30 * time.Second
	// This many deferred changes are worth a commit of their own.
	deferredBatch = 1 << 10
	// Past these, while the disk refuses them or hangs, the oldest are dropped.
	maxRefused, maxDeferred = 1 << 12, 1 << 16
)

// change is one caller's part of a commit.
type change struct {
	apply func(*bolt.Tx) error
	// deferred has nobody waiting for it, and ending may use all of the reserve.
	deferred, ending bool
	// err is the writer's until done is set, under the store's lock.
	err  error
	done bool
}

// Update makes a change and returns once it would survive a power cut. Callers
// that arrive during a commit share the next one, so apply may run more than once:
// it must touch only tx and plain result variables. Neither it nor what it gives
// to tx.OnCommit may call Update.
func (s *Store) Update(apply func(*bolt.Tx) error) error { return s.submit(&change{apply: apply}) }

// Finish is Update for the end of work that has begun, for which a full disk
// still has a little room.
func (s *Store) Finish(apply func(*bolt.Tx) error) error {
	return s.submit(&change{apply: apply, ending: true})
}

// Later makes a change that is not worth a sync of its own. It goes before any
// later Update, or within ten minutes, or at Close. Until then View does not see
// it and a power cut loses it. If apply fails, it is logged and dropped. Later
// never waits for the disk, so it may be called inside a transaction.
func (s *Store) Later(apply func(*bolt.Tx) error) { s.putOff(apply, laterWait) }

// Soon is Later within a second.
func (s *Store) Soon(apply func(*bolt.Tx) error) { s.putOff(apply, soonWait) }

// Commits counts the commits since Open.
func (s *Store) Commits() uint64 { return s.commits.Load() }

func (s *Store) submit(c *change) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return bolterrors.ErrDatabaseNotOpen
	}
	for s.queue = append(s.queue, c); !c.done; {
		if s.writing || s.cuttingIn > 0 {
			s.turn.Wait()
		} else {
			s.writeQueue(false)
		}
	}
	return c.err
}

func (s *Store) putOff(apply func(*bolt.Tx) error, wait time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		s.logger.Error("a change came after the state was closed, and was dropped")
		return
	}
	if len(s.queue) >= maxDeferred || s.refused && len(s.queue) >= maxRefused {
		if oldest := slices.IndexFunc(s.queue, func(c *change) bool { return c.deferred }); oldest >= 0 {
			s.queue = slices.Delete(s.queue, oldest, oldest+1)
			if s.dropped++; s.dropped == 1 {
				s.logger.Error("too many changes are waiting for the disk, so the oldest are being dropped")
			}
		}
	}
	s.queue = append(s.queue, &change{apply: apply, deferred: true})
	if len(s.queue) >= deferredBatch && !s.refused {
		wait = 0
	}
	s.flushWithin(wait)
}

// flushWithin needs the lock.
func (s *Store) flushWithin(wait time.Duration) {
	due := time.Now().Add(wait)
	if s.timer != nil && !due.Before(s.due) {
		return
	}
	s.stopTimer()
	s.due, s.timer = due, time.AfterFunc(wait, s.flush)
}

func (s *Store) stopTimer() {
	if s.timer != nil {
		s.timer.Stop()
		s.timer = nil
	}
}

// cutIn waits for the writer's turn, ahead of a queue that may never empty. It needs the lock.
func (s *Store) cutIn() {
	for s.cuttingIn++; s.writing; {
		s.turn.Wait()
	}
	s.cuttingIn--
}

// flush commits the deferred changes, if there are any.
func (s *Store) flush() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cutIn()
	if !s.closed {
		s.writeQueue(true)
	}
}

// exclusively runs work while nothing is committed.
func (s *Store) exclusively(work func() error) error {
	s.mu.Lock()
	s.cutIn()
	if s.closed {
		s.mu.Unlock()
		return bolterrors.ErrDatabaseNotOpen
	}
	s.writing = true
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.writing = false
		s.turn.Broadcast()
	}()
	return work()
}

// writeQueue needs the lock, and lets go of it while it writes. Unless due is set,
// deferred changes go only along with another.
func (s *Store) writeQueue(due bool) {
	batch, wait := s.queue, retryWait
	if s.timer != nil && !due {
		wait = time.Until(s.due)
	}
	s.stopTimer()
	s.queue, s.writing = nil, true
	s.mu.Unlock()
	var kept []*change
	var err error
	defer func() { // also if a func ends its goroutine, as a failing test does
		s.mu.Lock()
		for _, c := range batch {
			c.done = true
		}
		if s.refused = err != nil && len(kept) > 0; len(kept) > 0 && !s.closed {
			s.queue = append(kept, s.queue...)
			s.flushWithin(wait)
		}
		s.writing = false
		s.turn.Broadcast()
	}()
	kept, err = s.writeBatch(slices.Clone(batch), due)
}

// writeBatch sets each change's err, and returns the deferred ones that still wait.
func (s *Store) writeBatch(batch []*change, due bool) (kept []*change, err error) {
	var failed []*change
	for len(batch) > 0 {
		if !due && !slices.ContainsFunc(batch, func(c *change) bool { return !c.deferred }) {
			return batch, nil
		}
		var culprit int
		if culprit, err = s.commit(batch); culprit < 0 {
			break
		}
		c := batch[culprit]
		if c.err, err = err, nil; c.deferred {
			s.logger.Error("a deferred change failed, and was dropped", "error", c.err)
		}
		failed, batch = append(failed, c), slices.Delete(batch, culprit, culprit+1)
	}
	if err == nil {
		return nil, nil
	}
	for _, c := range failed {
		c.err = err // its own error may rest on changes that were never made
	}
	return s.writeApart(batch, err), err
}

// writeApart follows a commit that the disk refused, since one large change must
// not keep the others out. Only the end of a piece of work passes deferred changes.
func (s *Store) writeApart(batch []*change, err error) (kept []*change) {
	for _, c := range batch {
		switch {
		case c.deferred:
			kept = append(kept, c)
		case len(batch) == 1 || !errors.Is(err, errFull):
			c.err = err
		case c.ending:
			_, c.err = s.commit([]*change{c})
		default:
			if _, c.err = s.commit(append(slices.Clip(kept), c)); c.err == nil {
				kept = nil
			}
		}
	}
	return kept
}

// commit makes all the changes or none. culprit is the one that failed, or else -1.
func (s *Store) commit(batch []*change) (culprit int, err error) {
	ending := !slices.ContainsFunc(batch, func(c *change) bool { return !c.ending })
	_ = s.keepReserve() // without it, what fits is still written
	for step := int64(growthStep); ; step += step / 2 {
		culprit, err = s.transact(batch, ending)
		if culprit >= 0 || !errors.Is(err, bolterrors.ErrMaxSizeReached) {
			break
		}
		if err = s.growTo(s.size + step); err != nil {
			s.giveBack()
			break
		}
	}
	if err == nil {
		_ = s.keepReserve() // so that Admit knows
	} else if culprit < 0 {
		return -1, writeFault(s.path, err)
	}
	return culprit, err
}

func (s *Store) transact(batch []*change, ending bool) (culprit int, err error) {
	db := s.db.Load()
	if db.NoSync, db.MaxSize = s.NoSync, int(max(1, s.size-lastResort)); ending {
		db.MaxSize = int(s.size)
	}
	tx, err := s.begin(db, true)
	if err != nil {
		return -1, err
	}
	defer func() { _ = tx.Rollback() }()
	committed, epoch := false, s.Epoch()
	tx.OnCommit(func() {
		committed = true
		s.epoch.Store(epoch)
		s.commits.Add(1)
		s.signal()
	})
	for i, c := range batch {
		if err := guard(func() error { return c.apply(tx) }); err != nil {
			return i, s.examine(err)
		}
	}
	err = guard(func() error {
		epoch, _, _ = Get[uint64](tx, metaBucket, []byte(epochKey))
		return tx.Commit()
	})
	switch _, panicked := errors.AsType[*crash](err); {
	case panicked && committed:
		s.logger.Error("a func given to OnCommit panicked", "error", err)
	case panicked:
		return -1, s.condemn(err)
	case err != nil:
		return -1, err
	}
	_ = s.measure() // the commit stands, whatever has become of the file since
	s.releaseSoon(s.used)
	return -1, nil
}
