package store_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/tools"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newPath(t *testing.T) string { return filepath.Join(t.TempDir(), "edgeclaw.db") }

func open(t *testing.T, path string) *store.Store {
	t.Helper()
	db, err := store.Open(path)
	check(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

func wantRefusal(t *testing.T, path string, code tools.Code, message, hint string) {
	t.Helper()
	db, err := store.Open(path)
	if err == nil {
		db.Close()
		t.Fatal("it opened")
	}
	got := tools.AsError(err)
	if got.Code != code || !strings.Contains(got.Message, path) || !strings.Contains(got.Message, message) || !strings.Contains(got.Hint, hint) {
		t.Errorf("got %#v, want %s with %q and %q", got, code, message, hint)
	}
}

// bboltFile returns a database that bbolt alone has written.
func bboltFile(t *testing.T, bucket, format string) []byte {
	path := newPath(t)
	// With no stored free list, merely opening it for writing would change it.
	db, err := bolt.Open(path, 0o600, &bolt.Options{NoFreelistSync: true})
	check(t, err)
	check(t, db.Update(func(tx *bolt.Tx) error {
		meta, err := tx.CreateBucket([]byte(bucket))
		check(t, err)
		return meta.Put([]byte("format"), []byte(format))
	}))
	check(t, db.Close())
	data, err := os.ReadFile(path)
	check(t, err)
	return data
}

func TestFileIsPrivateAndHasItsFormat(t *testing.T) {
	for name, before := range map[string][]byte{"new": nil, "empty": {}, "readable by all": bboltFile(t, "meta", "1")} {
		t.Run(name, func(t *testing.T) {
			path := newPath(t)
			if before != nil {
				check(t, os.WriteFile(path, before, 0o600))
				check(t, os.Chmod(path, 0o644))
			}
			check(t, open(t, path).View(func(tx *bolt.Tx) error {
				if format := tx.Bucket([]byte("meta")).Get([]byte("format")); string(format) != "1" {
					t.Errorf("the format is %q", format)
				}
				return nil
			}))
			info, err := os.Stat(path)
			check(t, err)
			if files, _ := os.ReadDir(filepath.Dir(path)); info.Mode() != 0o600 || len(files) != 1 {
				t.Errorf("the mode is %v, and the folder holds %v", info.Mode(), files)
			}
		})
	}
}

func TestFileThatIsNotUnderstoodIsLeftUntouched(t *testing.T) {
	const foreign, aside = "damaged or is not edgeclaw's", "move it aside"
	good, headers := bboltFile(t, "meta", "1"), 2*os.Getpagesize()
	for name, test := range map[string]struct {
		data          []byte
		message, hint string
	}{
		"newer format":      {bboltFile(t, "meta", "2"), "it has format 2, and this edgeclaw reads up to 1", "upgrade"},
		"format in words":   {bboltFile(t, "meta", "one"), foreign, aside},
		"another program's": {bboltFile(t, "other", "1"), foreign, aside},
		"text":              {[]byte("device = \"shed\"\n"), foreign, aside},
		"zeros":             {make([]byte, len(good)), foreign, aside},
		"cut short":         {good[:headers], "it ends after", aside},
		"pages wiped":       {slices.Concat(good[:headers], make([]byte, len(good)-headers)), foreign, aside},
		"pages erased":      {slices.Concat(good[:headers], bytes.Repeat([]byte{0xff}, len(good)-headers)), foreign, aside},
	} {
		t.Run(name, func(t *testing.T) {
			path := newPath(t)
			check(t, os.WriteFile(path, test.data, 0o600))
			check(t, os.Chmod(path, 0o644))
			wantRefusal(t, path, tools.Unavailable, test.message, test.hint)
			after, err := os.ReadFile(path)
			check(t, err)
			if info, _ := os.Stat(path); !bytes.Equal(after, test.data) || info.Mode() != 0o644 {
				t.Error("the file was changed")
			}
		})
	}
}

func TestUnusablePlaceIsExplained(t *testing.T) {
	wantRefusal(t, filepath.Join(t.TempDir(), "missing", "edgeclaw.db"), tools.Unavailable, "no such file", "EDGECLAW_HOME")
	wantRefusal(t, t.TempDir(), tools.Unavailable, "", "move it aside")
}

func TestSecondOpenIsBusyUntilTheFirstCloses(t *testing.T) {
	path := newPath(t)
	first := open(t, path)
	wantRefusal(t, path, tools.Busy, "another edgeclaw has it open", "stop it")
	check(t, first.Close())
	open(t, path)
}

func TestRacingCreatorsShareOneFile(t *testing.T) {
	path := newPath(t)
	var group sync.WaitGroup
	opened := make(chan bool, 4)
	for range cap(opened) {
		group.Go(func() {
			db, err := store.Open(path)
			if err == nil {
				opened <- true
				defer db.Close()
				err = db.Update(func(tx *bolt.Tx) error {
					_, err := store.Append(tx, "log", 1, 10)
					return err
				})
			}
			if err != nil && tools.AsError(err).Code != tools.Busy {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if kept := values(t, open(t, path), 10); len(kept) != len(opened) {
		t.Errorf("%d wrote, and %d writes are left", len(opened), len(kept))
	}
}

func values(t *testing.T, db *store.Store, limit int) (list []int) {
	check(t, db.View(func(tx *bolt.Tx) error {
		return store.Each(tx, "log", func(_ []byte, value int) bool {
			list = append(list, value)
			return len(list) < limit
		})
	}))
	return list
}

func TestLogKeepsItsNewestEntries(t *testing.T) {
	db, next := open(t, newPath(t)), 0
	for _, step := range []struct {
		add        int
		keep       uint64
		limit      int
		wantNewest string
	}{
		{0, 3, 9, "[]"},
		{2, 3, 9, "[2 1]"},
		{2, 3, 9, "[4 3 2]"},
		{996, 900, 2, "[1000 999]"},
		{1, 2, 9, "[1001 1000]"}, // a lower limit empties whole pages at once
	} {
		check(t, db.Update(func(tx *bolt.Tx) error {
			for range step.add {
				next++
				_, err := store.Append(tx, "log", next, step.keep)
				check(t, err)
			}
			return nil
		}))
		if got := fmt.Sprint(values(t, db, step.limit)); got != step.wantNewest {
			t.Errorf("after %d entries got %s, want %s", next, got, step.wantNewest)
		}
	}
}

func TestRecords(t *testing.T) {
	key := []byte("k")
	check(t, open(t, newPath(t)).Update(func(tx *bolt.Tx) error {
		want := func(text string, present bool) {
			t.Helper()
			if got, found, err := store.Get[string](tx, "b", key); got != text || found != present || err != nil {
				t.Errorf("got %q, %v, %v", got, found, err)
			}
		}
		want("", false)
		check(t, store.Delete(tx, "b", key))
		check(t, store.Put(tx, "b", key, "a > b"))
		want("a > b", true)
		if stored := tx.Bucket([]byte("b")).Get(key); string(stored) != `"a > b"` {
			t.Errorf("it is stored as %s", stored)
		}
		_, _, getErr := store.Get[int](tx, "b", key)
		for _, err := range []error{getErr, store.Each(tx, "b", func([]byte, int) bool { return true })} {
			if err == nil || !strings.Contains(err.Error(), `record "k" in b is damaged`) {
				t.Errorf("got %v", err)
			}
		}
		check(t, store.Delete(tx, "b", key))
		want("", false)
		return nil
	}))
}
