package cron

import (
	"cmp"
	"time"

	"github.com/edgeclaw/edgeclaw/tools"
)

// attend returns the run that an idle job has to make or to report now. With
// none, it says how long the job has to go, if it has a run to come.
func (r *record) attend(now moment) (due *run, left time.Duration, pending bool) {
	switch w := r.Waiting; {
	case r.Unfinished != "":
		return r.unfinishedRun(), 0, false
	case !r.enabled(), w == nil && r.Timing.finished():
		return nil, 0, false
	case w == nil:
		return r.attendTiming(now)
	case !r.Job.skipsMissed() || w.Asked || now.trusted && now.reading.Sub(w.Since) <= grace:
		return r.newRun(*w, nil), 0, false
	case now.trusted:
		return r.newRun(*w, missedError(w.Since)), 0, false
	}
	return nil, never, true
}

func (r *record) attendTiming(now moment) (due *run, left time.Duration, pending bool) {
	t := &r.Timing
	// A delay that began with no clock has no time by which to tell.
	unknowable := t.Restored && t.schedule.every > 0 && t.Next.IsZero()
	if t.Restored && t.schedule.once && !now.trusted && !unknowable {
		return nil, never, true
	}
	if left = t.wait(now); left > 0 && !unknowable {
		if t.Restored && now.trusted {
			t.Restored, r.dirty = false, true
		}
		return nil, left, true
	}
	// The record holds the run from here on, so whenever it is saved none is lost.
	w := waiting{ID: newID(r.Job.Name), Since: now.reading}
	switch {
	case unknowable || t.Restored && now.trusted:
		r.Unfinished, r.UnfinishedSince = w.ID, w.Since
		due = r.newRun(w, r.restoredError())
	case r.Job.skipsMissed() && t.missed(now):
		w.Since = t.Next
		r.Waiting, due = &w, r.newRun(w, missedError(w.Since))
	default:
		r.Waiting, due = &w, r.newRun(w, nil)
	}
	t.Started, t.began, t.Restored, r.dirty = now.wall, now.steady, false, true
	if t.advance(now); !t.finished() {
		t.wait(now)
	}
	return due, 0, false
}

// unfinishedRun is one that an earlier process left. It may have switched a
// pump, so it is reported and not repeated.
func (r *record) unfinishedRun() *run {
	u := r.newRun(waiting{ID: r.Unfinished, Since: cmp.Or(r.UnfinishedSince, r.Timing.Started)}, interruptedError())
	u.inherited = true
	return u
}

func interruptedError() error {
	return tools.Errorf(tools.Interrupted, "edgeclaw stopped during this run").
		WithHint("it may have taken effect, so it has not been repeated")
}

func (r *record) restoredError() error {
	return tools.Errorf(tools.Interrupted, "the state was put back to an older copy, so a run that is due may have been done already").
		WithHint("it has not been repeated; `edgeclaw cron run %s` runs it now", r.Job.Name)
}

func missedError(due time.Time) error {
	return tools.Errorf(tools.Expired, "the run that was due at %s was missed, and is skipped", due.Format(time.RFC3339)).
		WithHint(`with missed = "once" it would run late`)
}
