package store

import (
	"bytes"
	"encoding/binary"
	"encoding/json"

	bolt "go.etcd.io/bbolt"
)

// Put stores value as JSON, and makes the bucket if it is new.
func Put(tx *bolt.Tx, bucket string, key []byte, value any) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false) // a stored command comes back as it was written
	if err := encoder.Encode(value); err != nil {
		return err
	}
	records, err := tx.CreateBucketIfNotExists([]byte(bucket))
	if err != nil {
		return err
	}
	return records.Put(key, bytes.TrimSpace(text.Bytes()))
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
	if err := json.Unmarshal(text, &value); err != nil {
		const mostKept = 1 << 20 // a damaged length can be any
		return value, &unreadableRecord{bucket, bytes.Clone(key[:min(len(key), bolt.MaxKeySize)]), bytes.Clone(text[:min(len(text), mostKept)]), err}
	}
	return value, nil
}
