package cron

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/service/outbox"
	"github.com/edgeclaw/edgeclaw/internal/sorting"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// savePeriod spares the SD card: jobs that only read are saved no more often.
	savePeriod = 10 * time.Minute
	saveRetry  = time.Minute
	// At most maxYoung runs are under youth old, which bounds the memory of many that come
	// due together, and lets a slow one hold up the others only for a moment.
	maxYoung, youth = 32, time.Second
)

// Options configure a [Scheduler]. Store, Registry and Outbox are required.
type Options struct {
	Store    *store.Store
	Registry *tools.Registry
	Outbox   *outbox.Outbox
	// Jobs are the config's. They run as [tools.Config], and no tool can change them.
	Jobs []Job
	// Announce adds an event.
	Announce func(tx *bolt.Tx, name string, details any) error
	Clock    Clock
	Logger   *slog.Logger
}

// Scheduler keeps the jobs, and runs them while [Scheduler.Run] does.
type Scheduler struct {
	options Options
	changed chan struct{}
	workers sync.WaitGroup

	// mu is never held during a call to the registry, whose tools may be ours.
	mu          sync.Mutex
	timeline    timeline
	jobs        map[string]*record
	zones       map[string]*time.Location // that jobs share, by name
	obsolete    []*record                 // still on disk, and no longer wanted
	running     map[string]*run           // by name, so that a job's replacement waits for it too
	epoch       uint64
	active      bool
	nextSave    time.Time // on the steady clock
	reviewed    moment    // when every job was last attended; zero after a change to any
	saveFailing bool
	onResult    []func(string, tools.Reply)
	onChange    []func()
}

// New returns a scheduler. It reads nothing until it is used.
func New(options Options) *Scheduler {
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	if options.Clock.Now == nil {
		options.Clock.Now = time.Now
	}
	return &Scheduler{
		options: options, changed: make(chan struct{}, 1), running: map[string]*run{}, zones: map[string]*time.Location{},
		timeline: timeline{Clock: options.Clock, logger: options.Logger},
	}
}

// now needs s.mu.
func (s *Scheduler) now() moment {
	now, accepted := s.timeline.read()
	if accepted {
		for _, r := range s.jobs {
			// A run by the old time has made up for what the step jumped over.
			if began := r.Timing.began; !began.IsZero() && now.steady.Sub(began) <= probation && r.Timing.schedule.calendar != nil {
				r.Timing.skipDue(now)
			}
		}
	}
	return now
}

// Run runs the jobs until ctx ends, waits for those in progress, and returns
// nil. It fails only if it cannot start.
func (s *Scheduler) Run(ctx context.Context) error {
	jobs, err := s.begin()
	if err != nil {
		return err
	}
	defer s.end()
	for _, r := range jobs {
		if err := s.check(r.Job, r.Maker); err != nil {
			s.options.Logger.Warn(err.Error(), "hint", tools.AsError(err).Hint)
		}
	}
	var watching chan struct{} // nil when nothing tells of steps
	if steps := s.options.Clock.Steps; steps != nil {
		done := make(chan struct{})
		s.workers.Go(func() {
			defer close(done)
			s.options.Logger.Debug("the clock's steps are no longer watched", "reason", steps(ctx, s.wake))
		})
		watching = done
	}
	for ctx.Err() == nil {
		var alarm <-chan time.Time
		if wait := s.startDue(ctx, watching != nil); wait != never {
			alarm = time.After(wait)
		}
		select {
		case <-ctx.Done():
		case <-alarm:
		case <-s.changed:
		case <-watching:
			watching = nil
		}
	}
	return nil
}

// begin returns copies of the jobs that have runs to come.
func (s *Scheduler) begin() (live []record, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.active {
		return nil, errors.New("the scheduler is already running")
	}
	if err := s.load(); err != nil {
		return nil, err
	}
	s.active, s.reviewed = true, moment{}
	for _, r := range s.sorted(func(r *record) bool { return r.enabled() && !r.Timing.finished() }) {
		live = append(live, *r)
	}
	return live, nil
}

func (s *Scheduler) end() {
	s.workers.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.active = false
	for _, r := range s.jobs {
		if r.Told.Unsure {
			r.Told.Unsure, r.dirty = false, true
		}
	}
	s.saveOrRetry()
}

func (s *Scheduler) wake() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

// startDue starts what is due, saves what should be, and says when to look again.
func (s *Scheduler) startDue(ctx context.Context, toldOfSteps bool) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, wait := s.now(), never
	dirty, urgent := len(s.obsolete) > 0, false
	young := 0
	for _, u := range s.running {
		if now.steady.Sub(u.claimed) < youth {
			young++
		}
	}
	if young > maxYoung/2 { // so that they start in batches, and not with a sort each
		return youth
	}
	// Each run wakes the scheduler, so working out every job's time each time would be quadratic.
	settled := now.follows(s.reviewed)
	if !settled {
		s.reviewed = now
	}
	patience := s.timeline.patience(toldOfSteps)
	candidates := s.sorted(func(r *record) bool {
		if settled && now.steady.Before(r.idleUntil) {
			wait, dirty = min(wait, r.idleUntil.Sub(now.steady), patience), dirty || r.dirty
			return false
		}
		return s.running[r.Job.Name] == nil
	})
	// By name alone, frequent jobs that fill every batch would keep the later ones out for good.
	sorting.SortStable(candidates, func(a, b *record) int { return a.Timing.began.Compare(b.Timing.began) })
	for _, r := range candidates {
		if r.idleUntil = (time.Time{}); young == maxYoung {
			wait = min(wait, youth)
			continue
		}
		due, left, pending := r.attend(now)
		if due != nil {
			young++
			ctx := s.claim(ctx, due)
			s.workers.Go(func() { s.execute(ctx, due) })
			continue
		}
		if pending {
			if wait = min(wait, left, patience); left != never {
				r.idleUntil = now.steady.Add(left)
			}
			// A new job, or a step of the clock, leaves the stored time far out.
			drift := r.Timing.Next.Sub(r.savedNext).Abs()
			r.dirty, urgent = r.dirty || drift > smallStep, urgent || drift > 2*savePeriod+smallStep
		}
		dirty = dirty || r.dirty
	}
	if urgent || dirty && !now.steady.Before(s.nextSave) {
		dirty = s.save(nil) != nil
	}
	if dirty {
		wait = min(wait, time.Until(s.nextSave))
	}
	return wait
}
