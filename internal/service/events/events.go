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
	// cursorBucket holds how far each shelf has been published.
	cursorBucket = "events.cursor"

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

func (s stored) event() Event {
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
	if e.ID, err = store.NextID(tx, ownShelf().bucket); err != nil {
		return 0, err
	}
	if err := on.put(tx, e); err != nil {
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

// put numbers a shelf's events with no gap, so that a gap counts those that were
// lost. Ids would not do: the shelves share them, and they jump at a restore.
func (s shelf) put(tx *bolt.Tx, e stored) error {
	records, err := tx.CreateBucketIfNotExists([]byte(s.bucket))
	if err != nil {
		return err
	}
	last := s.published(tx) // the newest may have been set aside as damaged
	if key, _ := records.Cursor().Last(); key != nil {
		last = max(last, binary.BigEndian.Uint64(key))
	}
	if last >= s.keep {
		err = records.Delete(keyOf(last + 1 - s.keep))
	}
	return cmp.Or(err, store.Put(tx, s.bucket, keyOf(last+1), e))
}

// published is the number of the last event that is known to be out.
func (s shelf) published(tx *bolt.Tx) uint64 {
	number, _, _ := store.Get[uint64](tx, cursorBucket, []byte(s.cursorKey)) // at worst, all are sent again
	return number
}

func keyOf(number uint64) []byte { return binary.BigEndian.AppendUint64(nil, number) }

// Subscribe has receive called with each new event. It must not block, nor use the store.
func (l *Log) Subscribe(receive func(Event)) (stop func()) {
	l.subscribers.Store(&receive, nil)
	return func() { l.subscribers.Delete(&receive) }
}
