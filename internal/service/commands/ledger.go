package commands

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/tools"
)

// Both buckets are keyed by order of arrival, so that writes go to few pages.
const (
	recordBucket = "commands"
	// bodyBucket has a command's request while it is queued, and its reply once it is answered.
	bodyBucket = "command_bodies"
)

const (
	// keptIDs is how many answered commands are remembered. Large replies do not
	// lower it: past keptReplyBytes the oldest lose only their text.
	keptIDs, keptReplyBytes = 10_000, 8 << 20
	// maxUnanswered is twice what Mosquitto holds for a device that is off.
	maxUnanswered, maxQueuedBytes = 2000, 32 << 20
)

type state string

const (
	queued   state = "queued"
	started  state = "started"
	answered state = "answered"
)

type record struct {
	ID       string     `json:"id,omitempty"`
	Packet   uint16     `json:"packet,omitempty"`
	Digest   string     `json:"digest"`
	Tool     string     `json:"tool"`
	Received time.Time  `json:"received"`
	Expires  time.Time  `json:"expires,omitzero"`
	Epoch    uint64     `json:"epoch,omitempty"`
	State    state      `json:"state"`
	Failure  tools.Code `json:"failure,omitempty"`
}

// name is what a repeat is known by. With no id, that is the broker's number
// for the message, together with what it says.
func (r record) name() string {
	if r.ID != "" || r.Packet == 0 {
		return r.ID
	}
	return fmt.Sprintf("%d %s", r.Packet, r.Digest)
}

// entry is a command in memory. The service's lock guards what changes.
type entry struct {
	record
	number   uint64
	size     int  // of its body
	recalled bool // it is in the service's recalls
	*pending      // nil once the store has its answer
}

type pending struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	turn   *ticket
	isRead bool // so it is in memory alone
	asking bool

	request    *tools.Request // until it is stored
	whenStored []func()
	stored     chan bool // whether that worked

	answer       *answer // while the store refuses it
	whenAnswered []func()
	saving       bool // its answer is being stored
	repeated     bool // while saving
}

func (e *entry) key() []byte { return binary.BigEndian.AppendUint64(nil, e.number) }

// write stores a record under e's key, with a body or, for nil, with none.
func (e *entry) write(tx *bolt.Tx, r record, body any) error {
	if err := store.Put(tx, recordBucket, e.key(), r); err != nil {
		return err
	}
	if body == nil {
		return store.Delete(tx, bodyBucket, e.key())
	}
	return store.Put(tx, bodyBucket, e.key(), body)
}

func (e *entry) erase(tx *bolt.Tx) error {
	return cmp.Or(store.Delete(tx, recordBucket, e.key()), store.Delete(tx, bodyBucket, e.key()))
}

func readBody[T any](db Store, e *entry) (body T, found bool, err error) {
	err = db.View(func(tx *bolt.Tx) (err error) {
		body, found, err = store.Get[T](tx, bodyBucket, e.key())
		return err
	})
	return body, found, err
}

type usage struct{ count, bytes int }

// fits lets one request in however large it is: max_message is the limit on that.
func (u usage) fits(size, maxCount, maxBytes int) bool {
	return u.count < maxCount && (u.bytes == 0 || u.bytes+size <= maxBytes)
}

// ledger is the store's records in memory, so that no arrival waits for the disk.
type ledger struct {
	epoch, last uint64
	byName      map[string]*entry
	live        map[uint64]*entry // not answered, reads included
	resumed     []*entry
	queue       usage    // of the live changes
	done        []*entry // oldest first
	replyBytes  int
}

func (s *Service) readLedger() error {
	read := ledger{epoch: s.options.Store.Epoch(), byName: map[string]*entry{}, live: map[uint64]*entry{}}
	err := s.options.Store.View(func(tx *bolt.Tx) error {
		records, bodies := tx.Bucket([]byte(recordBucket)), tx.Bucket([]byte(bodyBucket))
		if records == nil {
			return nil
		}
		return records.ForEach(func(key, text []byte) error {
			e := &entry{}
			if damage := json.Unmarshal(text, &e.record); damage == nil && len(key) == 8 {
				if e.number = binary.BigEndian.Uint64(key); bodies != nil {
					e.size = len(bodies.Get(key))
				}
				read.add(e)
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
	if name := e.name(); name != "" {
		l.byName[name] = e
	}
	if e.State == answered {
		l.done, l.replyBytes = append(l.done, e), l.replyBytes+e.size
		return
	}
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
	l.unname(e)
	if !e.isRead {
		l.queue.count, l.queue.bytes = l.queue.count-1, l.queue.bytes-e.size
	}
}

func (l *ledger) unname(e *entry) {
	if l.byName[e.name()] == e {
		delete(l.byName, e.name())
	}
}

func (l *ledger) unanswered() []*entry {
	return slices.SortedFunc(maps.Values(l.live), func(a, b *entry) int { return cmp.Compare(a.number, b.number) })
}

// overdue is whether retention needs a commit of its own. Short of that, it rides with the next arrival.
func (l *ledger) overdue() bool { return l.replyBytes > keptReplyBytes+keptReplyBytes/4 }

// surplus is what retention lets go: whole commands, and the replies of others.
func (l *ledger) surplus() (whole, replies []*entry) {
	whole = slices.Clone(l.done[:max(len(l.done)-keptIDs, 0)])
	bytes := l.replyBytes
	for i, e := range l.done {
		if bytes <= keptReplyBytes {
			break
		}
		if bytes -= e.size; e.size > 0 && i >= len(whole) {
			replies = append(replies, e)
		}
	}
	return whole, replies
}

func (l *ledger) shed(whole, replies []*entry) {
	for _, e := range slices.Concat(whole, replies) {
		l.replyBytes, e.size = l.replyBytes-e.size, 0
	}
	for _, e := range whole {
		l.unname(e)
	}
	clear(l.done[:len(whole)])
	l.done = l.done[len(whole):]
}
