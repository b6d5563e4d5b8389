package memory

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/sorting"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// meaningShare is the vectors' part of a score. Scores are added rather than ranks,
	// because a rank does not tell the best of nothing from a good match.
	meaningShare = 0.7
	// minWords is the least part of a query that finds a memory by words alone.
	minWords = 0.2
	// minWordsIfFar is the same for one that the model takes to be about something else.
	minWordsIfFar = 0.4
	// minOfBest drops the tail behind a good match.
	minOfBest = 0.5
	// rest is how long recalls leave a failed endpoint alone.
	rest = 30 * time.Second
)

// meaning is a query as a model sees it.
type meaning struct {
	space space
	query probe
	least float32
	// fresh has vectors, made for this search alone, of memories that wait for theirs.
	fresh  map[uint32]vector
	behind bool // some memories wait for their vectors
}

type candidate struct {
	id                 uint32
	score              float32
	byWords, byMeaning bool
}

func (s *Service) search(ctx context.Context, query string, limit int) (result recalled, err error) {
	var notes []string
	m, why := s.understand(ctx, query)
	if result.Mode = "hybrid"; m == nil {
		result.Mode, notes = "lexical", []string{"searched by words only: " + why}
	}
	if ctx.Err() != nil {
		return result, ctx.Err()
	}
	err = s.store.View(func(tx *bolt.Tx) error {
		sum, err := readTotals(tx)
		if err != nil {
			return err
		}
		terms := queryTerms(query)
		ranked, compared := rank(tx, sum, terms, m)
		if result.Memories, err = load(tx, tools.Caller(ctx), ranked, limit); err != nil {
			return err
		}
		if m != nil && compared < sum.Memories {
			notes = append(notes, fmt.Sprintf("%d of %d memories have no vector, and were searched by words only", sum.Memories-compared, sum.Memories))
			if m.behind && !s.running.Load() {
				notes = append(notes, "`edgeclaw call memory_reindex` makes them")
			}
		}
		if missing := unmatched(identifiers(terms), result.Memories); missing != "" {
			notes = append(notes, "none of these mentions "+missing)
		}
		return nil
	})
	result.Found, result.Count, result.Note = len(result.Memories) > 0, len(result.Memories), strings.Join(notes, "; ")
	return result, err
}

// understand returns the query's meaning, or why there is none.
func (s *Service) understand(ctx context.Context, query string) (_ *meaning, why string) {
	e := s.endpoint.Load()
	if e.Embedder == nil {
		return nil, "the config has no [memory.embedding]"
	}
	down := e.outage.Load()
	if down == nil || time.Since(down.since) >= rest {
		limited, cancel := context.WithTimeout(ctx, e.Patience)
		defer cancel()
		m, err := s.embedQuery(limited, e, query)
		if err == nil {
			if e.outage.Swap(nil) != nil || e.changed.Load() {
				s.nudge()
			}
			return m, ""
		}
		if limited.Err() != nil {
			err = fmt.Errorf("no answer in %v", e.Patience)
		}
		if down = (&outage{err, time.Now()}); ctx.Err() == nil {
			e.outage.Store(down)
		}
	}
	return nil, "the embedding model failed: " + clip(down.cause.Error(), 200)
}

func (s *Service) embedQuery(ctx context.Context, e *endpoint, query string) (*meaning, error) {
	landmark, vectors, err := e.embed(ctx, e.QueryPrefix+query)
	if err != nil {
		return nil, err
	}
	var spaces []space
	if err := s.store.View(func(tx *bolt.Tx) (err error) { spaces, err = readSpaces(tx); return err }); err != nil {
		return nil, err
	}
	if len(spaces) > 0 && !spaces[0].madeBy(e.Embedding, landmark) {
		e.changed.Store(true)
	}
	m := &meaning{query: vectors[0].probe(), least: float32(e.MinSimilarity), fresh: map[uint32]vector{}}
	if m.space, _, err = e.identify(ctx, spaces, landmark); err != nil {
		return nil, err
	}
	var waiting []record
	if err := s.store.View(func(tx *bolt.Tx) (err error) { waiting, err = m.space.waiting(tx, batchSize+1); return err }); err != nil {
		return nil, err
	}
	// What was stored a moment ago, or with no daemon, is found by meaning too.
	if m.behind = len(waiting) > 0; m.behind && len(waiting) <= batchSize {
		if again, made, err := e.embed(ctx, e.documents(waiting)...); err == nil && m.space.madeBy(e.Embedding, again) {
			for i, r := range waiting {
				m.fresh[r.ID] = made[i]
			}
		}
	}
	return m, nil
}

// rank puts the best first, and of equals the newest.
func rank(tx *bolt.Tx, sum totals, query []term, m *meaning) (ranked []candidate, compared int) {
	words, named := scoreWords(tx, sum, query), scoreWords(tx, sum, rareIdentifiers(tx, query))
	consider := func(c candidate, matches bool) {
		if len(named) > 0 { // a model can hardly tell A1 from A2
			c.score = (c.score + named[c.id]) / 2
		}
		if matches || named[c.id] > 0 {
			ranked = append(ranked, c)
		}
	}
	if m != nil {
		compare := func(id uint32, v vector) {
			near, shared := m.space.similarity(m.query.cosine(v)), words[id]
			delete(words, id)
			compared++
			consider(candidate{id, meaningShare*near + (1-meaningShare)*shared, shared > 0, near >= m.least}, near >= m.least || shared >= minWordsIfFar)
		}
		for id, v := range m.fresh {
			compare(id, v)
		}
		m.space.each(tx, func(id uint32, v vector) {
			if id <= m.space.Through { // later ones were made after fresh was
				compare(id, v)
			}
		})
	}
	for id, shared := range words {
		consider(candidate{id: id, score: shared, byWords: true}, shared >= minWords)
	}
	sorting.Sort(ranked, func(a, b candidate) int { return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(b.id, a.id)) })
	return ranked, compared
}

// rareIdentifiers are those that name a few memories, rather than a topic as I2C does.
func rareIdentifiers(tx *bolt.Tx, query []term) (rare []term) {
	for _, text := range identifiers(query) {
		if count := memoriesWith(tx, text); count > 0 && count <= defaultLimit {
			rare = append(rare, term{text: text})
		}
	}
	return rare
}

// load reads only the records that it returns, and those that who may not see.
func load(tx *bolt.Tx, who tools.Principal, ranked []candidate, limit int) ([]shown, error) {
	memories, least := []shown{}, float32(0)
	for _, c := range ranked {
		if len(memories) == limit || c.score < least {
			break
		}
		r, found, err := byID(tx, c.id)
		if err != nil {
			return nil, err
		}
		if !found || !r.visibleTo(who) {
			continue
		}
		memory := r.show()
		memory.Score, memory.By = math.Round(min(float64(c.score), 1)*100)/100, c.by()
		memories, least = append(memories, memory), max(least, c.score*minOfBest)
	}
	return memories, nil
}

func (c candidate) by() string {
	switch {
	case c.byWords && c.byMeaning:
		return "both"
	case c.byMeaning:
		return "meaning"
	}
	return "words"
}

// unmatched names the identifiers that no result has. To a model GPIO17 and GPIO18 mean
// much the same, and a reader must not take one for the other.
func unmatched(wanted []string, memories []shown) string {
	if len(wanted) == 0 || len(memories) == 0 {
		return ""
	}
	for _, memory := range memories {
		counts, _ := countTerms(record{Key: memory.Key, Value: memory.Value})
		wanted = slices.DeleteFunc(wanted, func(text string) bool { return counts[text] > 0 })
	}
	return strings.Join(wanted, " or ")
}
