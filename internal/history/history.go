// Package history records every flash. A record is made, with the image and the
// backup, before the first write, so it is also the journal that outlives a crash.
//
// The key "board/<name>" holds a board's records as JSON, and "image/<hash>" an
// image, deflated. "stopped/<name>" and "driven/<name>/<pin>" are marks.
package history

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	boardPrefix, imagePrefix = "board/", "image/"
	maxRecords               = 100
)

// Store is peripherals.Journal.
type Store interface {
	Get(key string) ([]byte, error)
	Sizes(prefix string) (map[string]int, error)
	Commit(changes map[string][]byte) error
}

// Outcome is how far a flash came.
type Outcome string

// The first two are not outcomes yet, and tell recovery what to do.
const (
	Writing    Outcome = "writing"
	Undoing    Outcome = "undoing"
	Flashed    Outcome = "flashed"
	Found      Outcome = "found"       // a program that edgeclaw did not put there
	RolledBack Outcome = "rolled_back" // the board holds what it held before
	Unhealthy  Outcome = "unhealthy"   // the board holds it, and it failed its health check
	Failed     Outcome = "failed"      // the board holds no whole program
	Superseded Outcome = "superseded"  // someone else flashed or replaced the board meanwhile
	Unknown    Outcome = "unknown"     // its end was lost with the state
)

// Entry is what users see of a record.
type Entry struct {
	Version int              `json:"version"`
	Time    time.Time        `json:"time"`
	Outcome Outcome          `json:"outcome"`
	By      *tools.Principal `json:"by,omitempty"`
	Source  string           `json:"source,omitempty"`
	Image   string           `json:"image"`
	Bytes   int              `json:"bytes"`
	// Restores is the version that a rollback brought back.
	Restores int `json:"restores,omitempty"`
	// Replaces is the version that the board held before, if that is known.
	Replaces int `json:"replaces,omitempty"`
	// Undoes is the version whose backup this one wrote back.
	Undoes int `json:"undoes,omitempty"`
	// Unchanged is a flash of bytes that the board held already.
	Unchanged bool   `json:"unchanged,omitempty"`
	Reason    string `json:"reason,omitempty"`
	Recovered bool   `json:"recovered,omitempty"`
}

// Record is one flash, with all that it takes to finish or undo it.
type Record struct {
	Entry
	// Chip is the id in the catalogue of the chip that it was for.
	Chip string `json:"chip"`
	// Written and Before name images, or are empty once those are dropped. Before
	// is whole erase units, as they were read.
	Written string `json:"written,omitempty"`
	Before  string `json:"before,omitempty"`
	// ELF names the file that was flashed, if it was one, for its symbols.
	ELF string `json:"elf,omitempty"`
	// BackedUp is whether Before has every unit that Written touches.
	BackedUp bool `json:"backed_up,omitempty"`
	// BackupDoubt says why Before may not be all of the old program.
	BackupDoubt string `json:"backup_doubt,omitempty"`
	// Anonymous is a program that did not print its board's identify pattern.
	Anonymous bool `json:"anonymous,omitempty"`
	// Whole is whether a found program was read to the end of the flash.
	Whole bool `json:"whole,omitempty"`

	Expect     string        `json:"expect,omitempty"`
	Patience   time.Duration `json:"patience,omitempty"`
	MayUndo    bool          `json:"may_undo,omitempty"`
	Recoveries int           `json:"recoveries,omitempty"`

	// Epoch is the store's when the record was added.
	Epoch uint64 `json:"epoch,omitempty"`
	// stale is a record of an earlier epoch: flashes after it may have been forgotten.
	stale bool
}

// Pending reports whether the flash has yet to be finished or undone.
func (r Record) Pending() bool { return r.Outcome == Writing || r.Outcome == Undoing }

// Records are one board's, oldest first.
type Records []Record

// Current is the version that the board holds, as far as edgeclaw knows.
func (list Records) Current() (Record, bool) {
	for _, record := range slices.Backward(list) {
		if record.Outcome != RolledBack {
			return record, slices.Contains([]Outcome{Flashed, Found, Unhealthy}, record.Outcome) && !record.stale
		}
	}
	return Record{}, false
}

// Version finds a record by its number.
func (list Records) Version(number int) (Record, bool) {
	i := slices.IndexFunc(list, func(r Record) bool { return r.Version == number })
	if i < 0 {
		return Record{}, false
	}
	return list[i], true
}

// Last is the newest record, or the zero one.
func (list Records) Last() Record {
	if len(list) == 0 {
		return Record{}
	}
	return list[len(list)-1]
}

// History is safe for concurrent use.
type History struct {
	store Store
	quota int

	mu sync.Mutex
	// unsaved holds outcomes that the disk refused, so that they are not redone.
	unsaved map[string]Records
}

// New returns the history in store, whose images take at most quota bytes.
func New(store Store, quota int) *History {
	return &History{store: store, quota: quota, unsaved: map[string]Records{}}
}

func boardKey(name string) string { return boardPrefix + strings.ToLower(name) }

// Records returns a board's records.
func (h *History) Records(board string) (Records, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.load(boardKey(board))
}

func (h *History) load(key string) (list Records, err error) {
	if list := h.unsaved[key]; list != nil {
		return slices.Clone(list), nil
	}
	text, err := h.store.Get(key)
	if err == nil && text != nil {
		err = json.Unmarshal(text, &list)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the flash history: %w", err)
	}
	for i := range list {
		record := &list[i]
		if record.stale = record.Epoch != h.epoch(); record.stale && record.Pending() {
			record.Outcome, record.Reason = Unknown, "the state was put back to a copy that was made during this flash"
		}
	}
	return list, nil
}

// epoch changes when the store has been put back to an older copy, if it can be.
func (h *History) epoch() uint64 {
	if store, ok := h.store.(interface{ Epoch() uint64 }); ok {
		return store.Epoch()
	}
	return 0
}

// Stale reports whether the board may have been flashed since, with no record left.
func (r Record) Stale() bool { return r.stale }

// Add stores new records and the images that they name: all of it, or nothing.
func (h *History) Add(board string, records Records, images ...boards.Image) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	list, err := h.load(boardKey(board))
	if err != nil {
		return err
	}
	for _, record := range records {
		record.Epoch = h.epoch()
		list = append(list, record)
	}
	return h.commit(boardKey(board), list[max(0, len(list)-maxRecords):], images)
}

// Update replaces a board's newest record. If the disk fails, this process still
// remembers it.
func (h *History) Update(board string, record Record) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	key := boardKey(board)
	list, err := h.load(key)
	if err != nil {
		return err
	}
	record.Epoch = h.epoch()
	list[len(list)-1] = record
	h.unsaved[key] = slices.Clone(list)
	return h.commit(key, list, nil)
}

// Unfinished lists the boards that have a pending flash, by name in lower case.
func (h *History) Unfinished() (names []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	all, _ := h.loadAll() // each board's own recovery reports that
	for key, list := range all {
		if list.Last().Pending() {
			names = append(names, strings.TrimPrefix(key, boardPrefix))
		}
	}
	return names
}
