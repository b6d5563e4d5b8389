package store

import (
	"bytes"
	"encoding/json"

	bolt "go.etcd.io/bbolt"
)

// blobSuffix names the bucket of a shelf's values that are not JSON. bbolt rewrites
// a record's neighbours with it, and a firmware image would not fit the reserve.
const blobSuffix = ".blobs"

// Shelf is a bucket of raw values, for a public package that cannot know bbolt.
type Shelf struct {
	Store  *Store
	Bucket string
}

func (s Shelf) buckets(tx *bolt.Tx) (list []*bolt.Bucket) {
	for _, name := range []string{s.Bucket, s.Bucket + blobSuffix} {
		if bucket := tx.Bucket([]byte(name)); bucket != nil {
			list = append(list, bucket)
		}
	}
	return list
}

// Epoch is the store's.
func (s Shelf) Epoch() uint64 { return s.Store.Epoch() }

// Get returns nil for a key that is not there.
func (s Shelf) Get(key string) (value []byte, err error) {
	err = s.Store.View(func(tx *bolt.Tx) error {
		for _, bucket := range s.buckets(tx) {
			if value == nil {
				value = bytes.Clone(bucket.Get([]byte(key)))
			}
		}
		return nil
	})
	return value, err
}

// Sizes maps the keys with this prefix to their values' sizes.
func (s Shelf) Sizes(prefix string) (map[string]int, error) {
	sizes := map[string]int{}
	err := s.Store.View(func(tx *bolt.Tx) error {
		for _, bucket := range s.buckets(tx) {
			cursor := bucket.Cursor()
			for key, value := cursor.Seek([]byte(prefix)); key != nil && bytes.HasPrefix(key, []byte(prefix)); key, value = cursor.Next() {
				sizes[string(key)] = len(value)
			}
		}
		return nil
	})
	return sizes, err
}

// Commit makes the changes in one transaction. A nil value deletes its key. Unless
// they bring a blob, they count as the end of work that has begun.
func (s Shelf) Commit(changes map[string][]byte) error {
	homes, commit := map[string]string{}, s.Store.Finish
	for key, value := range changes {
		if json.Valid(value) {
			homes[key] = s.Bucket
		} else if value != nil {
			homes[key], commit = s.Bucket+blobSuffix, s.Store.Update
		}
	}
	return commit(func(tx *bolt.Tx) error {
		for key, value := range changes {
			for _, name := range []string{s.Bucket, s.Bucket + blobSuffix} {
				if err := putOrDelete(tx, name, []byte(key), value, name == homes[key]); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func putOrDelete(tx *bolt.Tx, name string, key, value []byte, belongs bool) error {
	if !belongs {
		return Delete(tx, name, key)
	}
	bucket, err := tx.CreateBucketIfNotExists([]byte(name))
	if err != nil || len(value) > 0 && bytes.Equal(bucket.Get(key), value) { // which spares the SD card
		return err
	}
	return bucket.Put(key, value)
}
