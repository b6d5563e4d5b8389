package watch

import (
	"context"
	"encoding/json"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/tools"
)

type listArgs struct {
	Name string `json:"name,omitempty" alias:"id" jsonschema:"only this watch, in full"`
}

type listing struct {
	Watches []view `json:"watches"`
	// Running is false when there is no daemon to run them.
	Running bool `json:"running"`
}

// view is a watch as a caller sees it.
type view struct {
	Name   string       `json:"name"`
	Source string       `json:"source"`
	Origin tools.Origin `json:"origin"`
	Key    string       `json:"key,omitempty"`
	Model  bool         `json:"by_model,omitempty"`
	// State is stopped, watching, holding, running, active, cooling or blind.
	State   string          `json:"state"`
	Value   json.RawMessage `json:"value,omitempty"`
	Seen    time.Time       `json:"seen,omitzero"`
	Problem *tools.Error    `json:"problem,omitempty"`
	Cooling float64         `json:"cooldown_left_seconds,omitempty"`
	Fired   int             `json:"fired"`
	Last    *outcome        `json:"last,omitempty"`
	Dropped int64           `json:"dropped,omitempty"`
	Spec    *Spec           `json:"watch,omitempty"`
}

func (s *Service) list(ctx context.Context, args listArgs) (*listing, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.load(); err != nil {
		return nil, err
	}
	who, result := tools.Caller(ctx), &listing{Watches: []view{}, Running: s.daemon != nil}
	if args.Name == "" {
		for _, w := range s.sorted() {
			result.Watches = append(result.Watches, w.view(who))
		}
		return result, nil
	}
	w, err := s.find(args.Name)
	if err != nil {
		return nil, err
	}
	if result.Watches = []view{w.view(who)}; who.SpeaksFor(w.maker) {
		result.Watches[0].Spec = &w.Spec
	}
	return result, nil
}

func (w *watch) view(who tools.Principal) view {
	state, _ := w.ledger.read()
	v := view{
		Name: w.Name, Source: w.kind, Origin: w.maker.Origin, Key: w.maker.Signer(), Model: w.maker.Model, State: "stopped",
		Cooling: state.Cooling.Round(time.Second).Seconds(), Fired: state.Fired, Last: state.Last, Dropped: w.dropped.Load(),
	}
	if w.retire != nil {
		v.State = "watching"
	}
	seen := w.seen.Load()
	if seen != nil {
		v.State, v.Seen = seen.state, seen.time
	}
	if !who.SpeaksFor(w.maker) {
		if v.Last != nil && v.Last.Error != nil { // its text can quote arguments and values
			v.Last = &outcome{Time: v.Last.Time, ID: v.Last.ID, Error: tools.Errorf(v.Last.Error.Code, "only the watch's maker and the host's user see why")}
		}
		return v
	}
	if err := w.mayStand(w.rule); err != nil {
		v.Problem = tools.AsError(err)
		return v
	}
	if problems := w.problems(w.rule); len(problems) > 0 {
		v.Problem = tools.AsError(problems[0])
	} else if seen != nil && seen.problem != nil {
		v.Problem = tools.AsError(seen.problem)
	}
	// A model may ask about a watch whose source is not for it to read.
	asker := *w.rule
	if asker.maker = who.And(w.maker); seen != nil && seen.value != nil && w.mayRead(&asker) == nil {
		v.Value = tools.Clip(jsontext.Of(seen.value), shownValue)
	}
	return v
}
