package store

import (
	"bytes"

	bolt "go.etcd.io/bbolt"
)

// Shelf is a bucket of raw values, for a public package that cannot know bbolt.
type Shelf struct {
	Store  *Store
	Bucket string
}

// Get returns nil for a key that is not there.
func (s Shelf) Get(key string) (value []byte, err error) {
	err = s.Store.View(func(tx *bolt.Tx) error {
		if bucket := tx.Bucket([]byte(s.Bucket)); bucket != nil {
			value = bytes.Clone(bucket.Get([]byte(key)))
		}
		return nil
	})
	return value, err
}

// Sizes maps the keys with this prefix to their values' sizes.
func (s Shelf) Sizes(prefix string) (map[string]int, error) {
	sizes := map[string]int{}
	err := s.Store.View(func(tx *bolt.Tx) error {
		if bucket := tx.Bucket([]byte(s.Bucket)); bucket != nil {
			cursor := bucket.Cursor()
			for key, value := cursor.Seek([]byte(prefix)); key != nil && bytes.HasPrefix(key, []byte(prefix)); key, value = cursor.Next() {
				sizes[string(key)] = len(value)
			}
		}
		return nil
	})
	return sizes, err
}

// Commit makes the changes in one transaction. A nil value deletes its key.
func (s Shelf) Commit(changes map[string][]byte) error {
	return s.Store.Update(func(tx *bolt.Tx) error {
		bucket, err := tx.CreateBucketIfNotExists([]byte(s.Bucket))
		for key, value := range changes {
			switch {
			case err != nil:
			case value == nil:
				err = bucket.Delete([]byte(key))
			case !bytes.Equal(bucket.Get([]byte(key)), value): // which spares the SD card
				err = bucket.Put([]byte(key), value)
			}
		}
		return err
	})
}
