package cron

import (
	"cmp"
	"context"
	"reflect"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/tools"
)

const pausedByHand = "it was paused"

// settings are what cron_add and cron_update share. One that is left out
// changes nothing. A model reads their schema, so it says little.
type settings struct {
	Timezone       *string   `json:"timezone,omitempty" alias:"tz"`
	Tool           string    `json:"tool,omitempty"`
	Args           arguments `json:"args,omitempty"`
	Prompt         string    `json:"prompt,omitempty" jsonschema:"instead of a tool"`
	Deliver        *string   `json:"deliver,omitempty" jsonschema:"channel:recipient"`
	When           string    `json:"when,omitempty" alias:"deliver_when" enum:"always,change,failure"`
	Missed         string    `json:"missed,omitempty" enum:"once,skip"`
	Timeout        *string   `json:"timeout,omitempty"`
	Retries        *int      `json:"retries,omitempty"`
	MaxFailures    *int      `json:"max_failures,omitempty"`
	Enabled        *bool     `json:"enabled,omitempty"`
	OneShot        *bool     `json:"one_shot,omitempty"`
	DeleteAfterRun *bool     `json:"delete_after_run,omitempty"`
	Title          string    `json:"description,omitempty"`
}

func set[T any](target, value *T) {
	if value != nil {
		*target = *value
	}
}

// apply changes the job, and checks what comes of it.
func (c settings) apply(job *Job) error {
	if job.Tool == "channel_send" && job.Deliver == nil && c.Tool+c.Prompt+c.When == "" && c.Deliver != nil && *c.Deliver != "" {
		return invalid("give message with it, or give when to have each run's outcome delivered there", "deliver alone does not change a message's address")
	}
	if c.Tool != "" || c.Prompt != "" {
		job.Tool, job.Args, job.Prompt = c.Tool, nil, c.Prompt
	}
	if len(c.Args) > 0 {
		job.Args = jsontext.Of(c.Args)
	}
	var delivery Delivery
	set(&delivery, job.Deliver)
	when := cmp.Or(c.When, delivery.When)
	if c.Deliver != nil {
		delivery = parseAddress(*c.Deliver)
	}
	switch delivery.When = when; {
	case delivery.Channel != "":
		job.Deliver = &delivery
	case c.When != "" || delivery.Recipient != "":
		return invalid(`give deliver, such as "mqtt:soil"`, "the delivery has no channel")
	default:
		job.Deliver = nil
	}
	job.Title, job.Missed = cmp.Or(plaintext.Shorten(strings.TrimSpace(c.Title), maxTitle), job.Title), cmp.Or(c.Missed, job.Missed)
	if job.Title == job.Name {
		job.Title = ""
	}
	set(&job.Timezone, c.Timezone)
	set(&job.Timeout, c.Timeout)
	set(&job.Retries, c.Retries)
	set(&job.MaxFailures, c.MaxFailures)
	set(&job.OneShot, c.OneShot)
	set(&job.DeleteAfterRun, c.DeleteAfterRun)
	job.Timeout = strings.ToLower(job.Timeout)
	_, err := job.Fault()
	return err
}

type updateArgs struct {
	Name     string `json:"name" alias:"job_id,id"`
	Schedule string `json:"schedule,omitempty"`
	settings
}

// onlySwitches reports whether the update sets enabled and nothing else.
func (a updateArgs) onlySwitches() bool {
	return a.Enabled != nil && reflect.DeepEqual(a, updateArgs{Name: a.Name, settings: settings{Enabled: a.Enabled}})
}

func (a updateArgs) onlyPauses() bool { return a.onlySwitches() && !*a.Enabled }

func (s *Scheduler) updateNeeds(args updateArgs) (tools.Needs, error) {
	if args.onlyPauses() {
		return s.needs("", nil), nil
	}
	return s.needs(args.Name, args.Deliver), nil
}

func (s *Scheduler) update(ctx context.Context, args updateArgs) (*added, error) {
	if reflect.DeepEqual(args, updateArgs{Name: args.Name}) {
		return nil, invalid("give what should change, such as schedule or enabled", "the update changes nothing")
	}
	who := tools.Caller(ctx)
	s.mu.Lock()
	_, draft, err := s.revise(args, who)
	s.mu.Unlock()
	if err == nil && !args.onlyPauses() {
		err = s.check(draft.Job, draft.Maker)
	}
	if err != nil {
		return nil, err
	}
	// The job may have run meanwhile, so the change is made to what it is now.
	s.mu.Lock()
	defer s.mu.Unlock()
	r, next, err := s.revise(args, who)
	if err == nil {
		_, err = s.commit(r, next)
	}
	if err != nil {
		return nil, err
	}
	return &added{view: s.view(r, who), Note: s.note(r)}, nil
}

// revise returns a job's record, and what the update would make of it.
func (s *Scheduler) revise(args updateArgs, who tools.Principal) (r *record, next record, err error) {
	if r, err = s.find(args.Name); err != nil {
		return nil, next, err
	}
	next = *r
	switch hostsUser := who == (tools.Principal{Origin: tools.CLI}); {
	case r.fromConfig && hostsUser && args.onlySwitches() && !r.Job.Disabled:
	case r.mayChange(who) != nil:
		return nil, next, r.mayChange(who)
	case !args.onlyPauses():
		// Whoever has a hand in what runs, or in that it runs, lends it no more than their rights.
		next.Maker = r.Maker.And(who)
	}
	next.Job.Schedule = cmp.Or(args.Schedule, r.Job.Schedule)
	if err := args.apply(&next.Job); err != nil {
		return nil, next, err
	}
	if !next.Job.sameTimes(r.Job) || args.Schedule != "" && r.Timing.schedule.once && r.Timing.schedule.at.IsZero() {
		next.Timing, next.Waiting = newTiming(next.Job), nil
		if err := next.checkTime(s.now()); err != nil {
			return nil, next, err
		}
	}
	switch {
	case args.Enabled == nil:
	case !*args.Enabled:
		next.Paused = cmp.Or(r.Paused, pausedByHand)
	case r.Paused != "":
		next.Paused, next.Failures = "", 0
		if next.Timing.forget(); !next.Timing.schedule.once {
			next.Waiting = nil
		}
	}
	return r, next, nil
}
