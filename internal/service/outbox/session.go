package outbox

import (
	"context"
	"sync"
	"time"

	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// stopGrace is how long a stop waits for what is on its way, to save a repeat.
	stopGrace = 3 * time.Second
	// connectPatience is how long a drain waits for a channel to come online.
	connectPatience = 5 * time.Second
	// saveRetry paces the commits that a full disk refuses.
	saveRetry = 30 * time.Second
)

// session is a spell of sending: the daemon's life, or one drain.
type session struct {
	sending context.Context // outlasts the session by stopGrace
	senders sync.WaitGroup
	only    string // the one channel that it sends on, if not all
	paused  bool
	// offline says why no connection is coming, once that is known.
	offline *tools.Error
	changed chan struct{} // nil while nobody waits

	attempts           uint64
	delivered, refused int
}

func (s *session) covers(channel string) bool { return s.only == "" || s.only == channel }
func (s *session) sends(channel string) bool  { return !s.paused && s.covers(channel) }

func (s *session) announce() {
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}

// Run delivers until ctx ends. Call it once.
func (o *Outbox) Run(ctx context.Context) error {
	o.WillRun()
	select {
	case o.turn <- struct{}{}:
	case <-ctx.Done():
		return nil
	}
	_, end, err := o.begin(ctx, "")
	if err != nil {
		return err
	}
	defer end()
	close(o.running)
	if err := o.load(); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

// begin starts a session for whoever has the turn, and gives the turn back at its end.
func (o *Outbox) begin(ctx context.Context, only string) (_ *session, end func(), err error) {
	if err := o.ready(); err != nil {
		<-o.turn
		return nil, nil, err
	}
	sending, cutOff := context.WithCancel(context.WithoutCancel(ctx))
	s := &session{sending: sending, only: only}
	var house sync.WaitGroup
	house.Go(func() { o.keepHouse(sending) })
	o.mu.Lock()
	defer o.mu.Unlock()
	o.session = s
	for q := range o.allQueues {
		if q.failedAt = 0; q.held() {
			o.restFor(q, time.Until(q.heldUntil))
		}
	}
	o.dispatch()
	return s, func() {
		o.mu.Lock()
		s.paused = true
		o.mu.Unlock()
		grace := time.AfterFunc(stopGrace, cutOff)
		s.senders.Wait()
		grace.Stop()
		cutOff()
		house.Wait()
		o.endSession()
		<-o.turn
	}, nil
}

func (o *Outbox) endSession() {
	o.mu.Lock()
	o.session.announce()
	o.session = nil
	for q := range o.allQueues {
		if q.rest != nil {
			o.lineUp(q)
		}
	}
	o.unsaved.release()
	o.mu.Unlock()
	if err := o.commit(); err != nil {
		o.options.Logger.Error("the outbox could not be saved: the last messages may be lost, or sent again", "error", err)
	}
}

// keepHouse saves and reports when that is due, and otherwise sleeps.
func (o *Outbox) keepHouse(ctx context.Context) {
	overflow := &reporter{event: "outbox_overflow", tally: &o.losses.Overflow,
		warning: "the outbox is full, and messages were dropped", fix: "see `edgeclaw channel status`, or raise the quota under [outbox]"}
	dead := &reporter{event: "outbox_dead_letter", tally: &o.losses.Dead,
		warning: "messages were refused for good", fix: "see `edgeclaw channel dead`"}
	saving := &saver{}
	for {
		last := ctx.Err() != nil
		next := earliest(o.report(overflow, last), o.report(dead, last))
		if last {
			return
		}
		var due <-chan time.Time
		if next = earliest(next, o.saveIfDue(saving)); !next.IsZero() {
			due = time.After(time.Until(next))
		}
		select {
		case <-ctx.Done():
		case <-o.chores:
		case <-due:
		}
	}
}

type saver struct {
	retryAt time.Time // zero unless the last commit failed
	rideAt  time.Time // when a ride may be asked for again
}

// saveIfDue returns when it should be called again, or the zero time.
func (o *Outbox) saveIfDue(s *saver) (again time.Time) {
	now, u := time.Now(), &o.unsaved
	if now.Before(s.retryAt) {
		return s.retryAt
	}
	o.mu.Lock()
	u.review()
	due := !s.retryAt.IsZero() || !u.commitAt.IsZero() && !now.Before(u.commitAt)
	if due {
		u.commitAt, u.wantsRide = time.Time{}, false
	}
	// One ride takes all that is unsaved by then, so a few are enough.
	ride := u.wantsRide && !now.Before(s.rideAt)
	if ride {
		u.wantsRide, s.rideAt = false, now.Add(time.Second)
	}
	if again = earliest(u.releaseAt, u.commitAt); u.wantsRide {
		again = earliest(again, s.rideAt)
	}
	o.mu.Unlock()
	if ride {
		o.options.Store.Later(o.save)
	}
	if !due {
		return again
	}
	err := o.commit()
	if err == nil {
		s.retryAt = time.Time{}
		return again
	}
	if s.retryAt.IsZero() {
		o.options.Logger.Warn("the outbox cannot be saved; it goes on from memory, and will keep trying", "error", err)
	}
	s.retryAt = time.Now().Add(saveRetry)
	return s.retryAt
}
