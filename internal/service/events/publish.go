package events

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	firstRetry, slowestRetry = time.Second, 5 * time.Minute
	lossKey                  = "lost"
)

// Publisher returns nil once an event is safely out.
type Publisher func(ctx context.Context, name string, payload []byte) error

// loss counts the events that left the log before they could be published.
type loss struct {
	Own       uint64 `json:"own"`
	Published uint64 `json:"published"`
}

// reader is how far one shelf has been published.
type reader struct {
	shelf
	sent uint64 // a key
	lost *uint64
}

type waiting struct {
	from  *reader
	key   uint64
	event Event
}

// Wake has what waits published at once.
func (l *Log) Wake() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// Publish sends each event that has not been sent, until ctx ends.
func (l *Log) Publish(ctx context.Context, publish Publisher) {
	var unreported loss
	readers := []*reader{{shelf: ownShelf(), lost: &unreported.Own}, {shelf: othersShelf(), lost: &unreported.Published}}
	_ = l.db.View(func(tx *bolt.Tx) error { // at worst, all are sent again
		for _, r := range readers {
			r.sent = r.published(tx)
		}
		unreported, _, _ = store.Get[loss](tx, cursorBucket, []byte(lossKey))
		return nil
	})
	for backOff := firstRetry; ; {
		var retry <-chan time.Time
		if l.catchUp(ctx, readers, &unreported, publish) == nil {
			backOff = firstRetry
		} else {
			retry, backOff = time.After(backOff), min(2*backOff, slowestRetry)
		}
		select {
		case <-ctx.Done():
			return
		case <-l.wake:
		case <-retry:
		}
	}
}

// catchUp reports losses last: in a full log, the report would itself push one out.
func (l *Log) catchUp(ctx context.Context, readers []*reader, unreported *loss, publish Publisher) error {
	for {
		next, err := l.oldest(readers)
		if err != nil {
			return err
		}
		if next.from == nil {
			break
		}
		r := next.from
		payload, _ := json.Marshal(next.event) // it has just come from JSON
		if err := publish(ctx, next.event.Name, payload); err != nil {
			if tools.AsError(err).Code != tools.InvalidArgs {
				return err
			}
			*r.lost++ // no broker would take it
		}
		*r.lost, r.sent = *r.lost+next.key-r.sent-1, next.key
		// A repeat of edgeclaw's own, after a power cut, may well reach a person.
		save := l.db.Later
		if r.shelf == ownShelf() {
			save = l.db.Soon
		}
		lost := *unreported
		save(func(tx *bolt.Tx) error {
			if err := store.Put(tx, cursorBucket, []byte(r.cursorKey), next.key); err != nil {
				return err
			}
			return store.Put(tx, cursorBucket, []byte(lossKey), lost)
		})
	}
	if *unreported == (loss{}) {
		return nil
	}
	err := l.db.Update(func(tx *bolt.Tx) error {
		if err := l.AddTx(tx, "events_lost", *unreported); err != nil {
			return err
		}
		return store.Delete(tx, cursorBucket, []byte(lossKey))
	})
	if err == nil {
		*unreported = loss{}
	}
	return err
}

// oldest is the next event to publish. Its from is nil if there is none.
func (l *Log) oldest(readers []*reader) (next waiting, err error) {
	err = l.db.View(func(tx *bolt.Tx) error {
		for _, r := range readers {
			records := tx.Bucket([]byte(r.bucket))
			if records == nil {
				continue
			}
			cursor := records.Cursor()
			for key, text := cursor.Seek(keyOf(r.sent + 1)); key != nil; key, text = cursor.Next() {
				var s stored
				if json.Unmarshal(text, &s) != nil {
					continue // it counts as lost, and holds up no other
				}
				if e := s.event(); next.from == nil || e.ID < next.event.ID {
					next = waiting{r, binary.BigEndian.Uint64(key), e}
				}
				break
			}
		}
		return nil
	})
	return next, err
}
