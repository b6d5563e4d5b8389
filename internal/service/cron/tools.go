package cron

import (
	"context"
	"slices"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/tools"
)

// maxAdded bounds the jobs added from this host and, apart from those, the ones
// added remotely, so that a remote caller cannot crowd out the host's user.
const maxAdded = 32

// Tools returns cron_add, cron_list and cron_remove.
func (s *Scheduler) Tools() []*tools.Tool {
	return []*tools.Tool{
		tools.New(tools.Spec[addArgs]{
			Name:        "cron_add",
			Description: "Run a tool or a prompt on a schedule. Replaces a job of the same name.",
			Risk:        []tools.Class{tools.Write},
			Adapt:       adaptAdd,
		}, s.add),
		tools.New(tools.Spec[listArgs]{
			Name:        "cron_list",
			Description: "List scheduled jobs and how they last went.",
			Risk:        []tools.Class{tools.Read},
			Aliases:     []tools.Alias{{Name: "rune@cron-list"}},
		}, s.list),
		tools.New(tools.Spec[removeArgs]{
			Name:        "cron_remove",
			Description: "Remove a scheduled job.",
			Risk:        []tools.Class{tools.Write},
			Aliases:     []tools.Alias{{Name: "cron_cancel"}, {Name: "rune@cron-cancel"}},
		}, s.remove),
	}
}

type addArgs struct {
	Name     string    `json:"name,omitempty"`
	Schedule string    `json:"schedule" jsonschema:"cron expression, '@every 5m' or '@at RFC3339'"`
	Timezone string    `json:"timezone,omitempty" alias:"tz" jsonschema:"such as Europe/London"`
	Tool     string    `json:"tool,omitempty"`
	Args     arguments `json:"args,omitempty" jsonschema:"the tool's arguments"`
	Prompt   string    `json:"prompt,omitempty" jsonschema:"instead of a tool"`
	Deliver  *Delivery `json:"deliver,omitempty" jsonschema:"where to send each result"`
}

type added struct {
	view
	Replaced bool   `json:"replaced,omitempty"`
	Note     string `json:"note,omitempty"`
}

