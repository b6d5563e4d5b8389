// Package audit records every call that changes something: who made it, with
// what arguments, and how it ended.
package audit

import (
	"crypto/rand"
	"strings"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/tools"
)

const bucket = "audit"

// Together these hold the log to a few megabytes.
const (
	maxRecords = 2000
	maxArgs    = 1 << 10
	maxMessage = 300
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
}

// Log is a [tools.Auditor] that keeps the newest records in the store.
type Log struct {
	db      *store.Store
	process string

	mu sync.Mutex
	// ended holds, by key, the outcomes that are on their way to the disk.
	ended map[string]record
}

// New returns the log in db. What cannot be written goes to the store's own log.
func New(db *store.Store) *Log {
	return &Log{db: db, process: rand.Text(), ended: map[string]record{}}
}

// Begin puts the call on disk, and returns the function that completes its record.
func (l *Log) Begin(action tools.Action) (end func(*tools.Error), err error) {
	// Every change begins here, so this is where a full disk turns new work away.
	if err := l.db.Admit(); err != nil {
		return nil, err
	}
	action.Args = tools.Clip(action.Args, maxArgs)
	action.RequestID = shorten(action.RequestID, names.MaxLength)
	started := time.Now()
	entry := record{Time: started.UTC().Truncate(time.Millisecond), Action: action, Outcome: running, Process: l.process}
	var key []byte
	err = l.db.Update(func(tx *bolt.Tx) (err error) {
		key, err = store.Append(tx, bucket, entry, maxRecords)
		return err
	})
	if err != nil {
		return nil, err
	}
	return func(failure *tools.Error) { l.complete(key, entry, time.Since(started), failure) }, nil
}

func (l *Log) complete(key []byte, entry record, took time.Duration, failure *tools.Error) {
	entry.Outcome, entry.Process, entry.DurationMS = succeeded, "", new(took.Milliseconds())
	if failure != nil {
		entry.Outcome = failed
		entry.Error = &tools.Error{Code: failure.Code, Message: shorten(failure.Message, maxMessage)}
	}
	l.mu.Lock()
	l.ended[string(key)] = entry
	l.mu.Unlock()
	l.db.Soon(func(tx *bolt.Tx) error {
		tx.OnCommit(func() {
			l.mu.Lock()
			defer l.mu.Unlock()
			delete(l.ended, string(key))
		})
		// A long call can outlive its record.
		if tx.Bucket([]byte(bucket)).Get(key) == nil {
			return nil
		}
		return store.Put(tx, bucket, key, entry)
	})
}

func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}
