package audit

import (
	"context"
	"maps"
	"strings"

	bolt "go.etcd.io/bbolt"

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
	origin, result := tools.Caller(ctx).Origin, listing{Records: []record{}}
	l.mu.Lock()
	ended := maps.Clone(l.ended)
	l.mu.Unlock()
	err := l.db.View(func(tx *bolt.Tx) error {
		return store.Each(tx, bucket, func(key []byte, entry record) bool {
			if complete, found := ended[string(key)]; found {
				entry = complete
			}
			visible := origin.Local() || entry.Principal.Origin == origin
			if visible && (args.Tool == "" || strings.EqualFold(entry.Tool, args.Tool)) {
				result.Records = append(result.Records, l.shown(entry))
			}
			return len(result.Records) < args.Limit
		})
	})
	return result, err
}

func (l *Log) shown(entry record) record {
	if entry.Outcome == running && entry.Process != l.process {
		entry.Outcome = interrupted
	}
	entry.Process = ""
	return entry
}
