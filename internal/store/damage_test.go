package store_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/damage"
	"github.com/edgeclaw/edgeclaw/tools"
)

func recovering(t testing.TB, path string) *store.Store {
	t.Helper()
	db, err := store.OpenWith(path, store.Options{Recover: true})
	testenv.Must(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

func read(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	testenv.Must(t, err)
	return data
}

// churn makes and deletes records of all sizes, and buckets within buckets.
func churn(random *rand.Rand) func(*bolt.Tx) error {
	seed := random.Uint64()
	return func(tx *bolt.Tx) (err error) {
		random := rand.New(rand.NewPCG(seed, 0))
		for range 40 {
			name, key := fmt.Sprint("bucket", random.IntN(3)), fmt.Appendf(nil, "%040d", random.IntN(400))
			switch random.IntN(10) {
			case 0:
				parent, _ := tx.CreateBucketIfNotExists([]byte("nested"))
				child, _ := parent.CreateBucketIfNotExists([]byte(name))
				err = errors.Join(err, child.Put(key, nil))
			case 1, 2, 3, 4:
				err = errors.Join(err, store.Delete(tx, name, key))
			default:
				err = errors.Join(err, store.Put(tx, name, key, map[string]string{"text": strings.Repeat("x", 1<<random.IntN(14))}))
			}
		}
		return err
	}
}

// churned returns a closed database, without the reserve at its end.
func churned(t testing.TB, commits int) []byte {
	path, random := filepath.Join(t.TempDir(), "edgeclaw.db"), rand.New(rand.NewPCG(1, 2))
	db := recovering(t, path)
	db.NoSync = true
	for range commits {
		testenv.Must(t, db.Update(churn(random)))
	}
	var size int64
	testenv.Must(t, db.View(func(tx *bolt.Tx) error { size = tx.Size(); return nil }))
	testenv.Must(t, db.Close())
	return read(t, path)[:size]
}

func boltCheck(t testing.TB, db *store.Store) {
	t.Helper()
	testenv.Must(t, db.View(func(tx *bolt.Tx) (err error) {
		for fault := range tx.Check() {
			err = errors.Join(err, fault)
		}
		return err
	}))
}

func TestCheckPassesWhateverBboltWrites(t *testing.T) { checkWhatBboltWrites(t, 60) }

func TestSweepCheckPassesWhateverBboltWrites(t *testing.T) {
	if !testenv.Thorough() {
		t.Skip("it is for the thorough run")
	}
	checkWhatBboltWrites(t, 1000)
}

func checkWhatBboltWrites(t *testing.T, rounds int) {
	db, random := open(t, newPath(t)), rand.New(rand.NewPCG(3, 4))
	db.NoSync = true
	for i := range rounds {
		check(t, db.Update(churn(random)))
		_ = db.Update(func(tx *bolt.Tx) error { return errors.Join(churn(random)(tx), errors.New("undone")) })
		if i%100 == 50 {
			check(t, db.Update(func(tx *bolt.Tx) error { return tx.DeleteBucket([]byte("bucket0")) }))
		}
		if i%3 == 0 {
			_, err := db.Check()
			check(t, err)
		}
	}
}

// survive opens a file, which must be refused or else be sound by bbolt's own check.
func survive(t testing.TB, path string, data []byte) (refused bool) {
	testenv.Must(t, os.WriteFile(path, data, 0o600))
	db, err := store.Open(path)
	if err != nil {
		if !errors.Is(err, store.ErrDamaged) && !strings.Contains(err.Error(), "it has format") || !bytes.Equal(read(t, path), data) {
			t.Fatalf("got %v, or the file was changed", err)
		}
		return true
	}
	defer db.Close()
	db.NoSync = true
	for range 2 { // which also writes both headers anew
		testenv.Must(t, db.Update(churn(rand.New(rand.NewPCG(5, 6)))))
	}
	boltCheck(t, db)
	return false
}

func TestSweepWhatPassesTheCheckIsSoundToBbolt(t *testing.T) {
	good, path, refused, cases := churned(t, 12), newPath(t), 0, 40
	if testenv.Thorough() {
		cases = 5000
	}
	for seed := range cases {
		if bad, _ := damage.Apply(good, uint64(seed)); survive(t, path, bad) {
			refused++
		}
	}
	if t.Logf("%d of %d were refused", refused, cases); refused < cases/3 {
		t.Error("that is too few")
	}
}

func FuzzOpen(f *testing.F) {
	good := churned(f, 3)
	f.Add(uint32(4*4096+8), []byte{1, 0, 1})
	f.Add(uint32(0), []byte("text"))
	f.Fuzz(func(t *testing.T, at uint32, patch []byte) {
		bad := bytes.Clone(good)
		copy(bad[at%uint32(len(bad)):], patch)
		survive(t, newPath(t), bad)
	})
}

func TestEvenTheBriefCheckFindsAPageThatPointsToItself(t *testing.T) {
	good, size, found := churned(t, 80), os.Getpagesize(), 0
	path := newPath(t)
	for id := 2; id < len(good)/size; id++ {
		if page := good[id*size:]; binary.NativeEndian.Uint64(page) != uint64(id) || binary.NativeEndian.Uint16(page[8:]) != 1 {
			continue
		}
		bad := bytes.Clone(good)
		binary.NativeEndian.PutUint64(bad[id*size+16+16+8:], uint64(id)) // its second child
		check(t, os.WriteFile(path, bad, 0o600))
		_, whole := store.CheckFile(path)
		db, brief := store.OpenWith(path, store.Options{Brief: true})
		if brief == nil {
			db.Close()
		} else {
			found++
		}
		if (whole == nil) != (brief == nil) { // a free page's loop harms nobody
			t.Errorf("page %d: the whole check says %v, and the brief one %v", id, whole, brief)
		}
	}
	if found == 0 || len(good) < 1<<20 {
		t.Errorf("%d loops were found in %d bytes", found, len(good))
	}
}

// withHistory has 1 and 2 in a snapshot each, and 3 in the database alone.
func withHistory(t *testing.T) (path string) {
	path = newPath(t)
	db := open(t, path)
	for value := 1; value <= 3; value++ {
		if check(t, db.Update(add(value))); value < 3 {
			check(t, db.TakeSnapshot(t.Context()))
		}
	}
	check(t, db.Close())
	return path
}

func flipBit(t *testing.T, path string) {
	data := read(t, path)
	data[len(data)/2] ^= 1
	check(t, os.WriteFile(path, data, 0o600))
}

func TestRecoveryTakesTheNewestGoodSnapshot(t *testing.T) {
	const garbage = "not a database"
	for name, test := range map[string]struct {
		harm     func(path string) error
		spoilt   []string
		want     string
		setAside int
	}{
		"damaged":                {func(path string) error { return os.WriteFile(path, []byte(garbage), 0o600) }, nil, "[2 1]", 1},
		"missing":                {os.Remove, nil, "[2 1]", 0},
		"empty":                  {func(path string) error { return os.Truncate(path, 0) }, nil, "[2 1]", 0},
		"and so is one snapshot": {os.Remove, []string{"2"}, "[1]", 1},
		"and so are both":        {func(path string) error { return os.WriteFile(path, []byte(garbage), 0o600) }, []string{"1", "2"}, "[]", 3},
	} {
		t.Run(name, func(t *testing.T) {
			path := withHistory(t)
			check(t, test.harm(path))
			for _, number := range test.spoilt {
				flipBit(t, path+".snapshot-"+number)
			}
			db := recovering(t, path)
			loss := db.Loss()
			if got := fmt.Sprint(values(t, db, 9)); got != test.want || db.Epoch() == 0 || loss == nil || len(db.SetAside()) != test.setAside {
				t.Fatalf("got %s in epoch %d, with the loss %v and %v set aside", got, db.Epoch(), loss, db.SetAside())
			}
			if loss.SetAside != "" && string(read(t, loss.SetAside)) != garbage || strings.Contains(loss.String(), "only its config") != (test.want == "[]") {
				t.Errorf("the loss is %v", loss)
			}
			check(t, db.Close())
			if again := recovering(t, path); again.Epoch() != db.Epoch() {
				t.Error("it recovered twice")
			}
		})
	}
}

func TestWhatIsNotDamageIsNotSetAside(t *testing.T) {
	path := withHistory(t)
	holder := open(t, path)
	_, locked := store.OpenWith(path, store.Options{Recover: true})
	check(t, holder.Update(func(tx *bolt.Tx) error { return store.Put(tx, "meta", []byte("format"), 2) }))
	check(t, holder.Close())
	_, newer := store.OpenWith(path, store.Options{Recover: true})
	if tools.AsError(locked).Code != tools.Busy || !strings.Contains(fmt.Sprint(newer), "format 2") || len(holder.SetAside()) > 0 {
		t.Errorf("got %v and %v, with %v set aside", locked, newer, holder.SetAside())
	}
}

func TestTornCommitIsNoDamage(t *testing.T) {
	path := withHistory(t)
	data, size := read(t, path), os.Getpagesize()
	newest := 0
	if binary.NativeEndian.Uint64(data[size+64:]) > binary.NativeEndian.Uint64(data[64:]) {
		newest = size
	}
	clear(data[newest+40:][:40])
	check(t, os.WriteFile(path, data, 0o600))
	if db := recovering(t, path); fmt.Sprint(values(t, db, 9)) != "[2 1]" || db.Epoch() != 0 || db.Loss() != nil {
		t.Errorf("got %v in epoch %d", values(t, db, 9), db.Epoch())
	}
}

// In the bubble the clock is not set, so only the ledger can tell what has been used.
func TestIdsAndEpochsAreNeverUsedTwice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := withHistory(t)
		backup := filepath.Join(t.TempDir(), "backup")
		check(t, os.WriteFile(backup, read(t, path+".snapshot-1"), 0o600))
		var epoch uint64
		last := map[string]uint64{"log": 3, "new": 0}
		for i, stepBack := range []func() error{
			func() error { return os.Remove(path) },
			func() error { return os.Remove(path) },
			func() error { return os.WriteFile(path, read(t, backup), 0o600) }, // by hand
			func() error { _, err := store.Restore(t.Context(), path, backup); return err },
			func() error {
				return errors.Join(os.Remove(path), os.Remove(path+".snapshot-2"), os.Remove(path+".snapshot-3"))
			},
		} {
			check(t, stepBack())
			db := recovering(t, path)
			if db.Epoch() <= epoch {
				t.Errorf("step %d: epoch %d follows %d", i, db.Epoch(), epoch)
			}
			epoch = db.Epoch()
			check(t, db.Update(func(tx *bolt.Tx) error {
				for bucket, before := range last {
					if last[bucket], _ = store.NextID(tx, bucket); last[bucket] <= before {
						t.Errorf("step %d: in %s, id %d follows %d", i, bucket, last[bucket], before)
					}
				}
				return nil
			}))
			check(t, db.Close())
		}
	})
}

