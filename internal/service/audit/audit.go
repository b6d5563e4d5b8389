// Package audit records every call that changes something: who made it, with
// what arguments, and how it ended.
package audit

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"slices"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/tools"
)

// Workflows have a bucket of their own. A caller whom policy only lets ask can start
// any number of them, and must push out no record of an effect.
const (
	callBucket, workflowBucket = "audit", "audit.workflows"
	workflowTool               = "workflow_run"
)

// Together these hold the log to a few megabytes.
const (
	maxRecords, maxWorkflows = 2000, 500
	maxArgs                  = 1 << 10
	maxMessage               = 300
)

type outcome string

const (
	running     outcome = "running"
	succeeded   outcome = "ok"
	failed      outcome = "failed"
	interrupted outcome = "interrupted" // never stored: whoever could store it had stopped
)

type record struct {
	Time time.Time `json:"time"`
	tools.Action
	Outcome    outcome      `json:"outcome"`
	Error      *tools.Error `json:"error,omitempty"`
	DurationMS *int64       `json:"duration_ms,omitempty"`
	// Process marks a running record as the work of one [Log].
	Process string `json:"process,omitempty"`
	// After is a workflow's place among the calls: the id of the one before it.
	After uint64 `json:"after,omitempty"`
}

// Log is a [tools.Auditor] that keeps the newest records in the store.
type Log struct {
	db      *store.Store
	process string

	mu sync.Mutex
	// expected are on disk, for calls that have yet to begin.
	expected []*entry
	// ended holds the outcomes that are on their way to the disk.
	ended map[place]record
}

type place struct{ bucket, key string }

// entry is a record with its place, which it has once it is written.
type entry struct {
	record
	place
	args json.RawMessage // as the gate has them
}

// New returns the log in db. What cannot be written goes to the store's own log.
func New(db *store.Store) *Log {
	return &Log{db: db, process: rand.Text(), ended: map[place]record{}}
}

// Begin puts the call on disk, and returns the function that completes its record.
func (l *Log) Begin(action tools.Action) (end func(*tools.Error), err error) {
	started := time.Now()
	e := l.takeExpected(func(e *entry) bool { return e.isFor(action) })
	if e == nil {
		// Every change begins here, so this is where a full disk turns new work away.
		if err := l.db.Admit(); err != nil {
			return nil, err
		}
		e = l.newEntry(action)
		if err := l.db.Update(e.write); err != nil {
			return nil, err
		}
	}
	return func(failure *tools.Error) { l.complete(e.place, e.record, time.Since(started), failure) }, nil
}

// Expect is for a caller that must commit anyway, just before its call. Once write
// is committed, [Log.Begin] of the same action needs no commit of its own. withdraw
// must follow, and removes the record unless the call has begun.
func (l *Log) Expect(action tools.Action) (write func(*bolt.Tx) error, withdraw func()) {
	e := l.newEntry(action)
	write = func(tx *bolt.Tx) error {
		tx.OnCommit(func() {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.expected = append(l.expected, e)
		})
		return e.write(tx)
	}
	return write, func() {
		if l.takeExpected(func(other *entry) bool { return other == e }) != nil {
			l.db.Soon(func(tx *bolt.Tx) error { return store.Delete(tx, e.bucket, []byte(e.key)) })
		}
	}
}

func (l *Log) takeExpected(wanted func(*entry) bool) (e *entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := slices.IndexFunc(l.expected, wanted); i >= 0 {
		e = l.expected[i]
		l.expected = slices.Delete(l.expected, i, i+1)
	}
	return e
}

func (l *Log) newEntry(action tools.Action) *entry {
	e := &entry{args: action.Args}
	action.Args = tools.Clip(maskLogins(action.Args), maxArgs)
	action.RequestID = plaintext.Shorten(action.RequestID, names.MaxLength)
	e.record = record{Time: time.Now().UTC().Truncate(time.Millisecond), Action: action, Outcome: running, Process: l.process}
	return e
}

func (e *entry) isFor(action tools.Action) bool {
	return e.RequestID == action.RequestID && e.Principal == action.Principal && e.Tool == action.Tool &&
		bytes.Equal(e.args, action.Args) && slices.Equal(e.Needs, action.Needs)
}

func (e *entry) write(tx *bolt.Tx) error {
	bucket, keep := callBucket, uint64(maxRecords)
	if e.Tool == workflowTool {
		bucket, keep = workflowBucket, maxWorkflows
		if calls := tx.Bucket([]byte(callBucket)); calls != nil {
			e.After = calls.Sequence()
		}
	}
	key, err := store.Append(tx, bucket, e.record, keep)
	if e.place = (place{bucket, string(key)}); err == nil {
		tx.Bucket([]byte(bucket)).FillPercent = 0.95 // a shallower tree has fewer pages to write in each commit
	}
	return err
}

func (l *Log) complete(at place, r record, took time.Duration, failure *tools.Error) {
	r.Outcome, r.Process, r.DurationMS = succeeded, "", new(took.Milliseconds())
	if failure != nil {
		r.Outcome = failed
		r.Error = &tools.Error{Code: failure.Code, Message: plaintext.Shorten(failure.Message, maxMessage)}
	}
	l.mu.Lock()
	l.ended[at] = r
	l.mu.Unlock()
	l.db.Soon(func(tx *bolt.Tx) error {
		tx.OnCommit(func() {
			l.mu.Lock()
			defer l.mu.Unlock()
			delete(l.ended, at)
		})
		// A long call can outlive its record.
		if tx.Bucket([]byte(at.bucket)).Get([]byte(at.key)) == nil {
			return nil
		}
		return store.Put(tx, at.bucket, []byte(at.key), r)
	})
}
