package cron

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/tools"
)

// The limits on added jobs. The host's user, the models that work for that user, and
// remote callers each have room of their own, so that none can crowd out another.
const maxByUser, maxByOthers = 1000, 32

type addArgs struct {
	Name     string `json:"name,omitempty" alias:"job_id,id"`
	Schedule string `json:"schedule" jsonschema:"cron expression, '@every 5m', '@in 30m' or '@at RFC3339'"`
	settings
	// Keep leaves a job of that name as it is.
	Keep  bool   `json:"keep,omitempty"`
	Agent string `json:"agent,omitempty" alias:"agent_id,agent_name"`
}

type added struct {
	view
	Agent    string `json:"agent_id,omitempty"`
	Replaced bool   `json:"replaced,omitempty"`
	Note     string `json:"note,omitempty"`
}

func (s *Scheduler) add(ctx context.Context, args addArgs) (*added, error) {
	maker := tools.Caller(ctx)
	job, kept, err := s.identify(args, maker)
	if kept != nil || err != nil {
		return kept, err
	}
	if err := args.apply(&job); err != nil {
		return nil, err
	}
	agent, note, err := s.handToAgent(ctx, &job, args.Agent)
	if err != nil {
		return nil, err
	}
	var notes []string
	if note != "" {
		notes = append(notes, note)
	}
	// A description of a job is worth keeping until there is a model to act on it.
	if err := s.check(job, maker); err != nil {
		why := tools.AsError(err)
		if !args.Keep || args.Prompt == "" || why.Code != tools.Unavailable || s.mayDeliver(job, maker) != nil {
			return nil, err
		}
		notes = append(notes, "every run fails for now: "+why.Message+"; "+why.Hint)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	now, earlier := s.now(), s.jobs[job.Name]
	next := record{Job: job, Maker: maker, Created: now.reading.Truncate(time.Second), Epoch: s.epoch, Timing: newTiming(job)}
	if earlier != nil {
		if err := earlier.mayChange(maker); err != nil {
			return nil, err
		}
		next.carryOn(earlier)
	}
	if args.Enabled != nil && !*args.Enabled {
		next.Paused = pausedByHand
	}
	if err := next.checkTime(now); err != nil {
		return nil, err
	}
	evicted, err := s.makeRoom(&next)
	if err != nil {
		return nil, err
	}
	if earlier != nil && earlier.Maker != maker {
		// Its history is another's, and so is a run in progress.
		evicted, earlier = append(evicted, earlier), nil
	}
	replaced := s.jobs[job.Name] != nil
	r, err := s.commit(earlier, next, evicted...)
	if err != nil {
		return nil, err
	}
	return &added{view: s.view(r, maker), Agent: agent, Replaced: replaced, Note: s.note(r, notes...)}, nil
}

// identify gives the new job its id, or returns the job that is to be kept.
func (s *Scheduler) identify(args addArgs, who tools.Principal) (job Job, kept *added, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.load(); err != nil {
		return job, nil, err
	}
	name := strings.TrimSpace(args.Name)
	job = Job{Name: name, Schedule: args.Schedule}
	if names.CheckID(name) != nil {
		job.Title = plaintext.Shorten(name, maxTitle)
		if job.Name = slug(cmp.Or(name, args.Title)); s.jobs[job.Name] != nil || job.Name == "job" {
			job.Name = newID(job.Name)
		}
	}
	namesakes := s.sorted(func(r *record) bool {
		return strings.EqualFold(r.Job.Name, name) || name != "" && job.Title != "" && strings.EqualFold(r.Job.Title, job.Title)
	})
	if s.jobs[job.Name] == nil && len(namesakes) > 0 {
		job.Name = namesakes[0].Job.Name
	}
	if r := s.jobs[job.Name]; r != nil && args.Keep {
		kept = &added{view: s.view(r, who), Note: "a job with this id exists, and is left as it is; cron_update changes it"}
	}
	return job, kept, nil
}

// carryOn keeps the rhythm of a job that is declared again, or else a script
// that declares it at each boot would keep it from running. A delay starts
// afresh, and so does a one-shot that is over and names no single time.
func (r *record) carryOn(earlier *record) {
	t := earlier.Timing
	again := t.schedule.once && t.schedule.at.IsZero() && (t.finished() || t.schedule.every > 0)
	if earlier.Job.sameTimes(r.Job) && !again {
		if r.Timing, r.Waiting = t, earlier.Waiting; !earlier.enabled() {
			r.Timing.forget()
		}
	}
	if earlier.Maker == r.Maker {
		r.Created, r.Unfinished, r.UnfinishedSince, r.results = earlier.Created, earlier.Unfinished, earlier.UnfinishedSince, earlier.results
		r.Failures = 0
	}
}

// check returns why the job could not run, or be delivered, as things stand.
func (s *Scheduler) check(job Job, maker tools.Principal) error {
	if err := cmp.Or(s.options.Registry.Check(maker, job.Request("")), s.mayDeliver(job, maker)); err != nil {
		return fmt.Errorf("job %q could not run: %w", job.Name, err)
	}
	return nil
}

// makeRoom picks a finished one-shot to make way for r, if need be.
func (s *Scheduler) makeRoom(r *record) ([]*record, error) {
	local := r.Maker.Origin.Local()
	peers := s.sorted(func(other *record) bool {
		return !other.fromConfig && other.Job.Name != r.Job.Name && other.Maker.Origin.Local() == local && (!local || other.Maker.Model == r.Maker.Model)
	})
	limit := maxByOthers
	if local && !r.Maker.Model {
		limit = maxByUser
	}
	if len(peers) < limit {
		return nil, nil
	}
	spent := slices.DeleteFunc(peers, func(other *record) bool {
		return !other.Timing.finished() || other.Unfinished != "" || other.Waiting != nil
	})
	if len(spent) == 0 {
		return nil, tools.Errorf(tools.TooLarge, "there are %d added jobs already, which is the limit", limit).
			WithHint("remove one with cron_remove, or put this one in config.toml")
	}
	return []*record{slices.MinFunc(spent, func(a, b *record) int { return a.Timing.Started.Compare(b.Timing.Started) })}, nil
}

// commit makes next the content of r, or of a new record if r is nil, and
// removes others, on disk first.
func (s *Scheduler) commit(r *record, next record, others ...*record) (*record, error) {
	if next.enabled() && !next.Timing.finished() && !next.Timing.Restored {
		next.Timing.wait(s.now())
	}
	if err := s.drop(others, next.put); err != nil {
		return nil, err
	}
	next.dirty, next.unsaved, next.savedNext = false, nil, next.Timing.Next
	if r == nil {
		r = &record{}
	}
	stands := r.Job.sameCall(next.Job) && r.Maker == next.Maker && r.Waiting == next.Waiting && next.enabled()
	*r = next
	s.jobs[r.Job.Name] = r
	s.shareZone(r)
	if !stands {
		s.withdraw(r)
	}
	return r, nil
}

// drop removes jobs, and then makes a further change in the same commit.
func (s *Scheduler) drop(jobs []*record, then func(*bolt.Tx) error) error {
	err := s.save(func(tx *bolt.Tx) error {
		for _, r := range jobs {
			if err := r.erase(tx); err != nil {
				return err
			}
		}
		return then(tx)
	})
	if err != nil {
		return unsaved("the jobs are unchanged, because they could not be saved", err)
	}
	for _, r := range jobs {
		s.withdraw(r)
		delete(s.jobs, r.Job.Name)
	}
	s.notify()
	return nil
}

func (s *Scheduler) note(r *record, notes ...string) string {
	if !s.active {
		notes = append(notes, "jobs run only while the daemon does: start it with `edgeclaw run`, or the package's with `sudo systemctl start edgeclaw`")
	}
	switch now := s.now(); {
	case r.Timing.schedule.every > 0:
	case !clock.IsSet(now.wall):
		notes = append(notes, "this host's clock is not set, and the job waits until it is")
	case !now.wall.Equal(now.reading):
		notes = append(notes, "this host's clock has jumped, and for up to an hour jobs keep the old time, "+now.wall.Format(time.RFC3339))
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
	return &removed{Name: r.Job.Name, Removed: true}, s.drop([]*record{r}, func(*bolt.Tx) error { return nil })
}
