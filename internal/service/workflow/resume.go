package workflow

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/shutdown"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// defaultResumeWithin keeps Monday's watering from being finished on Thursday.
	defaultResumeWithin = time.Hour
	// clockPoll is how often a wait looks whether the clock has been set.
	clockPoll = 5 * time.Second
)

// Resume takes up the workflows that an earlier process left, and returns when they
// have ended or, once ctx has, are stored again.
func (r *Runner) Resume(ctx context.Context) {
	var workers sync.WaitGroup
	defer workers.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.load(); err != nil {
		r.options.Logger.Error("the unfinished workflows could not be read", "error", err)
	}
	for _, w := range r.open {
		if w.cancel == nil {
			ctx, cancel := context.WithCancel(ctx)
			w.claim(cancel)
			workers.Go(func() {
				defer cancel()
				_, _ = r.drive(ctx, w) // its end is an event
			})
		}
	}
}

// markCutOff ends the step with effects that a crash cut off. Any other is taken again.
func markCutOff(steps []progress) {
	for i := range steps {
		s := &steps[i]
		if markCutOff(s.Inner); s.Status == running && s.Effects {
			s.Status, s.Error = interrupted, cutOff()
		}
	}
}

func awaitsApproval(steps []progress) bool {
	return slices.ContainsFunc(steps, func(s progress) bool { return s.Status == waiting || awaitsApproval(s.Inner) })
}

// mayResume returns why w does not go on, and its status then. After a reboot it
// waits until the clock shows how long the host was off.
func (r *Runner) mayResume(ctx context.Context, w *run) (status string, _ error) {
	if w.Epoch != r.options.Store.Epoch() {
		return interrupted, tools.Errorf(tools.Interrupted, "the workflow was not resumed, because the state has been put back to an older copy").
			WithHint("its remaining steps may have run since, so look before you repeat them")
	}
	if err := r.options.Registry.Check(w.Principal, tools.Request{Tool: runTool, Args: jsontext.Of(w.Plan)}); err != nil && tools.AsError(err).Code == tools.Denied {
		return failed, err
	}
	limit := cmp.Or(time.Duration(w.Plan.ResumeWithin)*time.Second, defaultResumeWithin)
	for began := time.Now(); ; {
		age, known := r.options.Now().Since(w.Saved)
		inTime := max(age, time.Since(began)) < limit
		switch {
		case w.wasCancelled(), ctx.Err() != nil && !shutdown.Underway(ctx):
			return cancelled, tools.Errorf(tools.Cancelled, "the workflow was cancelled")
		case ctx.Err() != nil:
			return running, tools.Errorf(tools.Interrupted, "edgeclaw is stopping, and the workflow goes on when it starts again")
		case known && inTime:
			return "", nil
		case awaitsApproval(w.Steps):
			w.overdue = true // the approval has an expiry of its own
			return "", nil
		case !inTime:
			return expired, tools.Errorf(tools.Expired, "the workflow was not resumed, because it had stood still for more than %v", limit).
				WithHint("resume_within_seconds sets that time")
		}
		_ = clock.Sleep(ctx, clockPoll) // the loop looks at ctx
	}
}

func (w *run) wasCancelled() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.Cancelled
}
