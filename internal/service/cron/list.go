package cron

import (
	"cmp"
	"context"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/internal/service/outbox"
	"github.com/edgeclaw/edgeclaw/tools"
)

// pageBytes keeps a listing within what the gate lets through whole.
const pageBytes = 200 << 10

type listArgs struct {
	Name  string `json:"name,omitempty" alias:"job_id,id" jsonschema:"only this job, in full"`
	After string `json:"after,omitempty" jsonschema:"the last result's next"`
}

type listing struct {
	Jobs []view `json:"jobs"`
	// Running is false when there is no daemon to run them.
	Running bool `json:"running"`
	// Next is the id of the last job here, if there are more.
	Next string `json:"next,omitempty"`
}

// view is a job as a caller sees it. Its name is the one that it was given.
type view struct {
	Job
	JobID  string       `json:"job_id"`
	Origin tools.Origin `json:"origin"`
	Key    string       `json:"key,omitempty"`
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
	size := 0
	for _, r := range s.sorted(func(r *record) bool { return r.Job.Name > args.After }) {
		v := s.view(r, who)
		v.Args, v.Prompt = tools.Clip(v.Args, keptResult), plaintext.Shorten(v.Prompt, keptResult)
		if size += len(jsontext.Of(v)); size > pageBytes && len(result.Jobs) > 0 {
			result.Next = result.Jobs[len(result.Jobs)-1].ID
			break
		}
		result.Jobs = append(result.Jobs, v)
	}
	return result, nil
}

func (s *Scheduler) view(r *record, who tools.Principal) view {
	v := view{
		Job: r.Job, JobID: r.Job.Name, Origin: r.Maker.Origin, Key: r.Maker.Signer(), Model: r.Maker.Model, State: s.state(r), Paused: r.Paused,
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
	if !who.SpeaksFor(r.Maker) {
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
