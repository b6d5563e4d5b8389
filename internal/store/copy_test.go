package store_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

// underLoad has writers that add to two buckets at once, and a reader, until stop.
func underLoad(t *testing.T, db *store.Store) (acknowledged *atomic.Int64, stop func()) {
	acknowledged = new(atomic.Int64)
	ctx, cancel := context.WithCancel(t.Context())
	var workers sync.WaitGroup
	for worker := range 5 {
		workers.Go(func() {
			for ctx.Err() == nil {
				var err error
				if worker == 0 {
					err = db.View(func(tx *bolt.Tx) error { _, _, err := store.Get[int](tx, "count", []byte("n")); return err })
				} else if err = db.Update(addPair); err == nil {
					acknowledged.Add(1)
				}
				if err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	return acknowledged, func() { cancel(); workers.Wait() }
}

func addPair(tx *bolt.Tx) error {
	n, _, err := store.Get[int](tx, "count", []byte("n"))
	return errors.Join(err, store.Put(tx, "count", []byte("n"), n+1), add(n+1)(tx))
}

// pairs checks that both buckets have every pair, and counts them.
func pairs(t *testing.T, db *store.Store) (n int) {
	t.Helper()
	boltCheck(t, db)
	check(t, db.View(func(tx *bolt.Tx) (err error) { n, _, err = store.Get[int](tx, "count", []byte("n")); return err }))
	list := values(t, db, 1<<30)
	for i, value := range list {
		if value != n-i {
			t.Fatalf("entry %d of %d is %d", i, n, value)
		}
	}
	if len(list) != n {
		t.Fatalf("%d of %d entries are there", len(list), n)
	}
	return n
}

func TestBackupUnderLoadRestoresWhole(t *testing.T) {
	db := open(t, newPath(t))
	acknowledged, stop := underLoad(t, db)
	defer stop()
	for round := range 5 {
		testenv.Eventually(t, "more writes", func() bool { return acknowledged.Load() > int64(round*50) })
		backup, path, before := newPath(t), newPath(t), acknowledged.Load()
		_, err := db.Backup(t.Context(), backup, false)
		check(t, err)
		_, err = db.Check()
		check(t, err)
		_, err = store.Restore(t.Context(), path, backup)
		check(t, err)
		if got := pairs(t, open(t, path)); int64(got) < before {
			t.Errorf("%d writes had been acknowledged, and %d came back", before, got)
		}
		info, _ := os.Stat(backup)
		if files, _ := os.ReadDir(filepath.Dir(backup)); info.Mode() != 0o600 || len(files) != 1 {
			t.Errorf("the mode is %v, and the folder holds %v", info.Mode(), files)
		}
	}
}

func TestSlowReaderHoldsUpNoWriter(t *testing.T) {
	db := open(t, newPath(t))
	check(t, db.View(func(*bolt.Tx) error {
		return store.Shelf{Store: db, Bucket: "flash"}.Commit(map[string][]byte{"image": make([]byte, 4<<20)})
	}))
}

func TestAnyFlippedBitInABackupIsRefused(t *testing.T) {
	path := withHistory(t)
	good, before, backup := read(t, path+".snapshot-2"), read(t, path), newPath(t)
	for at := len(good) - 1; at >= 0; at -= 331 {
		bad := bytes.Clone(good)
		bad[at] ^= 0x10
		check(t, os.WriteFile(backup, bad, 0o600))
		if _, err := store.Restore(t.Context(), path, backup); err == nil {
			t.Fatalf("a flip at %d of %d passed", at, len(good))
		}
	}
	check(t, os.WriteFile(backup, bboltFile(t, "meta", "2"), 0o600))
	if _, err := store.Restore(t.Context(), path, backup); !strings.Contains(fmt.Sprint(err), "it has format 2") || !bytes.Equal(read(t, path), before) {
		t.Errorf("got %v, or the state was changed", err)
	}
}

func TestCancelledBackupLeavesNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	backup := newPath(t)
	_, err := open(t, newPath(t)).Backup(ctx, backup, false)
	if files, _ := os.ReadDir(filepath.Dir(backup)); !errors.Is(err, context.Canceled) || len(files) > 0 {
		t.Errorf("got %v, and %v", err, files)
	}
}

func TestCompactUnderLoadLosesNothing(t *testing.T) {
	path := newPath(t)
	db := open(t, path)
	shelf := store.Shelf{Store: db, Bucket: "flash"}
	check(t, shelf.Commit(map[string][]byte{"image": make([]byte, 8<<20)}))
	check(t, shelf.Commit(map[string][]byte{"image": nil}))
	acknowledged, stop := underLoad(t, db)
	for round := range 4 {
		testenv.Eventually(t, "more writes", func() bool { return acknowledged.Load() > int64(round*20) })
		if before, after, err := db.Compact(); err != nil || round == 0 && before-after < 4<<20 {
			t.Errorf("from %d to %d bytes: %v", before, after, err)
		}
	}
	stop()
	if _, err := store.Open(path); err == nil {
		t.Error("the new file is not locked")
	}
	check(t, db.Close())
	if db = open(t, path); int64(pairs(t, db)) != acknowledged.Load() || db.Epoch() != 0 {
		t.Errorf("%d of %d writes are left, in epoch %d", pairs(t, db), acknowledged.Load(), db.Epoch())
	}
}

type exported struct {
	Key         string
	KeyBase64   []byte `json:"key_base64"`
	Value       json.RawMessage
	ValueBase64 []byte `json:"value_base64"`
	Sequence    uint64
	Records     []exported
}

func TestExportLosesNothing(t *testing.T) {
	want := map[string]string{"text": `{"a": "<é>"}`, "\x00\xff\"": "\xff\x00", "empty": "", "spaced": " 1\n", "\u2028": "\"\xff\""}
	db, path := open(t, newPath(t)), newPath(t)
	check(t, db.Update(func(tx *bolt.Tx) error {
		outer, _ := tx.CreateBucket([]byte("a"))
		inner, err := outer.CreateBucket([]byte("b"))
		for key, value := range want {
			err = errors.Join(err, inner.Put([]byte(key), []byte(value)))
		}
		return errors.Join(err, inner.SetSequence(7))
	}))
	_, err := db.Export(t.Context(), path, false)
	check(t, err)
	var whole struct{ Buckets []exported }
	check(t, json.Unmarshal(read(t, path), &whole))
	inner, got := whole.Buckets[0].Records[0], map[string]string{}
	for _, record := range inner.Records {
		got[record.Key+string(record.KeyBase64)] = string(record.Value) + string(record.ValueBase64)
	}
	if fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) || inner.Sequence != 7 {
		t.Errorf("got %s", read(t, path))
	}
}

func TestBboltsOwnCopyGoesToTheFileThatIsNamed(t *testing.T) {
	db, copied := open(t, newPath(t)), newPath(t)
	check(t, db.Update(add(1)))
	check(t, db.View(func(tx *bolt.Tx) error { return tx.CopyFile(copied, 0o600) }))
	check(t, db.Update(add(2)))
	if got := fmt.Sprint(values(t, db, 9), values(t, open(t, copied), 9)); got != "[2 1] [1]" {
		t.Errorf("the state and its copy have %s", got)
	}
}
