package memory

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/tools"
)

type storeArgs struct {
	Key      string `json:"key"`
	Value    string `json:"value" alias:"content"`
	Category string `json:"category,omitempty"`
	Replaces string `json:"replaces,omitempty"`
	// JSON says that Value is JSON in a string. Value has a type because some model
	// servers refuse a schema that lacks one.
	JSON bool `json:"json,omitempty"`
}

type stored struct {
	OK       bool    `json:"ok"`
	Key      string  `json:"key"`
	Replaced []shown `json:"replaced,omitempty"`
	Note     string  `json:"note,omitempty"`
}

func (a storeArgs) check() error {
	if tidy(a.Value) == "" {
		return tools.Errorf(tools.InvalidArgs, "the value is empty").WithHint("give the fact to remember, or remove the key with memory_forget")
	}
	if store.IsBrokenJSON(foldKey(tidy(a.Key))) { // idBucket holds it bare
		return tools.Errorf(tools.InvalidArgs, "the key starts like JSON, and is not JSON").WithHint("use a short name, such as pump_relay")
	}
	return cmp.Or(checkName("key", a.Key, maxKey), checkName("category", cmp.Or(tidy(a.Category), defaultCategory), maxCategory),
		checkSize("value", a.Value, maxValue), checkSize("phrase", a.Replaces, maxQuery))
}

func (a storeArgs) value() json.RawMessage {
	var compact bytes.Buffer
	if a.JSON && json.Compact(&compact, []byte(a.Value)) == nil {
		return compact.Bytes()
	}
	return jsontext.Of(a.Value)
}

func (s *Service) put(ctx context.Context, args storeArgs) (result stored, err error) {
	next := record{
		Key: tidy(args.Key), Value: args.value(), Category: strings.ToLower(tidy(args.Category)),
		Maker: tools.Caller(ctx), Stored: time.Now().UTC().Truncate(time.Second),
	}
	err = s.store.Update(func(tx *bolt.Tx) (err error) {
		result, err = supersede(tx, next, tidy(args.Replaces), *s.quota.Load())
		return err
	})
	s.nudge()
	return result, err
}

// supersede stores next in place of the memory with its key, and of the one with the phrase.
func supersede(tx *bolt.Tx, next record, phrase string, quota Quota) (result stored, err error) {
	result = stored{OK: true, Key: next.Key}
	var olds []record
	old, taken, err := byKey(tx, next.Key)
	if err != nil {
		return result, err
	}
	if taken {
		olds = append(olds, old)
	}
	if phrase != "" && (!taken || !old.contains(phrase)) {
		other, found, err := byPhrase(tx, next.Maker, phrase)
		switch {
		case err != nil:
			return result, err
		case found:
			olds = append(olds, other)
		default:
			result.Note = "no memory contains " + names.Quote(phrase)
		}
	}
	var inherited string
	for _, old := range olds {
		if err := old.checkChange(next.Maker); err != nil {
			return result, err
		}
		if inherited == "" || old.Category == privateCategory {
			inherited = old.Category
		}
		result.Replaced = append(result.Replaced, shown{Key: old.Key, From: source(old.Maker)})
	}
	next.Category = cmp.Or(next.Category, inherited, defaultCategory)
	if taken && len(olds) == 1 && old.Key == next.Key && bytes.Equal(old.Value, next.Value) {
		next.ID = old.ID // and with it the postings and the vector
		return result, store.Put(tx, recordBucket, foldKey(next.Key), next)
	}
	return result, exchange(tx, olds, next, quota)
}

func exchange(tx *bolt.Tx, olds []record, next record, quota Quota) error {
	before, err := readTotals(tx)
	if err != nil {
		return err
	}
	for _, old := range olds {
		if err := remove(tx, old); err != nil {
			return err
		}
	}
	if err := insert(tx, next); err != nil {
		return err
	}
	after, err := readTotals(tx)
	return cmp.Or(err, quota.check(next.Maker, before, after))
}

type forgetArgs struct {
	Key      string `json:"key,omitempty"`
	Contains string `json:"contains,omitempty" jsonschema:"instead of key, a phrase that only it has"`
}

type forgotten struct {
	Key       string `json:"key,omitempty"`
	Forgotten bool   `json:"forgotten"`
	From      string `json:"from,omitempty"`
}

func (a forgetArgs) check() error {
	if (tidy(a.Key) == "") == (tidy(a.Contains) == "") {
		return tools.Errorf(tools.InvalidArgs, `memory_forget takes either "key" or "contains"`).WithHint("memory_list shows the keys")
	}
	return cmp.Or(checkSize("key", a.Key, maxKey), checkSize("phrase", a.Contains, maxQuery))
}

func (s *Service) forget(ctx context.Context, args forgetArgs) (result forgotten, err error) {
	who, key := tools.Caller(ctx), tidy(args.Key)
	err = s.store.Update(func(tx *bolt.Tx) error {
		result = forgotten{Key: key}
		r, found, err := byKey(tx, key)
		if key == "" {
			r, found, err = byPhrase(tx, who, tidy(args.Contains))
		}
		if err != nil || !found || !r.visibleTo(who) {
			return err
		}
		if err := r.checkChange(who); err != nil {
			return err
		}
		result = forgotten{r.Key, true, source(r.Maker)}
		return remove(tx, r)
	})
	return result, err
}