func (s *Scheduler) add(ctx context.Context, args addArgs) (*added, error) {
	maker := tools.Caller(ctx)
	job := Job{Name: args.Name, Schedule: args.Schedule, Timezone: args.Timezone, Tool: args.Tool, Prompt: args.Prompt, Deliver: args.Deliver}
	if job.Name == "" {
		job.Name = newID("job")
	}
	if len(args.Args) > 0 {
		job.Args = marshal(args.Args)
	}
	if err := job.Check(); err != nil {
		return nil, err
	}
	if err := s.check(job, maker); err != nil {
		return nil, err
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.load(); err != nil {
		return nil, err
	}
	now, earlier := s.now(), s.jobs[job.Name]
	if earlier != nil {
		if err := earlier.mayChange(maker); err != nil {
			return nil, err
		}
	}
	r := newRecord(job, maker, earlier)
	if at := r.Timing.schedule.at; r.Timing.oneShot() && (r.Timing.finished() || now.wall.Sub(at) > recheck) {
		return nil, tools.Errorf(tools.InvalidArgs, "%s has passed", at.Format(time.RFC3339)).
			WithHint("this host's clock reads %s", now.wall.Format(time.RFC3339))
	}
	r.Timing.wait(now)
	if err := s.admit(r); err != nil {
		return nil, err
	}
	return &added{view: s.view(r, maker), Replaced: earlier != nil, Note: s.note(r, now)}, nil
}

// check returns why the job could not run, or be delivered, as things stand.
func (s *Scheduler) check(job Job, maker tools.Principal) error {
	err := s.options.Registry.Check(maker, job.request(""))
	if err == nil && job.Deliver != nil {
		err = s.checkChannel(job.Deliver.Channel)
	}
	if err != nil {
		return job.about(err)
	}
	return nil
}

// admit stores a job. A finished one-shot makes way for it if need be.
func (s *Scheduler) admit(r *record) error {
	peers := slices.DeleteFunc(s.sorted(), func(other *record) bool {
		return other.fromConfig || other.Job.Name == r.Job.Name || other.Maker.Origin.Local() != r.Maker.Origin.Local()
	})
	var evicted *record
	if len(peers) >= maxAdded {
		spent := slices.DeleteFunc(peers, func(other *record) bool {
			return !other.Timing.finished() || other.Unfinished != "" || other.queue.sending
		})
		if len(spent) == 0 {
			return tools.Errorf(tools.TooLarge, "there are %d added jobs already, which is the limit", maxAdded).
				WithHint("remove one with cron_remove, or put this one in config.toml")
		}
		evicted = slices.MinFunc(spent, func(a, b *record) int { return a.Timing.Started.Compare(b.Timing.Started) })
	}
	if err := s.commit(r, evicted); err != nil {
		return err
	}
	r.savedNext = r.Timing.Next
	return nil
}

// commit adds one job and removes another, on disk first. Either may be nil.
func (s *Scheduler) commit(in, out *record) error {
	err := s.options.Store.Update(func(tx *bolt.Tx) (err error) {
		if out != nil {
			err = store.Delete(tx, addedBucket, []byte(out.Job.Name))
		}
		if in != nil && err == nil {
			err = in.put(tx)
		}
		return err
	})
	if err != nil {
		return tools.Errorf(tools.Unavailable, "the jobs are unchanged, because they could not be saved: %v", err).
			WithHint("check that the disk has room and is writable")
	}
	if out != nil {
		delete(s.jobs, out.Job.Name)
	}
	if in != nil {
		s.jobs[in.Job.Name] = in
	}
	for _, notify := range s.onChange {
		notify()
	}
	s.wake()
	return nil
}

func (s *Scheduler) note(r *record, now moment) string {
	var notes []string
	if !s.active {
		notes = append(notes, "jobs run only while the daemon does: start it with `edgeclaw run`")
	}
	if !now.clockSet() && r.Timing.schedule.every == 0 {
		notes = append(notes, "this host's clock is not set, and the job waits until it is")
	}
	return strings.Join(notes, "; ")
}

type removeArgs struct {
	Name string `json:"name" alias:"job_id,id"`
}

type removed struct {
	Name    string `json:"name"`
	Removed bool   `json:"removed"`
}

func (s *Scheduler) remove(ctx context.Context, args removeArgs) (*removed, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r, err := s.find(args.Name)
	if err != nil {
		return nil, err
	}
	if err := r.mayChange(tools.Caller(ctx)); err != nil {
		return nil, err
	}
	return &removed{Name: args.Name, Removed: true}, s.commit(nil, r)
}

func (s *Scheduler) find(name string) (*record, error) {
	if err := s.load(); err != nil {
		return nil, err
	}
	if r := s.jobs[name]; r != nil {
		return r, nil
	}
	var known []string
	for _, r := range s.sorted() {
		known = append(known, r.Job.Name)
	}
	err := tools.Errorf(tools.NotFound, "there is no job named %s", names.Quote(name))
	if nearest := names.Nearest(name, known); nearest != "" {
		return nil, err.WithHint("did you mean %q?", nearest)
	}
	return nil, err.WithHint("cron_list shows the jobs")
}

// openTo reports whether who is trusted at least as far as the job's maker.
func (r *record) openTo(who tools.Principal) bool {
	return who.Origin.Local() || who.Origin == r.Maker.Origin && (r.Maker.Key == "" || who.Key == r.Maker.Key)
}

func (r *record) mayChange(who tools.Principal) error {
	switch {
	case r.fromConfig:
		return tools.Errorf(tools.Denied, "job %q comes from the config", r.Job.Name).
			WithHint("edit its [[cron]] entry in config.toml")
	case !r.openTo(who):
		return tools.Errorf(tools.Denied, "job %q belongs to another caller, from %s", r.Job.Name, r.Maker.Origin).
			WithHint("use another name, or run `edgeclaw cron remove %s` on the host", r.Job.Name)
	}
	return nil
}
