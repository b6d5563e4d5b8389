package audit

import (
	"cmp"
	"context"
	"encoding/binary"
	"maps"
	"strings"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/sorting"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/tools"
)

// Tools returns audit_list.
func (l *Log) Tools() []*tools.Tool {
	return []*tools.Tool{tools.New(tools.Spec[listArgs]{
		Name:          "audit_list",
		Description:   "List the calls that changed something, newest first.",
		Risk:          []tools.Class{tools.Read},
		HideFromModel: true,
	}, l.list)}
}

type listArgs struct {
	Limit int    `json:"limit,omitempty" default:"20" min:"1" max:"2000" jsonschema:"how many records"`
	Tool  string `json:"tool,omitempty" jsonschema:"only calls of this tool, by its own name and not an alias"`
}

type listing struct {
	Records []record `json:"records"`
}

func (l *Log) list(ctx context.Context, args listArgs) (listing, error) {
	who, found := tools.Caller(ctx), []record{}
	l.mu.Lock()
	ended := maps.Clone(l.ended)
	l.mu.Unlock()
	err := l.db.View(func(tx *bolt.Tx) (err error) {
		for _, bucket := range []string{workflowBucket, callBucket} {
			full := len(found) + args.Limit
			err = cmp.Or(err, store.Each(tx, bucket, func(key []byte, r record) bool {
				if complete, isEnded := ended[place{bucket, string(key)}]; isEnded {
					r = complete
				}
				if bucket == callBucket {
					r.After = binary.BigEndian.Uint64(key)
				}
				if who.SpeaksFor(r.Principal) && (args.Tool == "" || strings.EqualFold(r.Tool, args.Tool)) {
					found = append(found, r)
				}
				return len(found) < full
			}))
		}
		return err
	})
	sorting.SortStable(found, func(a, b record) int { return cmp.Compare(b.After, a.After) })
	found = found[:min(len(found), args.Limit)]
	for i := range found {
		r := &found[i]
		if r.Outcome == running && r.Process != l.process {
			r.Outcome = interrupted
		}
		r.Process, r.After = "", 0
	}
	return listing{found}, err
}
