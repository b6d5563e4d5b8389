package cron

import (
	"context"
	"log/slog"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/clock"
)

const (
	// smallStep is the most that the wall clock may jump and be believed at once.
	smallStep = 2 * time.Minute
	// probation is how long a larger step must last. It is longer than an NTP
	// client goes between polls, so one that is wrong is undone first.
	probation = time.Hour
)

// Clock is what the scheduler knows of the wall clock. The zero value reads
// [time.Now] and asks the kernel nothing, which suits simulated time.
type Clock struct {
	Now func() time.Time
	// Settled is false while NTP's first answer is awaited.
	Settled func() bool
	// Synced reports whether NTP vouches for the time.
	Synced func() bool
	// Steps calls stepped whenever the clock is set, until ctx ends. Without it,
	// or once it fails, the scheduler looks at the clock every minute.
	Steps func(ctx context.Context, stepped func()) error
}

// HostClock is the kernel's.
func HostClock() Clock {
	return Clock{Now: time.Now, Settled: clock.Settled, Synced: synced, Steps: watchSteps}
}

// moment is a reading of both clocks. The wall clock can step either way; the
// steady one cannot, but means nothing to the next process.
type moment struct {
	// wall is the time that jobs go by. It is the reading, unless a step is on probation.
	wall, reading, steady time.Time
	// trusted is false until the clock has been set and has settled.
	trusted bool
}

// follows reports whether the clocks have only run on since earlier.
func (m moment) follows(earlier moment) bool {
	const jitter = 100 * time.Millisecond
	elapsed := m.steady.Sub(earlier.steady)
	return m.trusted && earlier.trusted && (m.wall.Sub(earlier.wall)-elapsed).Abs() < jitter && (m.reading.Sub(earlier.reading)-elapsed).Abs() < jitter
}

// timeline follows the wall clock, but carries the old time on through a large
// step until that has proved itself.
type timeline struct {
	Clock
	logger *slog.Logger
	last   moment
	// vouched is true once NTP has been heard from.
	vouched bool
	// doubted is when the step on probation was seen, on the steady clock.
	doubted time.Time
}

// read also reports whether a step has just passed its probation.
func (l *timeline) read() (now moment, accepted bool) {
	// Round drops the monotonic reading, which would hide a step.
	now = moment{reading: l.Now().Round(0).UTC(), steady: time.Now()}
	now.wall, now.trusted = now.reading, clock.IsSet(now.reading) && (l.last.trusted || l.Settled == nil || l.Settled())
	firstSync := !l.vouched && l.Synced != nil && l.Synced()
	l.vouched = l.vouched || firstSync
	carried := l.last.wall.Add(now.steady.Sub(l.last.steady))
	if l.doubted.IsZero() || now.steady.Sub(l.doubted) < probation {
		step := now.reading.Sub(carried)
		if l.last.trusted && !firstSync && step.Abs() > smallStep {
			if l.doubted.IsZero() {
				l.doubted = now.steady
				l.logger.Warn("the clock jumped; jobs keep the old time for an hour, in case it jumps back", "by", step.Round(time.Second))
			}
			now.wall, now.trusted = carried, true
			l.last = now
			return now, false
		}
	}
	accepted = !l.doubted.IsZero() && now.reading.Sub(carried).Abs() > smallStep
	l.last, l.doubted = now, time.Time{}
	return now, accepted
}

// patience is how long the clock may go unread while a job depends on it.
func (l *timeline) patience(toldOfSteps bool) time.Duration {
	switch {
	case !l.last.trusted && clock.IsSet(l.last.reading):
		return 10 * time.Second // settling may bring no step
	case !toldOfSteps || !l.doubted.IsZero():
		return time.Minute
	}
	return 6 * time.Hour
}
