package state

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/service/events"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

func TestDamageDeepInALargeStateIsFoundJustAfterTheStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "edgeclaw.db")
		db, err := store.Open(path)
		testenv.Must(t, err)
		testenv.Must(t, db.Update(func(tx *bolt.Tx) error {
			for range 500 {
				if _, err := store.Append(tx, "log", strings.Repeat("x", 3000), 500); err != nil {
					return err
				}
			}
			return tx.Bucket([]byte("log")).Put([]byte("rotten"), []byte(`{"text":"`+strings.Repeat("\x00", 50)))
		}))
		testenv.Must(t, db.Close())
		db, err = store.OpenWith(path, store.Options{Brief: true})
		testenv.Must(t, err)
		defer db.Close()
		began := time.Now()
		if err := New(Options{Store: db, Events: events.New(db, nil)}).Run(t.Context()); !errors.Is(err, store.ErrDamaged) || time.Since(began) != time.Second {
			t.Errorf("after %v it ended with %v", time.Since(began), err)
		}
	})
}
