package knowledge

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/tools"
)

func entities() shelf[*entity] {
	return shelf[*entity]{bucket: "knowledge.entities", prefix: "e", holds: "entities", remover: "knowledge_remove", limit: 2000}
}

func relations() shelf[*relation] {
	return shelf[*relation]{bucket: "knowledge.relations", prefix: "r", holds: "relations", remover: "knowledge_remove", limit: 5000}
}

// facts is what entities and relations have in common.
type facts struct {
	header
	// Properties stay as text, which takes far less memory than a map.
	Properties json.RawMessage `json:"properties"`
	Updated    time.Time       `json:"updated,omitzero"`
}

// amend is for a record that is added again. It returns errUnchanged if that says nothing new.
func (f *facts) amend(who tools.Principal, changes properties, otherNews bool) error {
	merged, err := merge(f.Properties, changes)
	if err != nil {
		return err
	}
	if !otherNews && bytes.Equal(merged, f.Properties) {
		return errUnchanged
	}
	err = f.mayChange(who)
	f.Properties, f.Maker, f.Updated = merged, f.Maker.And(who), time.Now().UTC().Truncate(time.Second)
	return err
}

type entity struct {
	facts
	Name string `json:"name"`
	Type string `json:"type"`
}

type relation struct {
	facts
	Source     end     `json:"source"`
	Relation   string  `json:"relation"`
	Target     end     `json:"target"`
	Confidence float64 `json:"confidence"`
}

// end is one side of a relation.
type end struct {
	// Ref is what the caller wrote, and ID the entity that it then meant, if any.
	Ref string `json:"ref"`
	ID  string `json:"id,omitempty"`
}

// graph is the entities, ready to be looked up.
type graph struct {
	entities []*entity
	byID     map[string]*entity
	byName   map[string][]*entity
}

func loadGraph(tx *bolt.Tx) (*graph, []*relation, error) {
	list, err := entities().all(tx)
	g := &graph{list, map[string]*entity{}, map[string][]*entity{}}
	for _, e := range list {
		name := fold(e.Name)
		g.byID[fold(e.ID)], g.byName[name] = e, append(g.byName[name], e)
	}
	links, linksErr := relations().all(tx)
	return g, links, errors.Join(err, linksErr)
}

// named returns the entity with this id, or else those with this name.
func (g *graph) named(ref string) []*entity {
	if e := g.byID[fold(ref)]; e != nil {
		return []*entity{e}
	}
	return g.byName[fold(ref)]
}

// at returns the entity at an end. One that was added after the relation counts,
// and the first of its name keeps the place.
func (g *graph) at(e end) *entity {
	if e.ID != "" {
		return g.byID[fold(e.ID)]
	}
	if found := g.named(e.Ref); len(found) > 0 {
		return found[len(found)-1]
	}
	return nil
}

func (g *graph) same(a, b end) bool {
	e := g.at(a)
	return e == g.at(b) && (e != nil || strings.EqualFold(a.Ref, b.Ref))
}

func (g *graph) resolve(argument, ref string) (end, error) {
	if ref = plaintext.OneLine(ref); ref == "" {
		return end{}, empty(argument)
	}
	switch found := g.named(ref); len(found) {
	case 0:
		return end{Ref: ref}, nil
	case 1:
		return end{Ref: ref, ID: found[0].ID}, nil
	default:
		var choices []string
		for _, e := range found[:min(len(found), 10)] {
			choices = append(choices, e.ID+" ("+e.Type+")")
		}
		return end{}, tools.Errorf(tools.InvalidArgs, "%s: %d entities are named %s", argument, len(found), names.Quote(ref)).
			WithHint("give the id: %s", strings.Join(choices, ", "))
	}
}

type entityArgs struct {
	Name       string     `json:"name" max:"200"`
	Type       string     `json:"entity_type" alias:"type" max:"64"`
	Properties properties `json:"properties,omitempty"`
	ID         string     `json:"id,omitempty" max:"64"`
}

