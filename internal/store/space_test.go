package store_test

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/tools"
)

func pad(size int) func(*bolt.Tx) error {
	return func(tx *bolt.Tx) error {
		_, err := store.Append(tx, "padding", strings.Repeat("x", size), 1<<20)
		return err
	}
}

func TestFullDiskSparesWorkInProgressAndRecovers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := open(t, newPath(t))
		db.NoSync = true
		shelf := store.Shelf{Store: db, Bucket: "flash"}
		check(t, shelf.Commit(map[string][]byte{"board": []byte(`"writing"`), "image": bytes.Repeat([]byte{1}, 2<<20)}))
		lift := db.EndDiskAt(db.Size())
		for db.Admit() == nil {
			check(t, db.Update(pad(3000)))
		}
		if got := tools.AsError(db.Admit()); !strings.Contains(got.Message, "the disk is full") || !strings.Contains(got.Hint, "free some space") {
			t.Errorf("got %#v", got)
		}
		spared := 0
		for db.Update(pad(3000)) == nil {
			spared++
		}
		db.Later(pad(100 << 10))
		db.Later(add(1))
		time.Sleep(time.Hour)
		if err := db.Update(add(2)); err == nil || tools.AsError(err).Code != tools.Unavailable || spared < 50 {
			t.Errorf("after %d writes to the reserve, got %v", spared, err)
		}
		check(t, shelf.Commit(map[string][]byte{"board": []byte(`"flashed"`)}))
		lift()
		time.Sleep(time.Minute)
		synctest.Wait()
		if _, err := db.Check(); err != nil || db.Admit() != nil || db.Full() != nil || fmt.Sprint(values(t, db, 9)) != "[1]" {
			t.Errorf("got %v, %v and %v", err, db.Admit(), values(t, db, 9))
		}
	})
}

func TestChangeThatDoesNotFitHarmsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, release := open(t, newPath(t)), make(chan struct{})
		size := db.Size()
		db.EndDiskAt(size + 1<<20)
		for i, change := range []func(*bolt.Tx) error{func(*bolt.Tx) error { <-release; return nil }, add(1), pad(4 << 20), add(2)} {
			go func() {
				if err := db.Update(change); (err != nil) != (i == 2) {
					t.Errorf("change %d gave %v", i, err)
				}
			}()
			synctest.Wait()
		}
		close(release)
		wantLog(t, db, 3, "[2 1]")
		if db.Size() > size+64<<10 || db.Admit() != nil {
			t.Errorf("it grew from %d to %d bytes, and Admit says %v", size, db.Size(), db.Admit())
		}
	})
}

func TestDeferredChangesAreBoundedOnAFullDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := open(t, newPath(t))
		db.NoSync = true
		lift := db.EndDiskAt(db.Size())
		for i := range 5000 {
			db.Later(func(tx *bolt.Tx) error { return errors.Join(add(i)(tx), pad(1000)(tx)) })
			synctest.Wait()
		}
		lift()
		time.Sleep(time.Minute)
		synctest.Wait()
		if kept := values(t, db, 5000); len(kept) != 4096 || kept[0] != 4999 {
			t.Errorf("%d were kept", len(kept))
		}
	})
}