func TestLogKeepsItsCountAcrossAJumpInIds(t *testing.T) {
	path := withHistory(t)
	check(t, os.Remove(path))
	db := recovering(t, path)
	for value, want := range []string{"[0 2 1]", "[1 0 2]", "[2 1 0]", "[3 2 1]"} {
		check(t, db.Update(func(tx *bolt.Tx) error { _, err := store.Append(tx, "log", value, 3); return err }))
		if got := fmt.Sprint(values(t, db, 9)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestDamageUnderAnOpenStoreIsAnError(t *testing.T) {
	for name, from := range map[string]int64{"all": 0, "all but the headers": 2 * int64(os.Getpagesize())} {
		for _, how := range []string{"zeroed", "cut off"} {
			for _, first := range []string{"View", "Update"} {
				t.Run(name+" "+how+" "+first, func(t *testing.T) {
					path := withHistory(t)
					db := open(t, path)
					size := db.Size()
					if check(t, os.Truncate(path, from)); how == "zeroed" {
						check(t, os.Truncate(path, size))
					}
					calls := map[string]func(func(*bolt.Tx) error) error{"View": db.View, "Update": db.Update}
					for _, call := range []string{first, "View", "Update"} {
						if err := calls[call](func(tx *bolt.Tx) error { _, _, err := store.Get[int](tx, "log", []byte("k")); return err }); !errors.Is(err, store.ErrDamaged) || db.Damage() == nil {
							t.Errorf("%s gave %v", call, err)
						}
					}
					check(t, db.Close())
					if got := fmt.Sprint(values(t, recovering(t, path), 9)); got != "[2 1]" {
						t.Errorf("got %s", got)
					}
				})
			}
		}
	}
}

func TestOneUnreadableRecordIsSetAsideAlone(t *testing.T) {
	path := withHistory(t)
	db := open(t, path)
	check(t, db.Update(func(tx *bolt.Tx) error { _, err := store.Append(tx, "log", "four", 9); return err }))
	err := db.View(func(tx *bolt.Tx) error { return store.Each(tx, "log", func([]byte, int) bool { return true }) })
	if !errors.Is(err, store.ErrDamaged) || db.Damage() != nil {
		t.Errorf("got %v, and the damage %v", err, db.Damage())
	}
	check(t, db.Close())
	db = recovering(t, path)
	check(t, db.View(func(tx *bolt.Tx) error {
		if _, kept := tx.Bucket([]byte(store.UnreadableBucket)).Cursor().First(); !bytes.Contains(kept, []byte("ImZvdXIi")) {
			t.Errorf("it was kept as %s", kept)
		}
		return nil
	}))
	if got := fmt.Sprint(values(t, db, 9)); got != "[3 2 1]" {
		t.Errorf("got %s", got)
	}
}

func BenchmarkOpen(b *testing.B) {
	path := filepath.Join(b.TempDir(), "edgeclaw.db")
	db := recovering(b, path)
	testenv.Must(b, db.Update(func(tx *bolt.Tx) (err error) {
		for range 20000 {
			_, failure := store.Append(tx, "log", map[string]string{"text": strings.Repeat("x", 500)}, 1<<20)
			err = errors.Join(err, failure)
		}
		return err
	}))
	size := db.Size()
	testenv.Must(b, db.Close())
	for name, brief := range map[string]bool{"brief": true, "whole": false} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				db, err := store.OpenWith(path, store.Options{Brief: brief})
				testenv.Must(b, err)
				db.Close()
			}
			b.ReportMetric(float64(size>>20), "MiB")
		})
	}
}
