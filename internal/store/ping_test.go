package store

import (
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/synctest"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

func TestPingWaitsForAWriterAndNotForAReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, err := Open(filepath.Join(t.TempDir(), "db"))
		testenv.Must(t, err)
		answersDuring := func(transact func(func(*bolt.Tx) error) error) bool {
			freed := make(chan struct{})
			defer synctest.Wait()
			defer close(freed)
			go func() { _ = transact(func(*bolt.Tx) error { <-freed; return nil }) }()
			synctest.Wait()
			var answered atomic.Bool
			go func() { s.Ping(); answered.Store(true) }()
			synctest.Wait()
			return answered.Load()
		}
		s.Later(func(*bolt.Tx) error { return nil })
		if before := s.Commits(); !answersDuring(s.View) || s.Commits() != before {
			t.Error("a ping waited for a reader, or wrote")
		}
		if answersDuring(s.Update) {
			t.Error("a ping passed a writer that hangs")
		}
		testenv.Must(t, s.Close())
		s.Ping()
	})
}
