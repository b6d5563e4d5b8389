package cron

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// savePeriod spares the SD card. A job that runs this rarely is saved
	// before and after every run; busier ones, only this often.
	savePeriod = 10 * time.Minute
	// keptResult is how many bytes of a reply cron_list can show.
	keptResult = 1 << 10

	interrupted tools.Code = "interrupted"
)

// Options configure a [Scheduler].
type Options struct {
	Store    *store.Store
	Registry *tools.Registry
	// Jobs are the config's. They run as [tools.Config], and no tool can change them.
	Jobs []Job
	// Channels send a payload to a recipient, and return once it is safely out
	// or their context ends. They are called concurrently.
	Channels map[string]func(ctx context.Context, recipient string, payload []byte) error
	Logger   *slog.Logger
}

// Scheduler keeps the jobs, and runs them while [Scheduler.Run] does.
type Scheduler struct {
	options Options
	wall    func() time.Time
	changed chan struct{}
	workers sync.WaitGroup

	mu       sync.Mutex
	jobs     map[string]*record
	obsolete []string        // jobs that have left the config
	running  map[string]bool // by name, so that a job's replacement waits for it too
	active   bool
	savedAt  time.Time
	onResult []func(string, tools.Reply)
	onChange []func()
}

// New returns a scheduler. It reads nothing until it is used.
func New(options Options) *Scheduler {
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	return &Scheduler{options: options, wall: time.Now, changed: make(chan struct{}, 1), running: map[string]bool{}}
}

func (s *Scheduler) now() moment {
	// Round drops the monotonic reading, which would hide a step.
	return moment{wall: s.wall().Round(0).UTC(), steady: time.Now()}
}

// Run runs the jobs until ctx ends, waits for those in progress, and returns
// nil. It fails only if it cannot start.
func (s *Scheduler) Run(ctx context.Context) error {
	if err := s.begin(ctx); err != nil {
		return err
	}
	defer s.end()
	for ctx.Err() == nil {
		var alarm <-chan time.Time
		if wait, pending := s.startDue(ctx); pending {
			alarm = time.After(wait)
		}
		select {
		case <-ctx.Done():
		case <-alarm:
		case <-s.changed:
		}
	}
	return nil
}

func (s *Scheduler) begin(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.active {
		return errors.New("the scheduler is already running")
	}
	if err := s.load(); err != nil {
		return err
	}
	s.active = true
	for _, r := range s.sorted() {
		if r.Unfinished != "" {
			// It may have switched a pump, so it is reported and not repeated.
			s.conclude(ctx, r, r.Timing.Started, true, tools.Failure(r.Unfinished,
				tools.Errorf(interrupted, "edgeclaw stopped during this run").
					WithHint("it may have taken effect, so it has not been repeated")))
		}
		if err := s.check(r.Job, r.Maker); err != nil && !r.Timing.finished() {
			s.options.Logger.Warn(err.Error(), "hint", tools.AsError(err).Hint)
		}
	}
	s.save()
	return nil
}

func (s *Scheduler) end() {
	s.workers.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.active = false
	s.save()
}

func (s *Scheduler) wake() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

// startDue starts what is due, and says when to look again, if ever.
func (s *Scheduler) startDue(ctx context.Context) (wait time.Duration, pending bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, mustSave := s.now(), false
	var runs []func()
	wait = recheck
	for _, r := range s.sorted() {
		if r.Timing.finished() || s.running[r.Job.Name] {
			continue
		}
		left := r.Timing.wait(now)
		if left > 0 {
			wait, pending = min(wait, left), true
			// A new job, or a step of the clock, leaves the stored time far out.
			if r.Timing.Next.Sub(r.savedNext).Abs() > savePeriod+recheck {
				r.dirty, mustSave = true, true
			}
			continue
		}
		id := newID(r.Job.Name)
		r.Timing.Started, r.dirty = now.wall, true
		r.Timing.advance(now)
		durable := r.Timing.oneShot() || r.Timing.wait(now) > savePeriod-recheck || now.steady.Sub(s.savedAt) >= savePeriod
		if durable {
			r.Unfinished, mustSave = id, true
		}
		s.running[r.Job.Name] = true
		runs = append(runs, func() { s.run(ctx, r, id, now.wall, durable) })
	}
	if mustSave {
		s.save()
	}
	for _, run := range runs {
		s.workers.Go(run)
	}
	return wait, pending
}

// newID is random, because neither the clock nor a lazily saved count is unique.
func newID(name string) string {
	return name[:min(len(name), 48)] + "-" + strings.ToLower(rand.Text()[:10])
}

func (s *Scheduler) run(ctx context.Context, r *record, id string, started time.Time, durable bool) {
	reply := s.options.Registry.Call(ctx, r.Maker, r.Job.request(id))
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.wake()
	delete(s.running, r.Job.Name)
	if !reply.OK && ctx.Err() != nil {
		return // the next start reports it, when there is a channel to report on
	}
	if successor := s.jobs[r.Job.Name]; successor != nil && successor.Unfinished == id {
		r = successor // it was declared again during the run
	}
	// A time that came during the run is skipped, or a slow job would never rest.
	if now := s.now(); !r.Timing.oneShot() && r.Timing.wait(now) <= 0 {
		r.Timing.advance(now)
		r.Timing.wait(now)
	}
	s.conclude(ctx, r, started, durable, reply)
	if durable {
		s.save()
	}
}

// conclude records a run's reply and hands it on for delivery.
func (s *Scheduler) conclude(ctx context.Context, r *record, started time.Time, durable bool, reply tools.Reply) {
	started = started.Truncate(time.Second)
	s.logChange("job", r, r.LastRun, reply.Error)
	r.LastRun = &outcome{Time: started, ID: reply.ID, OK: reply.OK, Result: tools.Clip(reply.Result, keptResult), Error: brief(reply.Error)}
	r.Unfinished, r.dirty = "", true
	for _, receive := range s.onResult {
		receive(r.Job.Name, reply)
	}
	if r.Job.Deliver != nil {
		s.enqueue(ctx, r, parcel{id: reply.ID, payload: payload(r.Job.Name, started, reply), durable: durable})
	}
}

// logChange speaks when something starts or stops failing. The log is on the
// SD card too.
func (s *Scheduler) logChange(what string, r *record, last *outcome, err *tools.Error) (changed bool) {
	failing := last != nil && last.Error != nil
	switch {
	case err != nil && (!failing || last.Error.Code != err.Code):
		s.options.Logger.Warn(what+" failed", "job", r.Job.Name, "error", err.Message, "hint", err.Hint)
	case err == nil && failing:
		s.options.Logger.Info(what+" works again", "job", r.Job.Name)
	default:
		return false
	}
	return true
}

func brief(err *tools.Error) *tools.Error {
	if err == nil {
		return nil
	}
	return &tools.Error{Code: err.Code, Message: shorten(err.Message), Hint: err.Hint}
}

func shorten(text string) string {
	if len(text) <= keptResult {
		return text
	}
	return strings.ToValidUTF8(text[:keptResult], "") + "…"
}
