package outbox

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/store"
)

const (
	waitingBucket = "outbox.waiting" // bounded by the quota; its sequence is no less than any message's number
	deadBucket    = "outbox.dead"    // by maxDead and maxDeadBytes
	ledgerBucket  = "outbox.recipients"
	lossesBucket  = "outbox.losses" // one record

	// lazyPatience is how long a lazy message stays off the disk.
	lazyPatience = time.Minute
	// Past these, changes get a commit of their own: they bound memory, and what a
	// power cut repeats.
	maxUnsaved, maxUnsavedBytes = 500, 512 << 10
)

type place struct{ bucket, key string }

// place sorts a recipient's messages in their order.
func (a address) place(number uint64) place {
	return place{waitingBucket, fmt.Sprintf("%s:%016x", a, number)}
}

// splitKey undoes [address.place].
func splitKey(key []byte) (written []byte, number uint64, ok bool) {
	cut := bytes.LastIndexByte(key, ':')
	number, err := strconv.ParseUint(string(key[cut+1:]), 16, 64)
	return key[:max(cut, 0)], number, err == nil && cut > 0
}

func parseAddress(text string) address {
	channel, recipient, _ := strings.Cut(text, ":")
	return address{channel, recipient}
}

type change struct {
	text   []byte    // nil deletes
	heldAt time.Time // a lazy message's, until it is released for saving
	// wentWith is the last transaction that it was put in, which may not have committed.
	wentWith *bolt.Tx
}

// unsaved is what the store has yet to be told.
type unsaved struct {
	changes map[place]*change
	bytes   int
	// The zero time means never.
	releaseAt, commitAt time.Time
	// wantsRide is whether a change should go with the store's next commit.
	wantsRide bool
}

// note makes a change that goes with the next save, but is no reason for one.
func (u *unsaved) note(at place, text []byte) {
	u.forget(at)
	u.changes[at], u.bytes = &change{text: text}, u.bytes+len(text)
}

func (u *unsaved) set(at place, text []byte) {
	u.note(at, text)
	u.wantsRide = true
}

func (u *unsaved) hold(at place, text []byte) {
	u.note(at, text)
	u.changes[at].heldAt = time.Now()
	if u.releaseAt.IsZero() {
		u.releaseAt = time.Now().Add(lazyPatience)
	}
}

// delete removes a message, which costs nothing if it never reached the disk.
func (u *unsaved) delete(at place) {
	if c := u.changes[at]; c != nil && c.wentWith == nil {
		u.forget(at)
		return
	}
	u.set(at, nil)
}

func (u *unsaved) forget(at place) {
	if c := u.changes[at]; c != nil {
		u.bytes -= len(c.text)
		delete(u.changes, at)
	}
}

func (u *unsaved) commitWithin(wait time.Duration) {
	if by := time.Now().Add(wait); u.commitAt.IsZero() || by.Before(u.commitAt) {
		u.commitAt = by
	}
}

// release lets all lazy messages be saved, together.
func (u *unsaved) release() {
	for _, c := range u.changes {
		c.heldAt = time.Time{}
	}
	u.releaseAt = time.Time{}
	u.commitWithin(0)
}

// review releases the lazy messages once one is old, or once too much is unsaved.
func (u *unsaved) review() {
	now := time.Now()
	if !u.releaseAt.IsZero() && !now.Before(u.releaseAt) {
		u.releaseAt = time.Time{}
		for _, c := range u.changes {
			if !c.heldAt.IsZero() {
				u.releaseAt = earliest(u.releaseAt, c.heldAt.Add(lazyPatience))
			}
		}
	}
	if !u.releaseAt.IsZero() && !now.Before(u.releaseAt) || len(u.changes) >= maxUnsaved || u.bytes >= maxUnsavedBytes {
		u.release()
	}
}

// earliest takes the zero time for never.
func earliest(times ...time.Time) (first time.Time) {
	for _, t := range times {
		if !t.IsZero() && (first.IsZero() || t.Before(first)) {
			first = t
		}
	}
	return first
}

// save puts the unsaved changes in tx. They count as saved only once it commits.
func (o *Outbox) save(tx *bolt.Tx) error {
	batch, buried := map[place]*change{}, false
	o.mu.Lock()
	for at, c := range o.unsaved.changes {
		if c.heldAt.IsZero() && c.wentWith != tx {
			batch[at], c.wentWith, buried = c, tx, buried || at.bucket == deadBucket
		}
	}
	o.mu.Unlock()
	for at, c := range batch {
		if err := write(tx, at, c.text); err != nil {
			return err
		}
	}
	tx.OnCommit(func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		for at, c := range batch {
			if o.unsaved.changes[at] == c {
				o.unsaved.forget(at)
			}
		}
	})
	if buried {
		return trimDead(tx)
	}
	return nil
}

// commit saves now, if there is anything to save.
func (o *Outbox) commit() error {
	o.mu.Lock()
	needed, adds := false, false
	for at, c := range o.unsaved.changes {
		if c.heldAt.IsZero() {
			needed, adds = true, adds || at.bucket == waitingBucket && c.text != nil
		}
	}
	o.mu.Unlock()
	switch {
	case adds:
		return o.options.Store.Update(o.save)
	case needed: // a full disk must not keep delivered messages from making room
		return o.options.Store.Finish(o.save)
	}
	return nil
}

func write(tx *bolt.Tx, at place, text []byte) error {
	if text == nil {
		return store.Delete(tx, at.bucket, []byte(at.key))
	}
	records, err := tx.CreateBucketIfNotExists([]byte(at.bucket))
	if err != nil {
		return err
	}
	if _, number, _ := splitKey([]byte(at.key)); at.bucket == waitingBucket && number > records.Sequence() {
		if err := records.SetSequence(number); err != nil {
			return err
		}
	}
	records.FillPercent = 0.9 // keys mostly come in order, so half-full pages would stay so
	return records.Put([]byte(at.key), text)
}

// read returns a waiting message, unless it has just been dropped.
func (o *Outbox) read(at place) (r record, found bool, err error) {
	o.mu.Lock()
	c := o.unsaved.changes[at]
	o.mu.Unlock()
	parse := func(text []byte) {
		if found = text != nil; found && json.Unmarshal(text, &r) != nil {
			r = record{Message: Message{Text: strings.ToValidUTF8(string(text), "?")}}
		}
	}
	if c != nil {
		parse(c.text)
		return r, found, nil
	}
	err = o.options.Store.View(func(tx *bolt.Tx) error {
		if records := tx.Bucket([]byte(at.bucket)); records != nil {
			parse(records.Get([]byte(at.key)))
		}
		return nil
	})
	return r, found, err
}

func each(tx *bolt.Tx, bucket string, visit func(key string, text []byte)) {
	if records := tx.Bucket([]byte(bucket)); records != nil {
		cursor := records.Cursor()
		for key, text := cursor.First(); key != nil; key, text = cursor.Next() {
			visit(string(key), text)
		}
	}
}
