// Package events logs what happened by itself or matters later, and publishes it
// in order. An event that could not be published waits, across restarts too, so a
// receiver may get one twice and can tell by its id.
package events

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"log/slog"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// cursorBucket holds the counter of ids, and how far each shelf has been published.
	cursorBucket, counterKey = "events.cursor", "counter"

	maxOwn, maxDetails    = 1000, 4 << 10
	maxOthers, maxPayload = 500, 16 << 10
)

// Event is one entry of the log.
type Event struct {
	ID      uint64          `json:"id"`
	Name    string          `json:"event"`
	Time    time.Time       `json:"time"`
	Details json.RawMessage `json:"details"`
	// By is who published it, and nil for edgeclaw's own.
	By *tools.Principal `json:"by,omitempty"`
}

// shelf is a bucket of the newest events of one kind. edgeclaw's own have theirs, so
// that no caller can push them out.
type shelf struct {
	bucket, cursorKey string
	keep              uint64
}

func ownShelf() shelf    { return shelf{"events", "published", maxOwn} }
func othersShelf() shelf { return shelf{"events.others", "others", maxOthers} }

// stored is an event with what it takes to mend its time.
type stored struct {
	Event
	Doubted *clock.Stamp `json:"doubted,omitempty"`
}

func (s stored) event(key []byte) Event {
	s.ID = cmp.Or(s.ID, binary.BigEndian.Uint64(key)) // the first releases stored none
	s.Time = clock.Reading{Time: s.Time, Doubted: s.Doubted}.Mended()
	return s.Event
}

// Log keeps the newest events in the store.
type Log struct {
	db          *store.Store
	logger      *slog.Logger
	wake        chan struct{}
	subscribers sync.Map // its keys are *func(Event)
}

// New returns the log in db. logger may be nil.
func New(db *store.Store, logger *slog.Logger) *Log {
	return &Log{db: db, logger: cmp.Or(logger, slog.New(slog.DiscardHandler)), wake: make(chan struct{}, 1)}
}

// Add stores one of edgeclaw's own events, whose details become a JSON object. While
// the disk is full, it waits in memory.
func (l *Log) Add(name string, details any) {
	e, err := newEvent(name, details)
	if err != nil {
		l.logger.Error("an event's details are not JSON", "name", name, "error", err)
		return
	}
	add := func(tx *bolt.Tx) error {
		_, err := l.append(tx, ownShelf(), e)
		return err
	}
	if err := l.db.Update(add); err != nil {
		l.logger.Warn("an event cannot be stored yet", "name", name, "details", e.Details, "error", err)
		l.db.Later(add)
	}
}

// AddTx is [Log.Add] in the caller's transaction.
func (l *Log) AddTx(tx *bolt.Tx, name string, details any) error {
	e, err := newEvent(name, details)
	if err == nil {
		_, err = l.append(tx, ownShelf(), e)
	}
	return err
}

func newEvent(name string, details any) (stored, error) {
	text, err := json.Marshal(details)
	return stamped(Event{Name: name, Details: tools.Clip(text, maxDetails)}), err
}

func stamped(e Event) stored {
	now := clock.Read()
	e.Time = now.Time
	return stored{e, now.Doubted}
}

func (l *Log) append(tx *bolt.Tx, on shelf, e stored) (id uint64, err error) {
	if e.ID, err = l.nextID(tx); err != nil {
		return 0, err
	}
	if _, err := store.Append(tx, on.bucket, e, on.keep); err != nil {
		return 0, err
	}
	tx.OnCommit(func() {
		if e.By == nil {
			l.logger.Info("event", "name", e.Name, "details", e.Details)
		}
		for receive := range l.subscribers.Range {
			(*receive.(*func(Event)))(e.Event)
		}
		l.Wake()
	})
	return e.ID, nil
}

type counter struct {
	Last  uint64 `json:"last"`
	Epoch uint64 `json:"epoch,omitempty"`
}

func (l *Log) nextID(tx *bolt.Tx) (uint64, error) {
	count, _, err := store.Get[counter](tx, cursorBucket, []byte(counterKey))
	if err != nil {
		return 0, err
	}
	if own := tx.Bucket([]byte(ownShelf().bucket)); own != nil {
		count.Last = max(count.Last, own.Sequence())
	}
	// An older copy of the state would use ids again, and receivers would take the new
	// events for repeats.
	if epoch := l.db.Epoch(); epoch != count.Epoch {
		count = counter{max(count.Last+1_000_000, uint64(max(time.Now().UnixMilli(), 0))), epoch}
	}
	count.Last++
	return count.Last, store.Put(tx, cursorBucket, []byte(counterKey), count)
}

// Subscribe has receive called with each new event. It must not block, nor use the store.
func (l *Log) Subscribe(receive func(Event)) (stop func()) {
	l.subscribers.Store(&receive, nil)
	return func() { l.subscribers.Delete(&receive) }
}
