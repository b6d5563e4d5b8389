package sessions

import (
	"cmp"
	"context"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

// Tools returns session_list and session_forget.
func (s *Store) Tools() []*tools.Tool {
	return []*tools.Tool{
		tools.New(tools.Spec[struct{}]{
			Name: "session_list", Description: "List the stored conversations, the last used first.",
			Risk: []tools.Class{tools.Read}, HideFromModel: true,
		}, s.list),
		tools.New(tools.Spec[forgetArgs]{
			Name: "session_forget", Description: "Forget a stored conversation.",
			Risk: []tools.Class{tools.Write}, Screen: screenForget, HideFromModel: true,
		}, s.forget),
	}
}

// visibleTo gives the host's user all, a remote caller its own and its sub-agents',
// and one with fewer rights, such as a model, only what it could load.
func (r record) visibleTo(who tools.Principal) bool {
	if who != (tools.Principal{Origin: who.Origin, Key: who.Key}) {
		return r.Owner == identify(who, "").Owner
	}
	return who.Origin.Local() || r.Owner.Origin == who.Origin && r.Owner.Key == who.Key
}

type shown struct {
	Name  string          `json:"name"`
	Owner tools.Principal `json:"owner"`
	Bytes int             `json:"bytes"`
	Saved time.Time       `json:"saved"`
}

type listing struct {
	Sessions []shown `json:"sessions"`
}

func (s *Store) list(ctx context.Context, _ struct{}) (listing, error) {
	result := listing{Sessions: []shown{}}
	err := s.db.View(func(tx *bolt.Tx) error {
		found, err := find(tx, func(r record) bool { return r.visibleTo(tools.Caller(ctx)) })
		for _, r := range found {
			result.Sessions = append(result.Sessions, shown{r.Name, r.Owner, r.Bytes, r.Saved})
		}
		return err
	})
	return result, err
}

type forgetArgs struct {
	Name   string       `json:"name,omitempty" alias:"session" max:"256" jsonschema:"the session"`
	All    bool         `json:"all,omitempty" jsonschema:"every session of the origin, in place of a name"`
	Origin tools.Origin `json:"origin,omitempty" enum:"cli,config,mqtt,mcp" jsonschema:"whose, if not the caller's; for the host's user"`
}

func screenForget(_ tools.Principal, args forgetArgs) error {
	if args.All == (args.Name != "") {
		return tools.Errorf(tools.InvalidArgs, "session_forget takes either a name or all").WithHint("session_list has the names")
	}
	return nil
}

type forgotten struct {
	Forgotten int `json:"forgotten"`
}

func (s *Store) forget(ctx context.Context, args forgetArgs) (result forgotten, err error) {
	who := tools.Caller(ctx)
	origin := cmp.Or(args.Origin, who.Origin)
	err = s.db.Update(func(tx *bolt.Tx) error {
		found, err := find(tx, func(r record) bool {
			return r.visibleTo(who) && r.Owner.Origin == origin && (args.All || strings.EqualFold(r.Name, strings.TrimSpace(args.Name)))
		})
		for _, r := range found {
			err = cmp.Or(err, r.forget(tx))
		}
		result.Forgotten = len(found)
		return err
	})
	if err == nil && result.Forgotten == 0 && !args.All {
		err = tools.Errorf(tools.NotFound, "%s has no session %s", origin, names.Quote(args.Name)).
			WithHint("session_list has the names and their origins")
	}
	return result, err
}
