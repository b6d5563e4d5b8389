package cron

import (
	"cmp"
	"context"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/service/outbox"
	"github.com/edgeclaw/edgeclaw/tools"
)

type listArgs struct {
	Name string `json:"name,omitempty" alias:"job_id,id" jsonschema:"only this job, in full"`
}

type listing struct {
	Jobs []view `json:"jobs"`
	// Running is false when there is no daemon to run them.
	Running bool `json:"running"`
}

// view is a job as a caller sees it. Its name is the one that it was given.
type view struct {
	Job
	JobID  string       `json:"job_id"`
	Origin tools.Origin `json:"origin"`
	Model  bool         `json:"by_model,omitempty"`
	// State is scheduled, waiting (for approval or a retry), running, paused or finished.
	State        string          `json:"state"`
	NextRun      time.Time       `json:"next_run,omitzero"`
	Paused       string          `json:"paused,omitempty"`
	LastRun      *outcome        `json:"last_run,omitempty"`
	LastDelivery *outbox.Outcome `json:"last_delivery,omitempty"`
	Undelivered  int             `json:"undelivered,omitempty"`
	Dropped      int             `json:"dropped,omitempty"`

	// The keys that other projects use.
	ID         string    `json:"id"`
	Enabled    bool      `json:"enabled"`
	CreatedAt  time.Time `json:"created_at,omitzero"`
	NextRunAt  time.Time `json:"next_run_at,omitzero"`
	LastRunAt  time.Time `json:"last_run_at,omitzero"`
	LastStatus string    `json:"last_status,omitempty"`
	Failures   int       `json:"consecutive_errors"`
}

func (s *Scheduler) list(ctx context.Context, args listArgs) (*listing, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	who, result := tools.Caller(ctx), &listing{Jobs: []view{}, Running: s.active}
	if args.Name != "" {
		r, err := s.find(args.Name)
		if err != nil {
			return nil, err
		}
		result.Jobs = append(result.Jobs, s.view(r, who))
		return result, nil
	}
	if err := s.load(); err != nil {
		return nil, err
	}
	for _, r := range s.sorted() {
		v := s.view(r, who)
		v.Args, v.Prompt = tools.Clip(v.Args, keptResult), shorten(v.Prompt, keptResult)
		result.Jobs = append(result.Jobs, v)
	}
	return result, nil
}

func (s *Scheduler) view(r *record, who tools.Principal) view {
	v := view{
		Job: r.Job, JobID: r.Job.Name, Origin: r.Maker.Origin, Model: r.Maker.Model, State: s.state(r), Paused: r.Paused,
		LastRun: r.LastRun, LastDelivery: r.LastDelivery,
		ID: r.Job.Name, Enabled: r.enabled(), CreatedAt: r.Created, Failures: r.Failures,
	}
	v.Name = cmp.Or(r.Job.Title, r.Job.Name)
	if timing, now := r.Timing, s.now(); r.enabled() && !timing.finished() && now.trusted { // on a copy: looking changes nothing
		v.NextRun = now.wall.Add(timing.wait(now)).Round(time.Second)
		v.NextRunAt = v.NextRun
	}
	if r.LastRun != nil {
		v.LastRunAt, v.LastStatus = r.LastRun.Time, r.LastRun.status()
	}
	if r.Job.Deliver != nil {
		state := s.options.Outbox.State(r.Job.Deliver.Channel, r.Job.Recipient())
		v.LastDelivery, v.Undelivered, v.Dropped = cmp.Or(r.LastDelivery, state.Last), state.Waiting, state.Dropped
	}
	if !r.openTo(who) {
		v.Name, v.Title, v.Args, v.Prompt = r.Job.Name, "", nil, ""
		if r.LastRun != nil {
			v.LastRun = new(r.LastRun.bare())
		}
		if last := v.LastDelivery; last != nil {
			v.LastDelivery = &outbox.Outcome{Time: last.Time, ID: last.ID, OK: last.OK, Error: bareError(last.Error)}
		}
	}
	return v
}

func (s *Scheduler) state(r *record) string {
	switch u := s.running[r.Job.Name]; {
	case u != nil && (u.effect || u.manual || u.inherited || !u.Asked && u.Retries == 0 && !r.Timing.finished()):
		return "running"
	case !r.enabled():
		return "paused"
	case r.Waiting != nil:
		return "waiting"
	case r.Timing.finished():
		return "finished"
	}
	return "scheduled"
}
