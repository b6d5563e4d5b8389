package cron

import "time"

const (
	// setBack is the largest backward step after which a time of day still
	// counts as done. A larger one means that the clock had been wrong.
	setBack = 3 * time.Hour
	// grace is how late a run may start before it counts as missed. It covers a
	// reboot and the wait for NTP.
	grace = 5 * time.Minute
	// never is the wait of a job that needs a clock, while there is none.
	never = time.Duration(1<<63 - 1)
)

// timing is when one job is next due. Its exported fields are stored.
type timing struct {
	// Next is zero while the clock is not set, and once the job is finished.
	Next time.Time `json:"next,omitzero"`
	// Started is when the last run began.
	Started time.Time `json:"started,omitzero"`
	// Restored is set from when the state is put back to an older copy until the
	// clock shows whether Next has passed, and so may have been run already.
	Restored bool `json:"restored,omitempty"`

	schedule schedule
	// An interval is counted on the steady clock, to deadline. Next then only
	// carries it over a restart, after which it is inherited until its first run.
	deadline  time.Time
	inherited bool
	began     time.Time // Started, on the steady clock
}

// newTiming takes a checked job.
func newTiming(job Job) (t timing) {
	t.schedule, _ = job.schedule()
	return t
}

func (j Job) schedule() (schedule, error) {
	parsed, err := parseSchedule(j.Schedule, j.Timezone)
	parsed.once = parsed.once || j.once()
	return parsed, err
}

func (t *timing) finished() bool { return t.schedule.once && !t.Started.IsZero() }

// wait brings the timing up to date with the clocks, and returns how long it is
// until the job is due, which is zero or less once it is.
func (t *timing) wait(now moment) time.Duration {
	switch {
	case t.schedule.every > 0:
		return t.waitInterval(now)
	case !now.trusted:
		return never
	case t.schedule.calendar == nil:
		t.Next = t.schedule.at
	default:
		after := now.wall
		if ahead := t.Started.Sub(after); t.schedule.calendar.fixed && ahead > 0 && ahead <= setBack {
			after = t.Started
		}
		// Next stays put when it has passed, and comes nearer when the clock goes back.
		if next := t.schedule.calendar.next(after); t.Next.IsZero() || next.Before(t.Next) {
			t.Next = next
		}
	}
	if t.schedule.once && now.reading.Before(now.wall) {
		return t.Next.Sub(now.reading) // of two times, the one that cannot be early
	}
	return t.Next.Sub(now.wall)
}

func (t *timing) waitInterval(now moment) time.Duration {
	if t.deadline.IsZero() {
		t.deadline, t.inherited = now.steady.Add(t.schedule.every), !t.Next.IsZero()
	}
	left := t.deadline.Sub(now.steady)
	switch {
	case !now.trusted:
	case t.inherited && t.Next.Sub(now.wall) <= left:
		left = max(0, t.Next.Sub(now.wall))
		t.deadline = now.steady.Add(left)
	case !t.inherited:
		t.Next = now.wall.Add(left)
	}
	return left
}

// missed reports whether a job that is due is so only for times long past.
func (t *timing) missed(now moment) bool {
	if !now.trusted || now.wall.Sub(t.Next) <= grace {
		return false
	}
	return t.schedule.calendar == nil || t.schedule.calendar.next(now.wall.Add(-grace)).After(now.wall)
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

// skipDue is advance for a time that came while the job could not take it. A
// one-shot keeps its only time.
func (t *timing) skipDue(now moment) {
	if !t.schedule.once && t.wait(now) <= 0 {
		t.advance(now)
		t.wait(now)
	}
}

// forget has a job that is switched off miss nothing meanwhile. A one-shot
// keeps its time, and runs when it is switched on again.
func (t *timing) forget() {
	if !t.schedule.once {
		t.Next, t.deadline, t.Restored = time.Time{}, time.Time{}, false
	}
}