func addEntity(tx *bolt.Tx, who tools.Principal, args entityArgs) (entityView, error) {
	id, e := clean(args.ID), &entity{Name: plaintext.OneLine(args.Name), Type: plaintext.OneLine(args.Type)}
	held, err := entities().all(tx)
	switch {
	case err != nil:
		return entityView{}, err
	case e.Name == "":
		return entityView{}, empty("name")
	case e.Type == "":
		return entityView{}, empty("entity_type")
	}
	if old, found := find(held, id); found {
		return old.view(true), errUnchanged
	}
	for _, old := range slices.Backward(held) {
		if id == "" && strings.EqualFold(old.Name, e.Name) && strings.EqualFold(old.Type, e.Type) {
			if err = old.amend(who, args.Properties, false); err == nil {
				err = entities().put(tx, old)
			}
			return old.view(true), err
		}
	}
	if e.Properties, err = merge(nil, args.Properties); err == nil {
		err = entities().add(tx, who, held, id, e)
	}
	return e.view(false), err
}

type relationArgs struct {
	Source     string     `json:"source" max:"200"`
	Relation   string     `json:"relation" max:"64" jsonschema:"such as wired_to"`
	Target     string     `json:"target" max:"200"`
	Properties properties `json:"properties,omitempty"`
	Confidence *float64   `json:"confidence,omitempty" min:"0" max:"1"`
	ID         string     `json:"id,omitempty" max:"64"`
}

func addRelation(tx *bolt.Tx, who tools.Principal, args relationArgs) (relationView, error) {
	id, r := clean(args.ID), &relation{Relation: plaintext.OneLine(args.Relation), Confidence: *cmp.Or(args.Confidence, new(1.0))}
	g, held, err := loadGraph(tx)
	if err != nil {
		return relationView{}, err
	}
	if old, found := find(held, id); found {
		return g.view(old, true), errUnchanged
	}
	if r.Relation == "" {
		return relationView{}, empty("relation")
	}
	if r.Source, err = g.resolve("source", args.Source); err != nil {
		return relationView{}, err
	}
	if r.Target, err = g.resolve("target", args.Target); err != nil {
		return relationView{}, err
	}
	for _, old := range slices.Backward(held) {
		if id == "" && strings.EqualFold(old.Relation, r.Relation) && g.same(old.Source, r.Source) && g.same(old.Target, r.Target) {
			confidence := *cmp.Or(args.Confidence, &old.Confidence)
			if err = old.amend(who, args.Properties, confidence != old.Confidence); err == nil {
				old.Confidence = confidence
				err = relations().put(tx, old)
			}
			return g.view(old, true), err
		}
	}
	if r.Properties, err = merge(nil, args.Properties); err == nil {
		err = relations().add(tx, who, held, id, r)
	}
	return g.view(r, false), err
}

type removeArgs struct {
	ID   string `json:"id" alias:"name" max:"200" jsonschema:"an id, or an entity's name"`
	Kind string `json:"kind,omitempty" enum:"entity,relation" jsonschema:"only if both have the id"`
}

type removed struct {
	Removed []string `json:"removed"`
}

func remove(tx *bolt.Tx, who tools.Principal, args removeArgs) (removed, error) {
	g, links, err := loadGraph(tx)
	if err != nil {
		return removed{}, err
	}
	id := plaintext.OneLine(args.ID)
	link, isRelation := find(links, id)
	isRelation, isEntity := isRelation && args.Kind != "entity", len(g.named(id)) > 0 && args.Kind != "relation"
	switch {
	case isRelation && isEntity:
		return removed{}, tools.Errorf(tools.InvalidArgs, "%s is both an entity and a relation", names.Quote(id)).WithHint("give kind=entity or kind=relation")
	case isRelation:
		return removed{[]string{link.ID}}, relations().remove(tx, who, link)
	case !isEntity:
		return removed{}, tools.Errorf(tools.NotFound, "there is no %s %s", cmp.Or(args.Kind, "entity or relation"), names.Quote(id)).
			WithHint("knowledge_query shows the ids")
	}
	place, err := g.resolve("id", id)
	if err != nil {
		return removed{}, err
	}
	e := g.at(place)
	ids, err := []string{e.ID}, entities().remove(tx, who, e)
	for _, link := range links {
		if err == nil && (g.at(link.Source) == e || g.at(link.Target) == e) {
			ids, err = append(ids, link.ID), relations().remove(tx, who, link)
		}
	}
	return removed{ids}, err
}
