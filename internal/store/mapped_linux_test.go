package store_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	bolt "go.etcd.io/bbolt"
)

func TestPagesOfAScanAreLetGo(t *testing.T) {
	path := large(t)
	resident := func() (kiB int) {
		_, mapping, _ := strings.Cut(string(read(t, "/proc/self/smaps")), path+"\n")
		_, size, _ := strings.Cut(mapping, "Rss:")
		_, err := fmt.Sscan(size, &kiB)
		check(t, err)
		return kiB
	}
	synctest.Test(t, func(t *testing.T) {
		db := open(t, path)
		for range 2 {
			check(t, db.View(func(tx *bolt.Tx) error { tx.Bucket([]byte("log")).Stats(); return nil }))
			scanned := resident()
			if time.Sleep(time.Minute); scanned < 2<<10 || resident() > scanned/8 {
				t.Errorf("of %d KiB, %d stayed", scanned, resident())
			}
		}
	})
}
