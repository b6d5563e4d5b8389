package knowledge

import (
	"cmp"
	"slices"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/sorting"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/tools"
)

// header is what every stored record has.
type header struct {
	ID      string          `json:"id"`
	Number  uint64          `json:"number"`
	Maker   tools.Principal `json:"maker"`
	Created clock.Reading   `json:"created"`
}

func (h *header) head() *header { return h }

func (h *header) createdAt() time.Time { return h.Created.Mended().UTC().Truncate(time.Second) }

// from labels text that did not come from the host.
func (h *header) from() tools.Origin {
	if h.Maker.Origin.Local() {
		return ""
	}
	return h.Maker.Origin
}

func (h *header) mayChange(who tools.Principal) error {
	if who.SpeaksFor(h.Maker) {
		return nil
	}
	return tools.Errorf(tools.Denied, "%s was stored by another caller, over %s", h.ID, h.Maker.Origin).
		WithHint("its maker or the host's user can change it")
}

func (h *header) mayRemove(who tools.Principal) error {
	if who.Model {
		return tools.Errorf(tools.Denied, "a model cannot remove %s", h.ID).WithHint("a person can, with `edgeclaw call`")
	}
	return h.mayChange(who)
}

// shelf is a bucket of records, keyed by their ids in lower case.
type shelf[T interface{ head() *header }] struct {
	bucket, prefix string
	// holds and remover are for the message when it is full.
	holds, remover string
	// limit is for all callers. Remote ones have half of it, so that the host has room.
	limit int
}

// all returns the records, newest first.
func (s shelf[T]) all(tx *bolt.Tx) (list []T, err error) {
	err = store.Each(tx, s.bucket, func(_ []byte, record T) bool {
		list = append(list, record)
		return true
	})
	sorting.Sort(list, func(a, b T) int { return cmp.Compare(b.head().Number, a.head().Number) })
	return list, err
}

// add stores a new record beside those held, under id or else one that it makes.
func (s shelf[T]) add(tx *bolt.Tx, who tools.Principal, held []T, id string, record T) (err error) {
	if err := names.CheckID(id); err != nil && id != "" {
		return tools.Errorf(tools.InvalidArgs, "id: %v", err).WithHint("leave it out, and the record gets one")
	}
	if err := s.checkRoom(who, held); err != nil {
		return err
	}
	h := record.head()
	for taken := true; taken; _, taken = find(held, h.ID) { // a caller may have chosen the next id
		if h.Number, err = store.NextID(tx, s.bucket); err != nil {
			return err
		}
		h.ID = cmp.Or(id, names.Serial(s.prefix, h.Number))
	}
	h.Maker, h.Created = who, clock.Read()
	return s.put(tx, record)
}

func (s shelf[T]) checkRoom(who tools.Principal, held []T) error {
	remote := 0
	for _, record := range held {
		if record.head().from() != "" {
			remote++
		}
	}
	var err *tools.Error
	switch {
	case len(held) >= s.limit:
		err = tools.Errorf(tools.TooLarge, "there are %d %s, which is the limit", len(held), s.holds)
	case remote >= s.limit/2 && !who.Origin.Local():
		err = tools.Errorf(tools.TooLarge, "remote callers have stored %d %s, which is their limit", remote, s.holds)
	default:
		return nil
	}
	return err.WithHint("a person can make room with `edgeclaw call %s id=ID`", s.remover)
}

func (s shelf[T]) put(tx *bolt.Tx, record T) error {
	return store.Put(tx, s.bucket, []byte(fold(record.head().ID)), record)
}

func (s shelf[T]) remove(tx *bolt.Tx, who tools.Principal, record T) error {
	if err := record.head().mayRemove(who); err != nil {
		return err
	}
	return store.Delete(tx, s.bucket, []byte(fold(record.head().ID)))
}

func find[T interface{ head() *header }](list []T, id string) (record T, found bool) {
	at := slices.IndexFunc(list, func(r T) bool { return strings.EqualFold(r.head().ID, id) })
	if at < 0 {
		return record, false
	}
	return list[at], true
}
