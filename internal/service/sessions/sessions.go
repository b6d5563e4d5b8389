// Package sessions keeps the agent's conversations in the state.
//
// Each origin has two rooms, one for its own sessions and one for those that models
// keep, and a full room drops its least recently used. So nobody pushes out another
// origin's sessions, and no sub-agent a person's.
package sessions

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/sorting"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// The two buckets have the same keys, so that a listing reads no conversation.
	recordBucket = "sessions"
	bodyBucket   = "sessions.bodies"

	// agentPrefix begins the name of a sub-agent's session.
	agentPrefix = "agent:"

	roomSessions = 64
	roomBytes    = 4 << 20
	maxBytes     = 1 << 20
)

// Store is an agent.SessionStore.
type Store struct{ db *store.Store }

// New returns the sessions that are in db.
func New(db *store.Store) *Store { return &Store{db} }

type record struct {
	Owner tools.Principal `json:"owner"`
	Name  string          `json:"name"`
	Bytes int             `json:"bytes"`
	// Used rises with each save. Saved is only shown, since the clock may be wrong.
	Used  uint64    `json:"used"`
	Saved time.Time `json:"saved"`
}

// identify makes all of a principal count, so that one with fewer rights can
// neither read another's conversation nor plant words in it.
func identify(owner tools.Principal, name string) record {
	if owner.Origin.Local() {
		owner.Key = "" // there it holds leases, which come and go
	}
	return record{Owner: owner, Name: name}
}

func (r record) key() []byte {
	key, _ := json.Marshal([]any{r.Owner, strings.ToLower(r.Name)}) // strings and a bool
	return key
}

func (r record) ofModel() bool {
	return r.Owner.Model || strings.HasPrefix(strings.ToLower(r.Name), agentPrefix)
}

// Load returns nil for a session that is not there.
func (s *Store) Load(owner tools.Principal, name string) (session []byte, err error) {
	err = s.db.View(func(tx *bolt.Tx) error {
		if bodies := tx.Bucket([]byte(bodyBucket)); bodies != nil {
			session = bytes.Clone(bodies.Get(identify(owner, name).key()))
		}
		return nil
	})
	return session, err
}

// Save returns once the session would survive a power cut. nil forgets it.
func (s *Store) Save(owner tools.Principal, name string, session []byte) error {
	saved := identify(owner, name)
	saved.Bytes, saved.Saved = len(session), time.Now().UTC().Truncate(time.Second)
	switch {
	case session == nil:
		return s.db.Update(saved.forget)
	case len(session) > maxBytes:
		return tools.Errorf(tools.TooLarge, "the session %s is %d bytes, and the limit is %d", names.Quote(name), len(session), maxBytes).
			WithHint("go on in a session of another name")
	}
	return s.db.Update(func(tx *bolt.Tx) error { return saved.put(tx, session) })
}

func (r record) put(tx *bolt.Tx, session []byte) (err error) {
	if r.Used, err = store.NextID(tx, recordBucket); err != nil {
		return err
	}
	bodies, err := tx.CreateBucketIfNotExists([]byte(bodyBucket))
	if err != nil {
		return err
	}
	if err := cmp.Or(bodies.Put(r.key(), session), store.Put(tx, recordBucket, r.key(), r)); err != nil {
		return err
	}
	room, err := find(tx, func(other record) bool { return other.Owner.Origin == r.Owner.Origin && other.ofModel() == r.ofModel() })
	size := 0
	for i, held := range room {
		if size += held.Bytes; i >= roomSessions || size > roomBytes {
			err = cmp.Or(err, held.forget(tx))
		}
	}
	return err
}

func (r record) forget(tx *bolt.Tx) error {
	return cmp.Or(store.Delete(tx, recordBucket, r.key()), store.Delete(tx, bodyBucket, r.key()))
}

// find returns the most recently used first.
func find(tx *bolt.Tx, wanted func(record) bool) (found []record, err error) {
	err = store.Each(tx, recordBucket, func(_ []byte, r record) bool {
		if wanted(r) {
			found = append(found, r)
		}
		return true
	})
	sorting.Sort(found, func(a, b record) int { return cmp.Compare(b.Used, a.Used) })
	return found, err
}
