package peripherals

import (
	"maps"
	"strings"
	"sync"
)

// Journal is where a [Set] keeps its history, images and unfinished flashes. It
// must be safe for concurrent use.
type Journal interface {
	// Get returns nil for a key that is not there.
	Get(key string) ([]byte, error)
	// Sizes returns a new map of the keys with this prefix to their values' sizes.
	Sizes(prefix string) (map[string]int, error)
	// Commit makes all of the changes or none, and returns once they would survive
	// a power cut. A nil value deletes its key.
	Commit(changes map[string][]byte) error
}

// memoryJournal stands in when there is none, and survives nothing.
type memoryJournal struct {
	mu     sync.Mutex
	values map[string][]byte
}

func (j *memoryJournal) Get(key string) ([]byte, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.values[key], nil
}

func (j *memoryJournal) Sizes(prefix string) (map[string]int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	sizes := map[string]int{}
	for key, value := range j.values {
		if value != nil && strings.HasPrefix(key, prefix) {
			sizes[key] = len(value)
		}
	}
	return sizes, nil
}

func (j *memoryJournal) Commit(changes map[string][]byte) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	maps.Copy(j.values, changes)
	return nil
}
