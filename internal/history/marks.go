package history

import (
	"maps"
	"slices"
	"strings"
)

// A mark is a state that a board must not be left in if this process dies.

func stoppedKey(board string) string { return "stopped/" + strings.ToLower(board) }

func drivenPrefix(board string) string { return "driven/" + strings.ToLower(board) + "/" }

// Stopped reports whether a board may be waiting for someone to start it again.
func (h *History) Stopped(board string) bool { return h.marked(stoppedKey(board)) }

// SetStopped sets or clears that mark.
func (h *History) SetStopped(board string, stopped bool) error {
	return h.mark(stoppedKey(board), stopped)
}

// Driven lists a board's pins that are waiting to be made safe.
func (h *History) Driven(board string) (pins []string) {
	keys, _ := h.store.Sizes(drivenPrefix(board))
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		pins = append(pins, strings.TrimPrefix(key, drivenPrefix(board)))
	}
	return pins
}

// SetDriven sets or clears that mark.
func (h *History) SetDriven(board, pin string, driven bool) error {
	return h.mark(drivenPrefix(board)+pin, driven)
}

func (h *History) marked(key string) bool {
	value, _ := h.store.Get(key)
	return value != nil
}

// mark writes to the disk only if that changes something.
func (h *History) mark(key string, set bool) error {
	if h.marked(key) == set {
		return nil
	}
	var value []byte
	if set {
		value = []byte("1")
	}
	return h.store.Commit(map[string][]byte{key: value})
}
