package store_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/store"
)

// large returns a closed database of about 4 MiB, whose records have the text x.
func large(t *testing.T) (path string) {
	path = newPath(t)
	db := open(t, path)
	check(t, db.Update(func(tx *bolt.Tx) (err error) {
		for i := range 2000 {
			err = errors.Join(err, store.Put(tx, "log", fmt.Appendf(nil, "%05d", i), map[string]string{"text": strings.Repeat("x", 900)}))
		}
		return err
	}))
	check(t, db.Close())
	return path
}

func TestWhatABriefOpeningLeavesOutIsCheckedAfterwards(t *testing.T) {
	path := large(t)
	check(t, os.WriteFile(path, bytes.Replace(read(t, path), []byte(`01000{"text":"x`), []byte(`01000{"text":""`), 1), 0o600))
	synctest.Test(t, func(t *testing.T) {
		db, err := store.OpenWith(path, store.Options{Brief: true})
		check(t, err)
		defer db.Close()
		stopped, stop := context.WithTimeout(t.Context(), time.Millisecond)
		defer stop()
		db.CheckRest(stopped)
		check(t, db.Damage())
		if db.CheckRest(t.Context()); !strings.Contains(fmt.Sprint(db.Damage()), `"01000" in log is garbled`) {
			t.Errorf("the damage is %v", db.Damage())
		}
	})
}

func TestABlobThatStartsLikeJSONIsNoDamage(t *testing.T) {
	db := open(t, newPath(t))
	check(t, store.Shelf{Store: db, Bucket: "flash"}.Commit(map[string][]byte{"image": []byte(`{"` + strings.Repeat("\xff", 99))}))
	_, err := db.Check()
	check(t, err)
}

func TestDamageThatABriefOpeningMissesIsRecoveredFromOnceFound(t *testing.T) {
	path, asTheDaemon := large(t), store.Options{Brief: true, Recover: true}
	check(t, os.WriteFile(path, bytes.Replace(read(t, path), []byte(`01000{"text":"x`), []byte(`01000{"text":""`), 1), 0o600))
	for _, damaged := range []bool{true, false} {
		db, err := store.OpenWith(path, asTheDaemon)
		check(t, err)
		if _, err := db.Check(); errors.Is(err, store.ErrDamaged) != damaged || (db.Loss() == nil) != damaged {
			t.Errorf("the check says %v, and the loss is %v", err, db.Loss())
		}
		check(t, db.Close())
	}
}

func TestARecordNestedTooDeeplyToParseIsNoDamage(t *testing.T) {
	const deepest = 10_000 // that package json reads
	db := open(t, newPath(t))
	record := map[string]json.RawMessage{"args": []byte(strings.Repeat("[", deepest) + strings.Repeat("]", deepest))}
	check(t, db.Update(func(tx *bolt.Tx) error { return store.Put(tx, "log", []byte("deep"), record) }))
	_, err := db.Check()
	check(t, err)
}
