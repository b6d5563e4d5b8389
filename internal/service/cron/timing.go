package cron

import "time"

const (
	// clockFloor is 2025-01-01 in Unix time. A clock that reads less has not been set.
	clockFloor = 1735689600
	// setBack is the largest backward step after which a time of day still
	// counts as done. A larger one means that the clock had been wrong.
	setBack = 3 * time.Hour
	// recheck is how soon a step of the wall clock is noticed.
	recheck = time.Minute
)

// moment is a reading of both clocks. The wall clock can step either way; the
// steady one cannot, but means nothing to the next process.
type moment struct {
	wall, steady time.Time
}

func (m moment) clockSet() bool { return m.wall.Unix() >= clockFloor }

// timing is when one job is next due. Its exported fields are stored.
type timing struct {
	// Next is zero while the clock is not set, and once the job is finished.
	Next time.Time `json:"next,omitzero"`
	// Started is when the last run began.
	Started time.Time `json:"started,omitzero"`

	schedule schedule
	// An interval is counted on the steady clock, to deadline. Next then only
	// carries it over a restart, after which it is inherited until its first run.
	deadline  time.Time
	inherited bool
}

func (t *timing) oneShot() bool { return !t.schedule.at.IsZero() }

func (t *timing) finished() bool { return t.oneShot() && !t.Started.IsZero() }

// wait brings the timing up to date with the clocks, and returns how long it is
// until the job is due, which is zero or less once it is.
func (t *timing) wait(now moment) time.Duration {
	switch {
	case t.schedule.every > 0:
		return t.waitInterval(now)
	case t.oneShot():
		t.Next = t.schedule.at
	case now.clockSet():
		after := now.wall
		if ahead := t.Started.Sub(after); t.schedule.calendar.fixed && ahead > 0 && ahead <= setBack {
			after = t.Started
		}
		// Next stays put when it has passed, and comes nearer when the clock goes back.
		if next := t.schedule.calendar.next(after); t.Next.IsZero() || next.Before(t.Next) {
			t.Next = next
		}
	}
	if !now.clockSet() {
		return recheck
	}
	return t.Next.Sub(now.wall)
}

func (t *timing) waitInterval(now moment) time.Duration {
	if t.deadline.IsZero() {
		t.deadline, t.inherited = now.steady.Add(t.schedule.every), !t.Next.IsZero()
	}
	left := t.deadline.Sub(now.steady)
	switch {
	case !now.clockSet():
	case t.inherited && t.Next.Sub(now.wall) <= left:
		left = max(0, t.Next.Sub(now.wall))
		t.deadline = now.steady.Add(left)
	case !t.inherited:
		t.Next = now.wall.Add(left)
	}
	return left
}

// advance moves past every time that is due, however many were missed.
func (t *timing) advance(now moment) {
	t.Next = time.Time{}
	if every := t.schedule.every; every > 0 {
		t.inherited = false
		if t.deadline = t.deadline.Add(every); !t.deadline.After(now.steady) {
			t.deadline = now.steady.Add(every)
		}
	}
}
