package outbox

import (
	"bytes"
	"encoding/json"
	"strconv"
	"sync/atomic"
	"time"

	bolt "go.etcd.io/bbolt"
)

// The index is built on first use, which most commands never come to, and in two steps.
// The first takes no longer for a long backlog, and is enough to queue any message and
// to send replies. The second reads the backlog. Until it is done no other channel
// sends, and the quota drops nothing.

// WillRun says that [Outbox.Run] is about to be called, so that a message which comes
// first need not wait for the backlog to be read.
func (o *Outbox) WillRun() { o.willRun.Store(true) }

// load takes both steps.
func (o *Outbox) load() error { return o.viewUnless(&o.loaded, o.loadBacklog) }

// readyToQueue takes as many steps as a new message needs.
func (o *Outbox) readyToQueue(tx *bolt.Tx) {
	if o.willRun.Load() {
		o.openFrom(tx)
	} else {
		o.loadBacklog(tx)
	}
}

// ready is readyToQueue outside a transaction.
func (o *Outbox) ready() error {
	if o.willRun.Load() {
		return o.viewUnless(&o.opened, o.openFrom)
	}
	return o.load()
}

func (o *Outbox) viewUnless(done *atomic.Bool, step func(*bolt.Tx)) error {
	if done.Load() {
		return nil
	}
	return o.options.Store.View(func(tx *bolt.Tx) error {
		step(tx)
		return nil
	})
}

func (o *Outbox) openFrom(tx *bolt.Tx) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.opened.Load() {
		return
	}
	if waiting := tx.Bucket([]byte(waitingBucket)); waiting != nil {
		if o.sequence = waiting.Sequence(); o.sequence == 0 { // a file need not state it
			eachWaiting(waiting, "", func(_ address, e entry) { o.sequence = max(o.sequence, e.number) })
		}
		eachWaiting(waiting, ReplyChannel+":", o.index)
	}
	if dead := tx.Bucket([]byte(deadBucket)); dead != nil {
		key, _ := dead.Cursor().Last()
		number, _ := strconv.ParseUint(string(key), 16, 64)
		o.sequence = max(o.sequence, number)
	}
	// A count that cannot be read starts again, and keeps no message from going.
	each(tx, ledgerBucket, func(key string, text []byte) {
		kept := &ledger{}
		_ = json.Unmarshal(text, kept)
		o.ledgers[parseAddress(key)], o.sequence = kept, max(o.sequence, kept.Used)
	})
	each(tx, lossesBucket, func(_ string, text []byte) { _ = json.Unmarshal(text, &o.losses) })
	o.inherited = o.sequence
	o.opened.Store(true)
}

func (o *Outbox) loadBacklog(tx *bolt.Tx) {
	o.openFrom(tx)
	o.loading.Lock()
	defer o.loading.Unlock()
	if o.loaded.Load() {
		return
	}
	var backlog []*queue
	if waiting := tx.Bucket([]byte(waitingBucket)); waiting != nil {
		found := map[address]*queue{}
		eachWaiting(waiting, "", func(to address, e entry) {
			if to.channel == ReplyChannel || e.number > o.inherited {
				return
			}
			q := found[to]
			if q == nil {
				q = &queue{address: to}
				found[to], backlog = q, append(backlog, q)
			}
			q.entries, q.bytes = append(q.entries, e), q.bytes+e.size
		})
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, older := range backlog {
		l, q := o.queueOf(older.address)
		q.entries, q.bytes = append(older.entries, q.entries...), q.bytes+older.bytes
		l.count, l.bytes = l.count+len(older.entries), l.bytes+older.bytes
		o.resumeHold(q)
	}
	o.loaded.Store(true)
	o.makeRoom()
	o.dispatch()
}

// resumeHold goes on with a wait that the receiver asked of an earlier process. Whatever
// the clock has done, it is no longer than was asked.
func (o *Outbox) resumeHold(q *queue) {
	kept := o.ledgers[q.address]
	if kept == nil || kept.Last == nil {
		return
	}
	if left := min(kept.Hold, time.Until(kept.Last.Time.Add(kept.Hold))); left > 0 {
		if q.trouble = (trouble{failures: 1, cause: kept.Last.Error, heldUntil: time.Now().Add(left)}); o.session != nil {
			o.restFor(q, left)
		}
	}
}

// eachWaiting visits the stored messages whose keys start with prefix, each queue's in order.
func eachWaiting(records *bolt.Bucket, prefix string, visit func(to address, e entry)) {
	var written []byte
	var to address
	cursor := records.Cursor()
	for key, text := cursor.Seek([]byte(prefix)); key != nil && bytes.HasPrefix(key, []byte(prefix)); key, text = cursor.Next() {
		if where, number, ok := splitKey(key); ok {
			if !bytes.Equal(where, written) {
				written, to = where, parseAddress(string(where))
			}
			visit(to, entry{number, len(text)})
		}
	}
}
