package history

import (
	"maps"
	"strings"
	"sync"
)

// Memory is a [Store] that survives nothing. The zero value is empty.
type Memory struct {
	mu     sync.Mutex
	values map[string][]byte
}

// Get is [Store]'s.
func (m *Memory) Get(key string) ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.values[key], nil
}

// Sizes is [Store]'s.
func (m *Memory) Sizes(prefix string) (map[string]int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	sizes := map[string]int{}
	for key, value := range m.values {
		if value != nil && strings.HasPrefix(key, prefix) {
			sizes[key] = len(value)
		}
	}
	return sizes, nil
}

// Commit is [Store]'s.
func (m *Memory) Commit(changes map[string][]byte) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.values == nil {
		m.values = map[string][]byte{}
	}
	maps.Copy(m.values, changes)
	return nil
}
