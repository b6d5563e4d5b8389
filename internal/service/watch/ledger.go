package watch

import (
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/tools"
)

// Each holds one record for a watch, which goes with the watch.
const addedBucket, stateBucket = "watch", "watch_state"

// state is what a watch remembers across restarts. It holds no sample.
type state struct {
	Fingerprint string `json:"fingerprint"`
	Epoch       uint64 `json:"epoch,omitempty"`
	Active      bool   `json:"active,omitempty"`
	Baseline    string `json:"baseline,omitempty"`
	// Cooling is what was left of the cool-down. A time of day would mean nothing
	// to a host that boots with the wrong one.
	Cooling time.Duration `json:"cooling,omitempty"`
	Blind   bool          `json:"blind,omitempty"`
	// Asking is the id of a call that waited for approval, by which it finds that again.
	Asking string `json:"asking,omitempty"`
	// Running is the id of a call whose start was saved and whose end was not.
	Running string   `json:"running,omitempty"`
	Fired   int      `json:"fired,omitempty"`
	Last    *outcome `json:"last,omitempty"`
}

// outcome is how a firing ended.
type outcome struct {
	Time  time.Time    `json:"time"`
	ID    string       `json:"id"`
	OK    bool         `json:"ok"`
	Error *tools.Error `json:"error,omitempty"`
}

// ledger is a watch's state in memory. It passes to the watch that replaces it.
// Every write is of the latest state, so their order does not matter.
type ledger struct {
	store Store
	key   string

	mu    sync.Mutex
	state state
	// cooled is when the cool-down ends, on the monotonic clock.
	cooled          time.Time
	queued, removed bool
}

// resume fits the state to a rule, and starts the clock on its cool-down.
func (l *ledger) resume(r *rule) {
	epoch := l.store.Epoch()
	l.mu.Lock()
	defer l.mu.Unlock()
	s := &l.state
	if !l.cooled.IsZero() {
		s.Cooling = time.Until(l.cooled)
	}
	if s.Fingerprint != "" && s.Epoch != epoch {
		// This is an older copy, and the watch may have fired a moment ago.
		s.Cooling, s.Asking, s.Running = r.cooldown, "", ""
	}
	if fingerprint := r.fingerprint(); s.Fingerprint != fingerprint {
		s.Fingerprint, s.Active, s.Baseline, s.Blind = fingerprint, false, "", false
	}
	s.Epoch, l.cooled = epoch, time.Now().Add(min(s.Cooling, r.cooldown))
}

func (l *ledger) read() (_ state, cooled time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.state
	if !l.cooled.IsZero() {
		s.Cooling = max(0, time.Until(l.cooled))
	}
	return s, l.cooled
}

// change is in memory only.
func (l *ledger) change(edit func(s *state, cooled *time.Time)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	edit(&l.state, &l.cooled)
}

func (l *ledger) put(tx *bolt.Tx) error {
	s, _ := l.read()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.removed {
		return nil
	}
	return store.Put(tx, stateBucket, []byte(l.key), s)
}

// saveLater costs no sync, and one write however often it is called before that.
func (l *ledger) saveLater() {
	l.mu.Lock()
	queued := l.queued
	l.queued = true
	l.mu.Unlock()
	if queued {
		return
	}
	l.store.Later(func(tx *bolt.Tx) error {
		l.mu.Lock()
		l.queued = false
		l.mu.Unlock()
		return l.put(tx)
	})
}

// setRemoved keeps an action that is still running from bringing the record back.
func (l *ledger) setRemoved(removed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.removed = removed
}

// allowance lets a burst through, and after that one in each period.
type allowance struct {
	burst  int
	period time.Duration
	// whole is when all that has been taken will have come back.
	whole time.Time
}

// next is when one can be taken.
func (a *allowance) next() time.Time { return a.whole.Add(-time.Duration(a.burst-1) * a.period) }

func (a *allowance) take(now time.Time) bool {
	if now.Before(a.next()) {
		return false
	}
	if a.whole.Before(now) {
		a.whole = now
	}
	a.whole = a.whole.Add(a.period)
	return true
}
