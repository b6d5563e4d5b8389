package history

import (
	"path/filepath"
	"testing"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

func TestNothingIsTrustedFromBeforeARestore(t *testing.T) {
	path := filepath.Join(t.TempDir(), "edgeclaw.db")
	open := func() (*store.Store, *History) {
		db, err := store.Open(path)
		testenv.Must(t, err)
		t.Cleanup(func() { db.Close() })
		return db, New(store.Shelf{Store: db, Bucket: "flash"}, 1<<20)
	}
	image := AsImage([]byte("program"))
	record := func(version int, outcome Outcome) Records {
		return Records{{Entry: Entry{Version: version, Outcome: outcome}, Written: image.Hash(), Before: image.Hash(), BackedUp: true}}
	}
	db, h := open()
	testenv.Must(t, h.Add("idle", record(1, Flashed), image))
	testenv.Must(t, h.Add("busy", record(1, Writing), image))
	_, err := db.Backup(t.Context(), path+".copy", false)
	testenv.Must(t, err)
	testenv.Must(t, db.Close())
	_, err = store.Restore(t.Context(), path, path+".copy")
	testenv.Must(t, err)

	_, h = open()
	if busy, _ := h.Records("busy"); len(h.Unfinished()) > 0 || busy.Last().Outcome != Unknown {
		t.Errorf("a flash that may have ended long ago is %q", busy.Last().Outcome)
	}
	idle, _ := h.Records("idle")
	if _, known := idle.Current(); known {
		t.Error("the board is taken to hold version 1 still")
	}
	testenv.Must(t, h.Add("idle", record(2, Flashed), image))
	idle, _ = h.Records("idle")
	if current, known := idle.Current(); !known || current.Version != 2 {
		t.Errorf("after a new flash the current version is %d, %v", current.Version, known)
	}
	if got, exact, err := h.Rebuild(idle, idle[0], boards.Span{Size: 64}); exact || err != nil || got.Hash() != image.Hash() {
		t.Errorf("version 1 is rebuilt as %v, exact %v: %v", got, exact, err)
	}
}
