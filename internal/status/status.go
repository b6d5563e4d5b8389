// Package status says how edgeclaw is doing: as a tool, as a health check and as metrics.
package status

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/tools"
)

// Reporter learns what it can from other tools, through Gate.
type Reporter struct {
	Device  string
	Version func() string
	Gate    *tools.Registry
	Store   *store.Store
	// Process fills in what no tool shows: the daemon, the broker and the listener.
	// It gives addresses only to the host's own user.
	Process func(report *Report, ownUser bool)
}

type statusArgs struct {
	Hours int `json:"hours,omitempty" default:"24" min:"1" max:"8760" jsonschema:"how far back to look for failures"`
}

// Tool is the tool status.
func (r *Reporter) Tool() *tools.Tool {
	return tools.New(tools.Spec[statusArgs]{
		Name: "status", Description: "Show the boards, the broker, the jobs, the outbox and recent failures.",
		Risk: []tools.Class{tools.Read}, HideFromModel: true,
	}, func(ctx context.Context, args statusArgs) (*Report, error) {
		s := r.survey(tools.Caller(ctx))
		s.present(ctx)
		s.failures(ctx, args.Hours)
		return &s.Report, ctx.Err()
	})
}

// survey fills a [Report] by calling other tools as who, so that it shows no more than they do.
type survey struct {
	Report
	from *Reporter
	who  tools.Principal
}

func (r *Reporter) survey(who tools.Principal) *survey {
	return &survey{from: r, who: who, Report: Report{
		Device: r.Device, Version: r.Version(),
		Boards: []Board{}, Jobs: []Job{}, Failures: []Failure{}, Missing: map[string]string{},
	}}
}

// may asks no person, and logs no refusal.
func (s *survey) may(tool string) bool {
	_, asks, err := s.from.Gate.Preview(s.who, tools.Request{Tool: tool})
	switch {
	case err != nil:
		s.Missing[tool] = tools.AsError(err).Message
	case asks:
		s.Missing[tool] = "it needs approval"
	}
	return err == nil && !asks
}

func (s *survey) read(ctx context.Context, tool, args string, into any) {
	if !s.may(tool) {
		return
	}
	reply := s.from.Gate.Call(ctx, s.who, tools.Request{Tool: tool, Args: json.RawMessage(args)})
	var result struct{ Clipped bool }
	if !reply.OK {
		s.Missing[tool] = reply.Error.Message
	} else if err := json.Unmarshal(reply.Result, into); err != nil {
		s.Missing[tool] = err.Error()
	} else if json.Unmarshal(reply.Result, &result) == nil && result.Clipped {
		s.Missing[tool] = "its answer was too long, and was cut"
	}
}

// present fills in all but the failures.
func (s *survey) present(ctx context.Context) {
	s.read(ctx, "peripheral_list", "{}", &struct{ Boards *[]Board }{&s.Boards})
	s.queues(ctx)
	s.state()
	s.from.Process(&s.Report, s.who.Origin.Local() && !s.who.Model)
}

func (s *survey) queues(ctx context.Context) {
	for args := "{}"; args != ""; {
		var page struct {
			Jobs []Job
			Next string
		}
		s.read(ctx, "cron_list", args, &page)
		if s.Jobs, args = append(s.Jobs, page.Jobs...), ""; page.Next != "" {
			args = fmt.Sprintf(`{"after":%q}`, page.Next)
		}
	}
	s.read(ctx, "outbox_status", "{}", &s.Outbox)
}

// state does not call state_status, which reads the whole file and may try to grow it.
func (s *survey) state() {
	if !s.may("state_status") {
		return
	}
	db := s.from.Store
	s.State = &State{Bytes: db.Size(), DiskFree: db.FreeBytes(), DiskFull: db.Full() != nil, Lost: db.Loss() != nil}
}
