package commands

import (
	"context"
	"maps"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/signature"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/tools"
)

// The ledger keeps a signed change from running twice. What follows is for the
// signatures that it cannot speak for: those of reads, refusals and cancels, and those
// of ids that it has let go or lost. It goes by the signer's clock wherever it can.

const (
	signerBucket = "command_signers"
	signerFormat = 1
	// maxSpent is how many ids' last signatures are held for each key.
	maxSpent = 1000
	// clockLead is how far a signer's clock may be ahead of this host's.
	clockLead = time.Minute
)

// marks is what is stored about one key's signatures.
type marks struct {
	Format int `json:"format"`
	// Floor is the time up to which all its signatures count as used.
	Floor time.Time `json:"floor,omitzero"`
	// Newest is its latest signature that was accepted: it is at least that late now.
	Newest time.Time `json:"newest,omitzero"`
	// Void has the ids that were refused or cancelled, each with the time up to which its signatures are.
	Void map[string]time.Time `json:"void,omitempty"`
}

type signer struct {
	marks
	spent   map[string]time.Time // as Void, for every id that has come
	unsaved bool
}

// fence is stored beside the marks, under a name that no key has.
type fence struct {
	Format int    `json:"format"`
	Epoch  uint64 `json:"epoch"`
	// Since is when this state began. What was signed earlier may have run in another.
	Since time.Time `json:"since"`
}

const fenceKey = "fence"

func (l *ledger) signer(key string) *signer {
	if l.signers[key] == nil {
		l.signers[key] = &signer{marks: marks{Format: signerFormat, Void: map[string]time.Time{}}, spent: map[string]time.Time{}}
	}
	return l.signers[key]
}

// readMarks forgets the fence if any are damaged, so that a new one stands in for them.
func (l *ledger) readMarks(tx *bolt.Tx) error {
	bucket := tx.Bucket([]byte(signerBucket))
	if bucket == nil {
		return nil
	}
	stored, _, err := store.Get[fence](tx, signerBucket, []byte(fenceKey))
	whole := err == nil && stored.Format == signerFormat && stored.Epoch == l.epoch
	err = bucket.ForEach(func(key, _ []byte) error {
		if string(key) == fenceKey {
			return nil
		}
		read, _, damage := store.Get[marks](tx, signerBucket, key)
		whole = whole && damage == nil && read.Format == signerFormat
		k := l.signer(string(key))
		k.Floor, k.Newest = read.Floor, read.Newest
		maps.Copy(k.Void, read.Void)
		maps.Copy(k.spent, read.Void)
		return nil
	})
	if whole {
		l.fence = stored
	}
	return err
}

// spend uses up an id's signatures to a time, and reports whether that one was new.
func (k *signer) spend(id string, signed time.Time) bool {
	if !signed.After(k.Floor) || !signed.After(k.spent[id]) {
		return false
	}
	if k.spent[id] = signed; len(k.spent) > maxSpent {
		oldest := signed
		for _, at := range k.spent {
			if at.Before(oldest) {
				oldest = at
			}
		}
		k.raiseFloor(oldest)
	}
	return true
}

// void is spend that outlasts a restart. The clerk must be woken.
func (k *signer) void(id string, signed time.Time) {
	if k.spend(id, signed); k.spent[id].After(k.Void[id]) {
		k.Void[id], k.unsaved = k.spent[id], true
	}
}

// void keeps a signed command that was not run from being run by a replay. The lock is held.
func (l *ledger) void(e *entry) {
	if e.Key != "" {
		l.signer(e.Key).void(e.ID, e.Signed)
	}
}

