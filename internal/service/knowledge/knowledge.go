// Package knowledge keeps two graphs that every caller shares: entities with the
// relations between them, and a log of goals and decisions.
//
// Both are small enough to read whole, so there is no index to keep true and
// nothing stays in memory between calls.
package knowledge

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	bolt "go.etcd.io/bbolt"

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
		}, func(ctx context.Context, args entityArgs) (any, error) {
			return within(db.Update, func(tx *bolt.Tx) (any, error) { return addEntity(tx, tools.Caller(ctx), args) })
		}),
		tools.New(tools.Spec[relationArgs]{
			Name: "knowledge_add_relation", Description: "Link two things in the knowledge graph, by name or id.",
			Risk: write, Aliases: []tools.Alias{{Name: "rune@knowledge-add-relation"}},
		}, func(ctx context.Context, args relationArgs) (any, error) {
			return within(db.Update, func(tx *bolt.Tx) (any, error) { return addRelation(tx, tools.Caller(ctx), args) })
		}),
		tools.New(tools.Spec[queryArgs]{
			Name: "knowledge_query", Description: "Search the knowledge graph for things and their relations.",
			Risk: read, Aliases: []tools.Alias{{Name: "rune@knowledge-query"}},
		}, func(_ context.Context, args queryArgs) (any, error) {
			return within(db.View, func(tx *bolt.Tx) (any, error) { return query(tx, args) })
		}),
		tools.New(tools.Spec[removeArgs]{
			Name: "knowledge_remove", Description: "Remove a relation, or an entity with its relations.",
			Risk: write, HideFromModel: true,
		}, func(ctx context.Context, args removeArgs) (any, error) {
			return within(db.Update, func(tx *bolt.Tx) (any, error) { return remove(tx, tools.Caller(ctx), args) })
		}),
		tools.New(tools.Spec[logArgs]{
			Name: "decision_log", Description: "Record a goal, decision, action or outcome in the decision log.", Risk: write,
		}, func(ctx context.Context, args logArgs) (any, error) {
			return within(db.Update, func(tx *bolt.Tx) (any, error) { return logNode(tx, tools.Caller(ctx), args) })
		}),
		tools.New(tools.Spec[askArgs]{
			Name: "decision_query", Description: "Read goals and decisions from the decision log.", Risk: read,
		}, func(_ context.Context, args askArgs) (any, error) {
			return within(db.View, func(tx *bolt.Tx) (any, error) { return ask(tx, args) })
		}),
		tools.New(tools.Spec[nodeArgs]{
			Name: "decision_remove", Description: "Remove an entry from the decision log.", Risk: write, HideFromModel: true,
		}, func(ctx context.Context, args nodeArgs) (any, error) {
			return within(db.Update, func(tx *bolt.Tx) (any, error) { return removeNode(tx, tools.Caller(ctx), args) })
		}),
	}
}

// within does a tool's work in a transaction of this kind. It is not generic, or it would
// be compiled once for each tool.
func within(transact func(func(*bolt.Tx) error) error, work func(*bolt.Tx) (any, error)) (result any, err error) {
	err = transact(func(tx *bolt.Tx) (err error) {
		result, err = work(tx)
		return err
	})
	if errors.Is(err, errUnchanged) {
		return result, nil
	}
	return result, err
}

func clean(text string) string { return strings.TrimSpace(string(plaintext.Clean([]byte(text)))) }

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
