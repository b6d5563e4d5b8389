// Package events logs what happened by itself or matters later, and publishes it
// in order. An event that could not be published waits, across restarts too, so a
// receiver may get one twice and can tell by its id.
package events

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"log/slog"
	"slices"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	bucket = "events"
	// cursorBucket holds the id of the last event that was published.
	cursorBucket, cursorKey = "events.cursor", "published"

	maxEvents, maxDetails = 1000, 4 << 10
	firstRetry, lastRetry = time.Second, 30 * time.Second
)

// Event is one entry of the log.
type Event struct {
	ID      uint64          `json:"id,omitempty"` // the key, and so not stored
	Name    string          `json:"event"`
	Time    time.Time       `json:"time"`
	Details json.RawMessage `json:"details"`
	// By is who published it, and nil for edgeclaw's own.
	By *tools.Principal `json:"by,omitempty"`
}

// Log keeps the newest events in the store.
type Log struct {
	db          *store.Store
	logger      *slog.Logger
	added       chan struct{}
	subscribers sync.Map
}

// New returns the log in db. logger may be nil.
func New(db *store.Store, logger *slog.Logger) *Log {
	return &Log{db: db, logger: cmp.Or(logger, slog.New(slog.DiscardHandler)), added: make(chan struct{}, 1)}
}

// Add stores an event whose details become a JSON object.
func (l *Log) Add(name string, details any) {
	if err := l.db.Update(func(tx *bolt.Tx) error { return l.AddTx(tx, name, details) }); err != nil {
		l.logger.Error("an event could not be stored", "name", name, "error", err)
	}
}

// AddTx is [Log.Add] in the caller's transaction.
func (l *Log) AddTx(tx *bolt.Tx, name string, details any) error {
	text, err := json.Marshal(details)
	if err != nil {
		return err
	}
	e := Event{Name: name, Time: time.Now().UTC().Truncate(time.Millisecond), Details: tools.Clip(text, maxDetails)}
	key, err := store.Append(tx, bucket, e, maxEvents)
	if err != nil {
		return err
	}
	e.ID = binary.BigEndian.Uint64(key)
	tx.OnCommit(func() {
		l.logger.Info("event", "name", name, "details", e.Details)
		for receive := range l.subscribers.Range {
			(*receive.(*func(Event)))(e)
		}
		select {
		case l.added <- struct{}{}:
		default:
		}
	})
	return nil
}

// Subscribe has receive called with each new event. It must not block, nor use the store.
func (l *Log) Subscribe(receive func(Event)) (stop func()) {
	l.subscribers.Store(&receive, nil)
	return func() { l.subscribers.Delete(&receive) }
}

// newest lists events, newest first, for as long as more says so.
func (l *Log) newest(more func(Event) (keep, goOn bool)) (list []Event, err error) {
	list = []Event{}
	err = l.db.View(func(tx *bolt.Tx) error {
		return store.Each(tx, bucket, func(key []byte, e Event) bool {
			e.ID = binary.BigEndian.Uint64(key)
			keep, goOn := more(e)
			if keep {
				list = append(list, e)
			}
			return goOn
		})
	})
	return list, err
}

// Publisher returns nil once an event is safely out.
type Publisher func(ctx context.Context, name string, payload []byte) error

// Publish sends each event that has not been sent, until ctx ends.
func (l *Log) Publish(ctx context.Context, publish Publisher) {
	var sent uint64
	_ = l.db.View(func(tx *bolt.Tx) (err error) { // at worst, all are sent again
		sent, _, err = store.Get[uint64](tx, cursorBucket, []byte(cursorKey))
		return err
	})
	for backOff := firstRetry; ; {
		var retry <-chan time.Time
		if l.publishAfter(ctx, &sent, publish) == nil {
			backOff = firstRetry
		} else {
			retry, backOff = time.After(backOff), min(2*backOff, lastRetry)
		}
		select {
		case <-ctx.Done():
			return
		case <-l.added:
		case <-retry:
		}
	}
}

func (l *Log) publishAfter(ctx context.Context, sent *uint64, publish Publisher) error {
	before := *sent
	waiting, err := l.newest(func(e Event) (bool, bool) { return e.ID > before, e.ID > before })
	for _, e := range slices.Backward(waiting) {
		payload, _ := json.Marshal(e) // it has just come from JSON
		if err = publish(ctx, e.Name, payload); err != nil {
			break
		}
		*sent = e.ID
	}
	if *sent == before {
		return err
	}
	return cmp.Or(err, l.db.Update(func(tx *bolt.Tx) error { return store.Put(tx, cursorBucket, []byte(cursorKey), *sent) }))
}

type listArgs struct {
	Event string `json:"event,omitempty" jsonschema:"only events of this name"`
	Limit int    `json:"limit,omitempty" default:"20" min:"1" max:"200"`
}

type listing struct {
	Events []Event `json:"events"`
}

// Tools returns event_list.
func (l *Log) Tools() []*tools.Tool {
	return []*tools.Tool{tools.New(tools.Spec[listArgs]{
		Name:        "event_list",
		Description: "List recent events, such as flashes and unplugged boards, newest first.",
		Risk:        []tools.Class{tools.Read},
	}, func(_ context.Context, args listArgs) (listing, error) {
		list, err := l.newest(func(e Event) (keep, goOn bool) {
			if keep = args.Event == "" || args.Event == e.Name; keep {
				args.Limit--
			}
			return keep, args.Limit > 0
		})
		return listing{list}, err
	})}
}
