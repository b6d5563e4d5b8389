package agents

import (
	"context"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/tools"
)

// shown is an agent as a caller sees it.
type shown struct {
	ID string `json:"id"`
	profile
	Status  string     `json:"status"`
	Created time.Time  `json:"created_at"`
	Killed  *time.Time `json:"killed_at"`
}

func (r record) show(who tools.Principal) shown {
	result := shown{ID: r.idFor(who), profile: r.profile, Status: "running", Created: r.Created}
	if !r.running() {
		result.Status, result.Killed = "killed", &r.Killed
	}
	return result
}

type listing struct {
	Query  string  `json:"query,omitempty"`
	Count  int     `json:"count"`
	Agents []shown `json:"agents"`
}

type findArgs struct {
	Query string `json:"query" max:"256"`
}

func (s *Service) list(ctx context.Context, _ struct{}) (listing, error) {
	return s.find(ctx, findArgs{})
}

func (s *Service) find(ctx context.Context, args findArgs) (listing, error) {
	who, query := tools.Caller(ctx), strings.ToLower(strings.TrimSpace(args.Query))
	known, err := s.known(who)
	result := listing{Query: args.Query, Agents: []shown{}}
	for _, running := range []bool{true, false} { // a clipped list keeps its start
		for _, r := range known {
			matches := strings.Contains(strings.ToLower(r.idFor(who)), query) || strings.Contains(strings.ToLower(r.Name), query)
			if matches && r.running() == running {
				result.Agents = append(result.Agents, r.show(who))
			}
		}
	}
	result.Count = len(result.Agents)
	return result, err
}