func (k *signer) raiseFloor(to time.Time) {
	k.Floor = later(k.Floor, to)
	covered := func(_ string, at time.Time) bool { return !at.After(k.Floor) }
	maps.DeleteFunc(k.spent, covered)
	maps.DeleteFunc(k.Void, covered)
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// forgetting covers the ids that the ledger is about to let go. The floor goes up to the
// middle of the key's others, and so over whatever was signed anew while they waited.
func (l *ledger) forgetting(whole []memo) {
	floors := map[string]time.Time{}
	for _, m := range whole {
		if k := m.kind.Value(); k.key != "" && k.failure != signature.Bad { // which is from a clock that is ahead
			floors[k.key] = later(floors[k.key], m.signedAt())
		}
	}
	for key, floor := range floors {
		passed := 0
		for _, m := range l.done.memos {
			if k := m.kind.Value(); k.key == key && k.failure != signature.Bad {
				if floor, passed = later(floor, m.signedAt()), passed+1; passed == keptIDs/2 {
					break
				}
			}
		}
		k := l.signer(key)
		k.raiseFloor(floor)
		k.unsaved = true
	}
}

// unsavedMarks is called with the lock held, and returns copies by their names in the bucket.
func (s *Service) unsavedMarks() map[string]any {
	records := map[string]any{}
	if len(s.trust.Keys) > 0 {
		s.fenceIn()
	}
	if s.fenceUnsaved {
		records[fenceKey], s.fenceUnsaved = s.fence, false
	}
	for key, k := range s.signers {
		if k.unsaved {
			snapshot := k.marks
			snapshot.Void = maps.Clone(k.Void)
			records[key], k.unsaved = snapshot, false
		}
	}
	return records
}

// marksNotSaved leaves them for the next commit.
func (l *ledger) marksNotSaved(records map[string]any) {
	for key := range records {
		if key == fenceKey {
			l.fenceUnsaved = true
		} else {
			l.signers[key].unsaved = true
		}
	}
}

// fenceIn dates a state that is new or restored, once the clock can be believed.
// The lock is held.
func (s *Service) fenceIn() {
	if !s.fence.Since.IsZero() || !s.options.ClockSettled() {
		return
	}
	since := s.startTime()
	if s.epoch != 0 {
		since = since.Add(clockLead)
	}
	s.fence, s.fenceUnsaved = fence{signerFormat, s.epoch, since}, true
	s.wakeClerk()
}

// startTime is by the clock as it is now, which may have been set since.
func (s *Service) startTime() time.Time { return time.Now().UTC().Add(-time.Since(s.opened)) }

// awaitFence has the fence stored with no command to prompt it. Or the next start would
// set a later one, and refuse what was sent while the device was off.
func (s *Service) awaitFence(ctx context.Context) {
	for len(s.Trust().Keys) > 0 && !s.options.ClockSettled() && time.Since(s.opened) < clockPatience {
		if clock.Sleep(ctx, time.Second) != nil {
			return
		}
	}
	s.wakeClerk()
}

// checkSigned judges a signature's time by a clock that has settled.
func (s *Service) checkSigned(key string, signed, expires time.Time) error {
	if key == "" {
		return nil
	}
	if lead := time.Until(signed); lead > clockLead {
		return tools.Errorf(signature.Bad, "the command was signed at %s, which is %v ahead of this device's clock", moment(signed), lead.Round(time.Second)).
			WithHint("nothing was run; set whichever clock is wrong").WithDetails(present())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	k := s.signer(key)
	if k.Newest = later(k.Newest, signed); expires.Before(k.Newest.Add(-clockLead)) {
		return tools.Errorf(tools.Expired, "the command expired at %s, and its key has signed another at %s", moment(expires), moment(k.Newest)).
			WithHint("nothing was run; if it is still wanted, send it with a new id and a later expires").WithDetails(present())
	}
	return nil
}

// checkFence is for a change, by a clock that has settled.
func (s *Service) checkFence(e *entry) error {
	if e.Key == "" {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Until(s.fence.Since) > clockLead { // it was set by a clock that was ahead, and might bar all for years
		s.fence.Since, s.fenceUnsaved = time.Now().UTC().Add(clockLead), true
		s.wakeClerk()
	}
	if s.fenceIn(); !s.fence.Since.IsZero() && !e.Signed.Before(s.fence.Since) {
		return nil
	}
	return tools.Errorf(tools.Interrupted, "this device's state is new or restored, so it cannot tell whether a command signed before %s has run", moment(s.fence.Since)).
		WithHint("it was not run now: look whether it took effect, then sign it after that time, with a new id").WithDetails(present())
}

// checkSinceStart is for a read, by a clock that has settled. Its signature is held
// only in memory, so one from before the start may have been used.
func (s *Service) checkSinceStart(e *entry) error {
	start := s.startTime()
	if e.Key == "" || !e.Signed.Before(start) {
		return nil
	}
	return tools.Errorf(tools.Expired, "the read was signed at %s, before edgeclaw started here at %s", moment(e.Signed), moment(start)).
		WithHint("it was not run now; sign it again").WithDetails(present())
}

func errSpent() error {
	return tools.Errorf(tools.Busy, "this signature has been used, or a later one has taken its place").
		WithHint("nothing was run this time; sign the request again for each sending")
}

func moment(at time.Time) string { return at.UTC().Format(time.RFC3339) }

// present lets a sender see how far its clock is from the device's. In whole seconds, it
// could still be before the start.
func present() any { return map[string]time.Time{"now": time.Now().UTC().Truncate(time.Millisecond)} }
