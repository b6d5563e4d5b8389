package memory

import (
	"encoding/binary"
	"errors"
	"slices"
	"strconv"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/edgeclaw/edgeclaw/internal/store"
)

const (
	spacesKey = "spaces"
	// keptSpaces is two, so that going back to the last model costs nothing.
	keptSpaces = 2
	// sameModel is the least cosine of two landmarks from one model, which batching and
	// rounding keep from being equal.
	sameModel = 0.98
)

// A space is one model's vectors, which cannot be compared with another's.
type space struct {
	Slot   int    `json:"slot"`
	Model  string `json:"model"`
	Prefix string `json:"prefix,omitempty"`
	// Landmark is the model's vector for a fixed text. llama-server answers to any
	// name, so a name alone does not tell that the model has changed.
	Landmark vector `json:"landmark"`
	// Unrelated is the cosine of texts that have nothing in common, which is near 0 for
	// some models and 0.7 for others.
	Unrelated float32 `json:"unrelated"`
	// Through is the last id that was embedded. Ids only rise, so the rest are waiting.
	Through uint32 `json:"through"`
}

// vectorBucket maps ids to vectors.
func vectorBucket(slot int) string { return "memory.vectors." + strconv.Itoa(slot) }

// readSpaces puts the one in use first.
func readSpaces(tx *bolt.Tx) ([]space, error) {
	spaces, _, err := store.Get[[]space](tx, metaBucket, []byte(spacesKey))
	return spaces, err
}

func (s space) namedBy(e Embedding) bool { return s.Model == e.Model && s.Prefix == e.DocumentPrefix }

func (s space) madeBy(e Embedding, landmark vector) bool {
	return s.namedBy(e) && landmark.probe().cosine(s.Landmark) >= sameModel
}

// similarity is 0 for unrelated texts and 1 for the same, whatever the model.
func (s space) similarity(cosine float32) float32 {
	return min(max((cosine-s.Unrelated)/(1-s.Unrelated), 0), 1)
}

// adopt makes a space the one in use. A new one takes the slot of the oldest.
func adopt(tx *bolt.Tx, next space, isNew bool) error {
	spaces, err := readSpaces(tx)
	if err != nil {
		return err
	}
	if isNew {
		if next.Slot = 0; len(spaces) > 0 {
			next.Slot = (spaces[0].Slot + 1) % keptSpaces
		}
		if err := tx.DeleteBucket([]byte(vectorBucket(next.Slot))); err != nil && !errors.Is(err, bolterrors.ErrBucketNotFound) {
			return err
		}
	}
	others := slices.DeleteFunc(spaces, func(other space) bool { return other.Slot == next.Slot })
	return store.Put(tx, metaBucket, []byte(spacesKey), append([]space{next}, others...))
}

// waiting returns the oldest memories that the space has not come to.
func (s space) waiting(tx *bolt.Tx, most int) (records []record, _ error) {
	ids := tx.Bucket([]byte(idBucket))
	if ids == nil {
		return nil, nil
	}
	cursor := ids.Cursor()
	for key, _ := cursor.Seek(idKey(s.Through + 1)); len(key) == 4 && len(records) < most; key, _ = cursor.Next() {
		r, found, err := byID(tx, binary.BigEndian.Uint32(key))
		if err != nil {
			return nil, err
		}
		if found {
			records = append(records, r)
		}
	}
	return records, nil
}

// add stores a batch from waiting. A nil vector is that of a text which the model refused.
func (s space) add(tx *bolt.Tx, batch []record, vectors []vector) error {
	bucket, err := tx.CreateBucketIfNotExists([]byte(vectorBucket(s.Slot)))
	if err != nil {
		return err
	}
	bucket.FillPercent = 1 // they come in order, so full pages stay as they are
	ids := tx.Bucket([]byte(idBucket))
	for i, r := range batch {
		s.Through = r.ID
		if forgotten := ids.Get(idKey(r.ID)) == nil; forgotten || vectors[i] == nil {
			continue
		}
		if err := bucket.Put(idKey(r.ID), vectors[i]); err != nil {
			return err
		}
	}
	return adopt(tx, s, false)
}

// each visits the vectors where they lie in the file.
func (s space) each(tx *bolt.Tx, visit func(id uint32, v vector)) {
	bucket := tx.Bucket([]byte(vectorBucket(s.Slot)))
	if bucket == nil || s.Through == 0 {
		return
	}
	cursor := bucket.Cursor()
	for key, v := cursor.First(); len(key) == 4; key, v = cursor.Next() {
		visit(binary.BigEndian.Uint32(key), v)
	}
}
