package knowledge

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/internal/sorting"
	"github.com/edgeclaw/edgeclaw/tools"
)

type factsView struct {
	Properties json.RawMessage `json:"properties"`
	From       tools.Origin    `json:"from,omitempty"`
	Created    time.Time       `json:"created_at"`
	Updated    time.Time       `json:"updated_at"`
	Existed    bool            `json:"existed,omitempty"`
}

func (f *facts) shown(existed bool) factsView {
	created := f.createdAt()
	return factsView{f.Properties, f.from(), created, cmp.Or(f.Updated, created), existed}
}

type entityBrief struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	Type string `json:"entity_type"`
}

type entityView struct {
	*entityBrief
	factsView
}

func (e *entity) brief() *entityBrief {
	if e == nil {
		return nil
	}
	return &entityBrief{e.ID, e.Name, e.Type}
}

func (e *entity) view(existed bool) entityView { return entityView{e.brief(), e.shown(existed)} }

type relationView struct {
	ID           string       `json:"id"`
	Source       string       `json:"source"`
	Relation     string       `json:"relation"`
	Target       string       `json:"target"`
	SourceEntity *entityBrief `json:"source_entity,omitempty"`
	TargetEntity *entityBrief `json:"target_entity,omitempty"`
	Confidence   float64      `json:"confidence"`
	factsView
}

func (g *graph) view(r *relation, existed bool) relationView {
	return relationView{r.ID, r.Source.Ref, r.Relation, r.Target.Ref, g.at(r.Source).brief(), g.at(r.Target).brief(), r.Confidence, r.shown(existed)}
}

type queryArgs struct {
	Query    string `json:"query,omitempty" max:"200" jsonschema:"part of a name or property"`
	Source   string `json:"source,omitempty" max:"200"`
	Relation string `json:"relation,omitempty" max:"64"`
	Target   string `json:"target,omitempty" max:"200"`
	Limit    int    `json:"limit,omitempty" default:"100" min:"1" max:"100"`
	Offset   int    `json:"offset,omitempty" min:"0" max:"1000000"`
}

type matches struct {
	Count     int            `json:"count"`
	Total     int            `json:"total"`
	Entities  []entityView   `json:"entities"`
	Relations []relationView `json:"relations"`
	// NextOffset is set when either list has more.
	NextOffset int `json:"next_offset,omitempty"`
}

func query(tx *bolt.Tx, args queryArgs) (matches, error) {
	g, links, err := loadGraph(tx)
	if err != nil {
		return matches{}, err
	}
	part, source, kind, target := fold(plaintext.OneLine(args.Query)), plaintext.OneLine(args.Source), plaintext.OneLine(args.Relation), plaintext.OneLine(args.Target)
	var things []*entity
	matched := map[*entity]bool{}
	for _, e := range g.entities {
		matched[e] = mentions(part, e.ID, e.Name, e.Type) || describes(part, e.Properties)
		if matched[e] && (part != "" || source+kind+target == "") {
			things = append(things, e)
		}
	}
	// What was asked for by name must not be pages behind what only mentions it.
	sorting.SortStable(things, func(a, b *entity) int { return b.closeness(part) - a.closeness(part) })
	links = slices.DeleteFunc(links, func(r *relation) bool {
		exact := g.is(r.Source, source) && g.is(r.Target, target) && (kind == "" || strings.EqualFold(kind, r.Relation))
		return !exact || !matched[g.at(r.Source)] && !matched[g.at(r.Target)] &&
			!mentions(part, r.ID, r.Source.Ref, r.Relation, r.Target.Ref) && !describes(part, r.Properties)
	})

	page, size := matches{Total: len(things) + len(links), Entities: []entityView{}, Relations: []relationView{}}, 0
	for i := args.Offset; i < max(len(things), len(links)); i++ {
		if i == args.Offset+args.Limit || size >= pageBytes {
			page.NextOffset = i
			break
		}
		if i < len(things) {
			shown := things[i].view(false)
			page.Entities, size = append(page.Entities, shown), size+jsonSize(shown)
		}
		if i < len(links) {
			shown := g.view(links[i], false)
			page.Relations, size = append(page.Relations, shown), size+jsonSize(shown)
		}
	}
	page.Count = len(page.Entities) + len(page.Relations)
	return page, nil
}

func (e *entity) closeness(part string) int {
	switch {
	case strings.EqualFold(e.Name, part), strings.EqualFold(e.ID, part):
		return 2
	case mentions(part, e.Name):
		return 1
	}
	return 0
}

// is reports whether ref is the id or name of an end. "" stands for any.
func (g *graph) is(place end, ref string) bool {
	if ref == "" || strings.EqualFold(place.Ref, ref) {
		return true
	}
	e := g.at(place)
	return e != nil && (strings.EqualFold(e.ID, ref) || strings.EqualFold(e.Name, ref))
}
