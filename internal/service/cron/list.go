package cron

import (
	"context"
	"time"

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

// view is a job as a caller sees it.
type view struct {
	Job
	// JobID repeats the name under the key that other projects use.
	JobID  string       `json:"job_id"`
	Origin tools.Origin `json:"origin"`
	Model  bool         `json:"by_model,omitempty"`
	// State is scheduled, running or finished.
	State        string    `json:"state"`
	NextRun      time.Time `json:"next_run,omitzero"`
	LastRun      *outcome  `json:"last_run,omitempty"`
	LastDelivery *outcome  `json:"last_delivery,omitempty"`
	Undelivered  int       `json:"undelivered,omitempty"`
	Dropped      int       `json:"dropped,omitempty"`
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
		v.Args, v.Prompt = tools.Clip(v.Args, keptResult), shorten(v.Prompt)
		result.Jobs = append(result.Jobs, v)
	}
	return result, nil
}

func (s *Scheduler) view(r *record, who tools.Principal) view {
	v := view{
		Job: r.Job, JobID: r.Job.Name, Origin: r.Maker.Origin, Model: r.Maker.Model, State: "finished",
		LastRun: r.LastRun, LastDelivery: r.LastDelivery, Undelivered: len(r.queue.parcels), Dropped: r.queue.dropped,
	}
	if timing, now := r.Timing, s.now(); !timing.finished() { // on a copy: looking changes nothing
		v.State = "scheduled"
		if left := timing.wait(now); now.clockSet() {
			v.NextRun = now.wall.Add(left).Round(time.Second)
		}
	}
	if s.running[r.Job.Name] {
		v.State = "running"
	}
	if !r.openTo(who) {
		v.Args, v.Prompt = nil, ""
		v.LastRun, v.LastDelivery = v.LastRun.bare(), v.LastDelivery.bare()
	}
	return v
}

// bare leaves out results and messages, which can quote a job's arguments.
func (o *outcome) bare() *outcome {
	if o == nil {
		return nil
	}
	bare := &outcome{Time: o.Time, ID: o.ID, OK: o.OK}
	if o.Error != nil {
		bare.Error = tools.Errorf(o.Error.Code, "only the job's maker and the host's user see why")
	}
	return bare
}
