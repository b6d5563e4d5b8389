package commands

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/maphash"
	"maps"
	"sync/atomic"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/sorting"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/tools"
)

// Both buckets are keyed by order of arrival, so that writes go to few pages.
const (
	recordBucket = "commands"
	// bodyBucket has a command's request while it is queued, and its reply once it is answered.
	bodyBucket = "command_bodies"
)

// maxUnanswered is twice what Mosquitto holds for a device that is off.
const maxUnanswered, maxQueuedBytes = 2000, 32 << 20

type state string

const (
	queued   state = "queued"
	started  state = "started"
	answered state = "answered"
)

type record struct {
	ID       string     `json:"id,omitempty"`
	Key      string     `json:"key,omitempty"`
	Signed   time.Time  `json:"signed,omitzero"`
	Packet   uint16     `json:"packet,omitempty"`
	Digest   string     `json:"digest"`
	Tool     string     `json:"tool"`
	Received time.Time  `json:"received"`
	Expires  time.Time  `json:"expires,omitzero"`
	Epoch    uint64     `json:"epoch,omitempty"`
	State    state      `json:"state"`
	Failure  tools.Code `json:"failure,omitempty"`
}

// name is what a repeat is known by. Each key has ids of its own.
type name struct{ key, id string }

// name has, in place of no id, the broker's number for the message and what it says.
func (r record) name() name {
	if r.ID != "" || r.Packet == 0 {
		return name{r.Key, r.ID}
	}
	return name{id: fmt.Sprintf("%d %s", r.Packet, r.Digest)}
}

// entry is a command in memory. The service's lock guards what changes.
type entry struct {
	record
	number uint64
	size   int // of its body
	// kept is its expiry in Unix milliseconds, once a keep has moved that.
	kept     atomic.Int64
	*pending // nil once the store has its answer
}

type pending struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	turn   *ticket
	isRead bool // so it is in memory alone
	asking bool
	staged string // the hash of a file that was sent ahead of it

	request      *tools.Request // until it is stored
	whenStored   []func()
	stored       chan bool // whether that worked
	start        *start    // if it is stored as started, since nothing holds it up
	answer       *answer   // while the store refuses it
	whenAnswered []func()
	saving       bool // its answer is being stored
	repeated     bool // while saving
}

func keyOf(number uint64) []byte { return binary.BigEndian.AppendUint64(nil, number) }

func (e *entry) key() []byte { return keyOf(e.number) }

// write stores a record under e's key, with a body or, for nil, with none.
func (e *entry) write(tx *bolt.Tx, r record, body any) error {
	if err := e.put(tx, recordBucket, r); err != nil {
		return err
	}
	if body == nil {
		return store.Delete(tx, bodyBucket, e.key())
	}
	return e.put(tx, bodyBucket, body)
}

func (e *entry) put(tx *bolt.Tx, bucket string, value any) error {
	err := store.Put(tx, bucket, e.key(), value)
	if err == nil {
		tx.Bucket([]byte(bucket)).FillPercent = 0.95 // keys only rise, so bbolt's half-full pages would stay so
	}
	return err
}
func erase(tx *bolt.Tx, number uint64) error {
	return cmp.Or(store.Delete(tx, recordBucket, keyOf(number)), store.Delete(tx, bodyBucket, keyOf(number)))
}

// readBody returns nil if the command has none.
func (s *Service) readBody(e *entry) (body json.RawMessage, err error) {
	err = s.options.Store.View(func(tx *bolt.Tx) (err error) {
		body, _, err = store.Get[json.RawMessage](tx, bodyBucket, e.key())
		return err
	})
	return body, err
}

type usage struct{ count, bytes int }

// fits lets one request in however large it is: max_message_bytes is the limit on that.
func (u usage) fits(size, maxCount, maxBytes int) bool {
	return u.count < maxCount && (u.bytes == 0 || u.bytes+size <= maxBytes)
}

// ledger is the store's records in memory, so that no arrival waits for the disk.
type ledger struct {
	epoch, last uint64
	live        map[uint64]*entry // not answered, reads included
	byName      map[name]*entry   // the same
	resumed     []*entry
	queue       usage // of the live changes
	done        history

	signers      map[string]*signer // by key
	fence        fence              // zero until the clock has settled
	fenceUnsaved bool
}

func (s *Service) readLedger() error {
	read := ledger{
		epoch: s.options.Store.Epoch(), byName: map[name]*entry{}, live: map[uint64]*entry{},
		done: history{seed: maphash.MakeSeed(), countOf: map[string]int{}}, signers: map[string]*signer{},
	}
	err := s.options.Store.View(func(tx *bolt.Tx) error {
		records, bodies := tx.Bucket([]byte(recordBucket)), tx.Bucket([]byte(bodyBucket))
		if err := read.readMarks(tx); err != nil || records == nil {
			return err
		}
		return records.ForEach(func(key, text []byte) error {
			e := &entry{}
			if damage := json.Unmarshal(text, &e.record); damage == nil && len(key) == 8 {
				if e.number = binary.BigEndian.Uint64(key); bodies != nil {
					e.size = len(bodies.Get(key))
				}
				read.add(e)
				if e.Key != "" && e.State != queued && e.Failure == "" {
					read.signers[e.Key].Newest = later(read.signers[e.Key].Newest, e.Signed)
				}
			} else {
				s.options.Logger.Error("a stored command is damaged, and was left out", "key", fmt.Sprintf("%x", key), "cause", damage)
			}
			return nil
		})
	})
	s.locked(func() { s.ledger = read })
	return err
}

func (l *ledger) add(e *entry) {
	l.last = max(l.last, e.number)
	if e.Key != "" {
		l.signer(e.Key)
	}
	if e.State == answered {
		l.done.add(e)
		return
	}
	l.byName[e.name()] = e
	if e.pending == nil {
		e.pending = &pending{}
	}
	if l.live[e.number] = e; !e.isRead {
		l.queue.count, l.queue.bytes = l.queue.count+1, l.queue.bytes+e.size
	}
}

// remove takes out a live entry, and frees its id.
func (l *ledger) remove(e *entry) {
	delete(l.live, e.number)
	if l.byName[e.name()] == e {
		delete(l.byName, e.name())
	}
	if !e.isRead {
		l.queue.count, l.queue.bytes = l.queue.count-1, l.queue.bytes-e.size
	}
}

// named is the command of that name, answered or not, or nil.
func (l *ledger) named(wanted name) *entry {
	if wanted.id == "" {
		return nil
	}
	if e := l.byName[wanted]; e != nil {
		return e
	}
	return l.done.find(wanted)
}

func (l *ledger) unanswered() []*entry {
	return sorting.Sorted(maps.Values(l.live), func(a, b *entry) int { return cmp.Compare(a.number, b.number) })
}
