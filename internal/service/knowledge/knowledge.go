// Package knowledge keeps two graphs that every caller shares: entities with the
// relations between them, and a log of goals and decisions.
//
// Both are small enough to read whole, so there is no index to keep true and
// nothing stays in memory between calls.
package knowledge

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/tools"
)

// pageBytes ends a page early, so that the gate never has to clip one.
const pageBytes = 48 << 10

// errUnchanged ends a change that turns out to need no commit.
var errUnchanged = errors.New("nothing to change")

// Tools returns the knowledge_* and decision_* tools.
func Tools(db *store.Store) []*tools.Tool {
	read, write := []tools.Class{tools.Read}, []tools.Class{tools.Write}
	return []*tools.Tool{
		tools.New(tools.Spec[entityArgs]{
			Name: "knowledge_add_entity", Description: "Add a thing to the knowledge graph, or add properties to one.",
			Risk: write, Aliases: []tools.Alias{{Name: "rune@knowledge-add-entity"}},
		}, within(db.Update, addEntity)),
		tools.New(tools.Spec[relationArgs]{
			Name: "knowledge_add_relation", Description: "Link two things in the knowledge graph, by name or id.",
			Risk: write, Aliases: []tools.Alias{{Name: "rune@knowledge-add-relation"}},
		}, within(db.Update, addRelation)),
		tools.New(tools.Spec[queryArgs]{
			Name: "knowledge_query", Description: "Search the knowledge graph for things and their relations.",
			Risk: read, Aliases: []tools.Alias{{Name: "rune@knowledge-query"}},
		}, within(db.View, query)),
		tools.New(tools.Spec[removeArgs]{
			Name: "knowledge_remove", Description: "Remove a relation, or an entity with its relations.",
			Risk: write, HideFromModel: true,
		}, within(db.Update, remove)),
		tools.New(tools.Spec[logArgs]{
			Name: "decision_log", Description: "Record a goal, decision, action or outcome in the decision log.", Risk: write,
		}, within(db.Update, logNode)),
		tools.New(tools.Spec[askArgs]{
			Name: "decision_query", Description: "Read goals and decisions from the decision log.", Risk: read,
		}, within(db.View, ask)),
		tools.New(tools.Spec[nodeArgs]{
			Name: "decision_remove", Description: "Remove an entry from the decision log.", Risk: write, HideFromModel: true,
		}, within(db.Update, removeNode)),
	}
}

// within makes a tool's function of one that works in a transaction of this kind.
func within[A, R any](transact func(func(*bolt.Tx) error) error, work func(*bolt.Tx, tools.Principal, A) (R, error)) func(context.Context, A) (R, error) {
	return func(ctx context.Context, args A) (result R, err error) {
		who := tools.Caller(ctx)
		err = transact(func(tx *bolt.Tx) (err error) {
			result, err = work(tx, who, args)
			return err
		})
		if errors.Is(err, errUnchanged) {
			return result, nil
		}
		return result, err
	}
}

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
	if who.Origin.Local() || who.Origin == h.Maker.Origin && (h.Maker.Key == "" || who.Key == h.Maker.Key) {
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
	slices.SortFunc(list, func(a, b T) int { return cmp.Compare(b.head().Number, a.head().Number) })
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

func clean(text string) string { return strings.TrimSpace(string(plaintext.Clean([]byte(text)))) }

// oneLine is for names, titles and what is sought.
func oneLine(text string) string { return strings.Join(strings.Fields(clean(text)), " ") }

// fold goes by way of upper case, which also joins the two small sigmas.
func fold(text string) string { return strings.ToLower(strings.ToUpper(text)) }

// mentions reports whether any of the texts holds part, which is folded.
func mentions(part string, texts ...string) bool {
	return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(fold(text), part) })
}

func empty(argument string) error {
	return tools.Errorf(tools.InvalidArgs, "argument %q is empty", argument).WithHint("give it some text")
}

func jsonSize(value any) int {
	text, _ := json.Marshal(value) // all of it was JSON before
	return len(text)
}
