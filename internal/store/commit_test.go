package store_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/store"
)

func add(value int) func(*bolt.Tx) error {
	return func(tx *bolt.Tx) error {
		_, err := store.Append(tx, "log", value, 1<<20)
		return err
	}
}

func wantLog(t *testing.T, db *store.Store, commits uint64, newestFirst string) {
	t.Helper()
	synctest.Wait()
	if got := fmt.Sprint(values(t, db, 99)); got != newestFirst || db.Commits() != commits {
		t.Errorf("got %s after %d commits, want %s after %d", got, db.Commits(), newestFirst, commits)
	}
}

func TestCallersShareACommitAndHarmNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, began, release := open(t, newPath(t)), time.Now(), make(chan struct{})
		var callers sync.WaitGroup
		woken := 0
		for i, want := range []string{"<nil>", "<nil>", "refused", "<nil>", "crashed: bug", "<nil>"} {
			callers.Go(func() {
				err := db.Update(func(tx *bolt.Tx) error {
					tx.OnCommit(func() { woken++ })
					check(t, add(i)(tx))
					switch i {
					case 0:
						<-release
					case 2:
						return errors.New("refused")
					case 4:
						panic("bug")
					}
					return nil
				})
				if !strings.Contains(fmt.Sprint(err), want) {
					t.Errorf("caller %d got %v, want %s", i, err, want)
				}
			})
			synctest.Wait()
		}
		close(release)
		callers.Wait()
		wantLog(t, db, 2, "[5 3 1 0]")
		if woken != 4 || time.Since(began) != 0 {
			t.Errorf("%d were woken, after %v", woken, time.Since(began))
		}
	})
}

func TestLaterCostsNoSyncOfItsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := newPath(t)
		db := open(t, path)
		db.Later(add(1))
		db.Later(func(tx *bolt.Tx) error { return errors.Join(add(-1)(tx), errors.New("refused")) })
		if db.Update(func(*bolt.Tx) error { return errors.New("nothing to do") }) == nil {
			t.Error("the error was lost")
		}
		wantLog(t, db, 0, "[]")
		check(t, db.Update(func(tx *bolt.Tx) error {
			tx.OnCommit(func() { db.Later(add(3)) })
			return add(2)(tx)
		}))
		time.Sleep(10*time.Minute - time.Second)
		db.Later(add(4))
		wantLog(t, db, 1, "[2 1]")
		time.Sleep(time.Second)
		wantLog(t, db, 2, "[4 3 2 1]")
		db.Later(add(5))
		db.Soon(add(6))
		time.Sleep(time.Second)
		wantLog(t, db, 3, "[6 5 4 3 2 1]")
		time.Sleep(time.Hour)
		db.Later(add(7))
		wantLog(t, db, 3, "[6 5 4 3 2 1]")
		check(t, db.Close())
		wantLog(t, open(t, path), 0, "[7 6 5 4 3 2 1]")
	})
}

func TestManyDeferredChangesDoNotPileUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := open(t, newPath(t))
		for i := range 5000 {
			db.Later(add(i))
			synctest.Wait()
		}
		if kept := len(values(t, db, 5000)); kept != 4096 || db.Commits() != 4 {
			t.Errorf("%d were written in %d commits", kept, db.Commits())
		}
	})
}

func TestChangeLargerThanTheReserveFits(t *testing.T) {
	shelf := store.Shelf{Store: open(t, newPath(t)), Bucket: "flash"}
	check(t, shelf.Commit(map[string][]byte{"image": make([]byte, 5<<20)}))
	if value, err := shelf.Get("image"); len(value) != 5<<20 {
		t.Errorf("got %d bytes, %v", len(value), err)
	}
}
