package peripherals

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
