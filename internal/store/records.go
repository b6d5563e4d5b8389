package store

import (
	"bytes"
	"encoding/binary"
	"encoding/json"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
)

// Put stores value as JSON, and makes the bucket if it is new.
func Put(tx *bolt.Tx, bucket string, key []byte, value any) error {
	text, err := jsontext.Encode(value)
	if err != nil {
		return err
	}
	records, err := tx.CreateBucketIfNotExists([]byte(bucket))
	if err != nil {
		return err
	}
	return records.Put(key, text)
}

// Get returns the value under key, and whether there is one.
func Get[T any](tx *bolt.Tx, bucket string, key []byte) (value T, found bool, err error) {
	records := tx.Bucket([]byte(bucket))
	if records == nil {
		return value, false, nil
	}
	text := records.Get(key)
	if text == nil {
		return value, false, nil
	}
	value, err = parse[T](bucket, key, text)
	return value, err == nil, err
}

// Delete removes the value under key, if there is one.
func Delete(tx *bolt.Tx, bucket string, key []byte) error {
	if records := tx.Bucket([]byte(bucket)); records != nil {
		return records.Delete(key)
	}
	return nil
}

// Each visits a bucket's values from the last key to the first, which in a log
// is newest first, until visit returns false. key is valid only during the visit.
func Each[T any](tx *bolt.Tx, bucket string, visit func(key []byte, value T) (more bool)) error {
	records := tx.Bucket([]byte(bucket))
	if records == nil {
		return nil
	}
	cursor := records.Cursor()
	for key, text := cursor.Last(); key != nil; key, text = cursor.Prev() {
		value, err := parse[T](bucket, key, text)
		if err != nil {
			return err
		}
		if !visit(key, value) {
			break
		}
	}
	return nil
}

// NextID returns a number that this bucket has never given, not even before the
// state was put back to an older copy. Ids rise, but may jump.
func NextID(tx *bolt.Tx, bucket string) (uint64, error) {
	records, err := tx.CreateBucketIfNotExists([]byte(bucket))
	if err == nil && records.Sequence() == 0 {
		first, _, _ := Get[uint64](tx, metaBucket, []byte(firstIDKey))
		err = records.SetSequence(first)
	}
	if err != nil {
		return 0, err
	}
	return records.NextSequence()
}

// Append adds value to a log that keeps its newest keep entries, and returns
// the new entry's key.
func Append(tx *bolt.Tx, bucket string, value any, keep uint64) ([]byte, error) {
	id, err := NextID(tx, bucket)
	if err != nil {
		return nil, err
	}
	cursor := tx.Bucket([]byte(bucket)).Cursor()
	for held := countUpTo(cursor, id, keep); held >= max(keep, 1); held-- {
		if key, _ := cursor.First(); key == nil {
			break
		}
		if err := cursor.Delete(); err != nil {
			return nil, err
		}
	}
	key := binary.BigEndian.AppendUint64(nil, id)
	return key, Put(tx, bucket, key, value)
}

// countUpTo counts a log's entries. It walks them only where their ids may have a gap.
func countUpTo(cursor *bolt.Cursor, id, keep uint64) (count uint64) {
	key, _ := cursor.First()
	if len(key) == 8 && id-binary.BigEndian.Uint64(key) <= keep {
		return id - binary.BigEndian.Uint64(key)
	}
	for ; key != nil; key, _ = cursor.Next() {
		count++
	}
	return count
}

func parse[T any](bucket string, key, text []byte) (value T, err error) {
	err = parseInto(&value, bucket, key, text)
	return value, err
}

// parseInto is all of parse that need not be compiled for each type.
func parseInto(value any, bucket string, key, text []byte) error {
	if err := json.Unmarshal(text, value); err != nil {
		const mostKept = 1 << 20 // a damaged length can be any
		return &unreadableRecord{bucket, bytes.Clone(key[:min(len(key), bolt.MaxKeySize)]), bytes.Clone(text[:min(len(text), mostKept)]), err}
	}
	return nil
}
