package cron

import (
	"context"
	"encoding/json"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	firstRetry = 5 * time.Second
	lastRetry  = 5 * time.Minute
)

// awaitRetry sits out the back-off if the attempt that failed should have another.
func (s *Scheduler) awaitRetry(ctx context.Context, u *run, code tools.Code) bool {
	pause, again := s.planRetry(ctx, u, code)
	return again && clock.Sleep(ctx, pause) == nil
}

func (s *Scheduler) planRetry(ctx context.Context, u *run, code tools.Code) (pause time.Duration, again bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch r := u.record; {
	case u.manual || u.withdrawn || ctx.Err() != nil:
		return 0, false
	case u.unrecorded && r.Timing.finished() && !u.job.skipsMissed():
		pause = saveRetry // a one-shot has no other time, so it waits for the disk
	case u.Retries >= u.job.Retries || u.effect && u.partDone.Load() || !worthRetrying(code, u.effect):
		return 0, false
	default:
		pause = min(firstRetry<<u.Retries, lastRetry)
		u.Retries, u.Asked = u.Retries+1, false
		r.Unfinished, r.UnfinishedSince, r.Waiting, r.dirty = "", time.Time{}, new(u.waiting), true
		if u.effect {
			s.saveOrRetry()
		}
	}
	u.effect, u.unrecorded = false, false
	return pause, true
}

// worthRetrying is false for what may have taken effect unseen, what a person
// or the policy decided, and what would fail in the same way.
func worthRetrying(code tools.Code, effect bool) bool {
	switch code {
	case tools.Interrupted, tools.Denied, tools.Expired, tools.Cancelled, tools.InvalidArgs, tools.BadRequest, tools.TooLarge:
		return false
	case tools.Timeout, tools.Internal:
		return !effect
	}
	return true
}

// noteProgress marks an attempt that is part done, because a workflow in it has
// reached its second step or a model has called a tool.
func (u *run) noteProgress(progress tools.Progress) {
	if progress.Stage == "tool" || progress.Stage == "step" && progress.Done > 0 {
		u.partDone.Store(true)
	}
}

// cause is the failure's code or, since continue_on_error hides that, its first step's.
func cause(failure *tools.Error) tools.Code {
	var details struct {
		Steps []struct{ Error *tools.Error }
	}
	if failure.Code == tools.Failed && json.Unmarshal(failure.Details, &details) == nil && len(details.Steps) > 0 && details.Steps[0].Error != nil {
		return details.Steps[0].Error.Code
	}
	return failure.Code
}
