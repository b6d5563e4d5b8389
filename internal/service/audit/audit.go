// Package audit records every call that changes something: who made it, with
// what arguments, and how it ended.
package audit

import (
	"cmp"
	"crypto/rand"
	"log/slog"
	"strings"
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
	logger  *slog.Logger
	process string
}

// New returns the log in db. logger may be nil.
func New(db *store.Store, logger *slog.Logger) *Log {
	return &Log{db: db, logger: cmp.Or(logger, slog.New(slog.DiscardHandler)), process: rand.Text()}
}

// Begin puts the call on disk, and returns the function that completes its record.
func (l *Log) Begin(action tools.Action) (end func(*tools.Error), err error) {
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
	err := l.db.Update(func(tx *bolt.Tx) error {
		// A long call can outlive its record.
		if _, kept, err := store.Get[record](tx, bucket, key); !kept {
			return err
		}
		return store.Put(tx, bucket, key, entry)
	})
	if err != nil {
		l.logger.Error("a call's outcome was not recorded", "tool", entry.Tool, "outcome", entry.Outcome, "error", err)
	}
}

func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}
