package memory

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	recordBucket = "memory"       // folded key → record
	idBucket     = "memory.ids"   // id → folded key
	wordBucket   = "memory.words" // see words.go
	metaBucket   = "memory.meta"
	totalsKey    = "totals"
	lastIDKey    = "last_id"

	// termCost is about what a term takes in the index, which can dwarf the text.
	termCost = 48
)

type record struct {
	// ID is new whenever the text is, so nothing made from an old text can pass for it.
	ID       uint32          `json:"id"`
	Key      string          `json:"key"`
	Value    json.RawMessage `json:"value"`
	Category string          `json:"category"`
	Maker    tools.Principal `json:"maker"`
	Stored   time.Time       `json:"stored"`
}

// totals cover all records.
type totals struct {
	Memories int `json:"memories"`
	Bytes    int `json:"bytes"`
	Terms    int `json:"terms"`
}

func foldKey(key string) []byte { return []byte(strings.ToLower(key)) }

func idKey(id uint32) []byte { return binary.BigEndian.AppendUint32(nil, id) }

// text is what a search looks at.
func (r record) text() string { return r.Key + ": " + r.valueText() }

// valueText has no JSON punctuation or escapes, which would join or hide words.
func (r record) valueText() string {
	var value any
	_ = jsontext.Decode(r.Value, &value) // the record was parsed as JSON
	return strings.Join(leaves(nil, value), " ")
}

func leaves(found []string, value any) []string {
	switch value := value.(type) {
	case string:
		return append(found, value)
	case []any:
		for _, item := range value {
			found = leaves(found, item)
		}
		return found
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			found = leaves(append(found, name), value[name])
		}
		return found
	}
	return append(found, string(jsontext.Of(value)))
}

func byKey(tx *bolt.Tx, key string) (record, bool, error) {
	return store.Get[record](tx, recordBucket, foldKey(key))
}

// byID finds nothing for an id whose record the store has set aside as damaged.
func byID(tx *bolt.Tx, id uint32) (record, bool, error) {
	ids := tx.Bucket([]byte(idBucket))
	if ids == nil {
		return record{}, false, nil
	}
	r, found, err := store.Get[record](tx, recordBucket, ids.Get(idKey(id)))
	return r, found && r.ID == id, err
}

func readTotals(tx *bolt.Tx) (totals, error) {
	sum, _, err := store.Get[totals](tx, metaBucket, []byte(totalsKey))
	return sum, err
}

// addToTotals takes away when sign is -1.
func addToTotals(tx *bolt.Tx, sign int, change totals) error {
	sum, err := readTotals(tx)
	if err != nil {
		return err
	}
	return store.Put(tx, metaBucket, []byte(totalsKey), totals{
		max(sum.Memories+sign*change.Memories, 0), max(sum.Bytes+sign*change.Bytes, 0), max(sum.Terms+sign*change.Terms, 0),
	})
}

// nextID does not use the bucket's sequence, which the store moves far past 32 bits when
// it goes back to an older copy.
func nextID(tx *bolt.Tx, ids *bolt.Bucket) (uint32, error) {
	last, found, err := store.Get[uint32](tx, metaBucket, []byte(lastIDKey))
	if err != nil {
		return 0, err
	}
	if !found {
		if key, _ := ids.Cursor().Last(); len(key) == 4 { // the count was set aside as damaged
			last = binary.BigEndian.Uint32(key)
		}
	}
	if last >= math.MaxUint32-1 {
		return 0, tools.Errorf(tools.TooLarge, "memories have been stored %d times, which is the limit", last)
	}
	return last + 1, store.Put(tx, metaBucket, []byte(lastIDKey), last+1)
}

// insert gives r its id. Its key must be free.
func insert(tx *bolt.Tx, r record) error {
	ids, err := tx.CreateBucketIfNotExists([]byte(idBucket))
	if err != nil {
		return err
	}
	if r.ID, err = nextID(tx, ids); err != nil {
		return err
	}
	ids.FillPercent = 1
	share, err := indexWords(tx, r)
	return errors.Join(err, ids.Put(idKey(r.ID), foldKey(r.Key)), store.Put(tx, recordBucket, foldKey(r.Key), r), addToTotals(tx, 1, share))
}

func remove(tx *bolt.Tx, r record) error {
	share, err := unindexWords(tx, r)
	for slot := range keptSpaces {
		err = errors.Join(err, store.Delete(tx, vectorBucket(slot), idKey(r.ID)))
	}
	return errors.Join(err, store.Delete(tx, idBucket, idKey(r.ID)), store.Delete(tx, recordBucket, foldKey(r.Key)), addToTotals(tx, -1, share))
}
