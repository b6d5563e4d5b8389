package memory

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/tools"
)

const defaultLimit, maxLimit = 5, 50

// shown is a memory as a caller sees it.
type shown struct {
	Key      string          `json:"key,omitempty"`
	Value    json.RawMessage `json:"value,omitempty"`
	Category string          `json:"category,omitempty"`
	From     string          `json:"from,omitempty"`
	Stored   time.Time       `json:"stored_at,omitzero"`
	Score    float64         `json:"score,omitempty"`
	By       string          `json:"by,omitempty"`
}

func (r record) show() shown {
	memory := shown{Key: r.Key, Value: r.Value, Category: r.Category, From: source(r.Maker)}
	if clock.IsSet(r.Stored) {
		memory.Stored = r.Stored
	}
	return memory
}

type recallArgs struct {
	Query string `json:"query,omitempty"`
	Key   string `json:"key,omitempty"`
	Limit int    `json:"limit,omitempty"`
}

// recalled has at its top the memory that a key names, and in Memories what a query finds.
type recalled struct {
	shown
	Found    bool     `json:"found"`
	Mode     string   `json:"mode"`
	Count    int      `json:"count"`
	Memories []shown  `json:"memories,omitzero"`
	Similar  []string `json:"similar_keys,omitempty"`
	Note     string   `json:"note,omitempty"`
}

func (a recallArgs) check() error {
	switch {
	case tidy(a.Key) == "" && tidy(a.Query) == "":
		return tools.Errorf(tools.InvalidArgs, `memory_recall needs "query" or "key"`).WithHint("memory_list shows the keys")
	case a.Limit < 0 || a.Limit > maxLimit:
		return tools.Errorf(tools.InvalidArgs, "limit cannot be %d", a.Limit).WithHint("use 1 to %d", maxLimit)
	}
	return cmp.Or(checkSize("key", a.Key, maxKey), checkSize("query", a.Query, maxQuery))
}

func (s *Service) recall(ctx context.Context, args recallArgs) (recalled, error) {
	key, query := tidy(args.Key), tidy(args.Query)
	if key != "" {
		if result, err := s.lookUp(tools.Caller(ctx), key); err != nil || result.Found || query == "" {
			return result, err
		}
	}
	return s.search(ctx, query, cmp.Or(args.Limit, defaultLimit))
}

func (s *Service) lookUp(who tools.Principal, key string) (result recalled, err error) {
	result = recalled{shown: shown{Key: key, Value: json.RawMessage("null")}, Mode: "key"}
	err = s.store.View(func(tx *bolt.Tx) error {
		r, found, err := byKey(tx, key)
		if err != nil {
			return err
		}
		if found && r.visibleTo(who) {
			result.shown, result.Found, result.Count = r.show(), true, 1
			return nil
		}
		// A model often guesses at a key.
		sum, err := readTotals(tx)
		if err != nil {
			return err
		}
		ranked, _ := rank(tx, sum, queryTerms(key), nil)
		similar, err := load(tx, who, ranked, 3)
		for _, memory := range similar {
			result.Similar = append(result.Similar, memory.Key)
		}
		return err
	})
	return result, err
}

type listArgs struct {
	Category string `json:"category,omitempty" max:"64"`
	After    string `json:"after,omitempty" max:"256" jsonschema:"the last result's next"`
	Limit    int    `json:"limit,omitempty" default:"100" min:"1" max:"500"`
}

type listed struct {
	Keys []string `json:"keys"`
	// From has each key's source, in the same order.
	From  []string `json:"from"`
	Count int      `json:"count"`
	Next  string   `json:"next,omitempty"`
}

func (s *Service) list(ctx context.Context, args listArgs) (listed, error) {
	who, category, after := tools.Caller(ctx), strings.ToLower(tidy(args.Category)), foldKey(tidy(args.After))
	result := listed{Keys: []string{}, From: []string{}}
	err := s.store.View(func(tx *bolt.Tx) error {
		records := tx.Bucket([]byte(recordBucket))
		if records == nil {
			return nil
		}
		cursor := records.Cursor()
		for key, _ := cursor.Seek(after); key != nil; key, _ = cursor.Next() {
			r, _, err := store.Get[record](tx, recordBucket, key)
			switch {
			case err != nil:
				return err
			case bytes.Equal(key, after), !r.visibleTo(who), category != "" && r.Category != category:
			case result.Count == args.Limit:
				result.Next = result.Keys[result.Count-1]
				return nil
			default:
				result.Keys, result.From, result.Count = append(result.Keys, r.Key), append(result.From, source(r.Maker)), result.Count+1
			}
		}
		return nil
	})
	return result, err
}
