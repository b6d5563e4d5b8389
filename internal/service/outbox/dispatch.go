package outbox

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	firstRetry, slowestRetry = time.Second, 5 * time.Minute
	// logGap is the least time between two warnings about one channel.
	logGap = 10 * time.Minute

	// maxStrikes hang-ups make a message a dead letter. See [lane.blames].
	maxStrikes   = 5
	steady       = 10 * time.Second
	promptHangUp = 30 * time.Second
)

// attempt is one try at one message.
type attempt struct {
	queue   *queue
	entry   entry
	channel Channel
	number  uint64 // in its session
	began   time.Time
	retry   bool
	alone   bool
}

// dispatch starts every send that can start, and tells those who wait for a change.
func (o *Outbox) dispatch() {
	s := o.session
	if s == nil {
		return
	}
	for name, l := range o.lanes {
		for s.sends(name) && (name == ReplyChannel || o.loaded.Load()) {
			channel := o.channels[name]
			q := l.next(channel)
			if q == nil {
				break
			}
			s.attempts++
			a := attempt{queue: q, entry: q.entries[0], channel: channel, number: s.attempts, began: time.Now(), retry: q.failures > 0}
			a.alone = a.retry && channel.connected != nil
			q.leave()
			q.flying, l.alone = true, a.alone
			if l.flying++; a.retry {
				l.retrying++
			}
			s.senders.Go(func() { o.try(s.sending, a) })
		}
	}
	s.announce()
	signal(o.chores)
}

// next is the queue whose turn it is, or nil if none may go now.
func (l *lane) next(channel Channel) *queue {
	room := max(channel.parallel, 1)
	if l.flying >= room || l.alone || channel.offline() {
		return nil
	}
	fresh, again := l.fresh.Front(), l.again.Front()
	// Those that keep failing get half of the places at most, and in a channel with
	// one place they have it first: their back-off leaves it to the others.
	if again != nil && l.retrying < max(room/2, 1) {
		return again.Value.(*queue)
	}
	if fresh == nil {
		return nil
	}
	// When a connection breaks, all that is on its way fails. Each then goes alone, to
	// show whether it was the cause.
	q := fresh.Value.(*queue)
	if q.failures > 0 && channel.connected != nil && l.flying > 0 {
		return nil
	}
	return q
}

func (o *Outbox) try(ctx context.Context, a attempt) {
	r, found, err := o.read(a.queue.place(a.entry.number))
	if found {
		err = o.send(ctx, a, r)
	}
	o.mu.Lock()
	q, l := a.queue, o.lanes[a.queue.channel]
	at, waiting := q.find(a.entry.number)
	switch {
	case !waiting, err != nil && ctx.Err() != nil: // dropped meanwhile, or cut off by the stop
	case !found && err == nil:
		o.remove(q, at)
	default:
		o.conclude(a, r, at, err)
	}
	o.mu.Unlock()
	if err == nil && a.channel.showsRepeats {
		_ = o.commit() // before the next goes; if it fails, keepHouse tries again
	}

	o.mu.Lock()
	defer o.mu.Unlock()
	q.flying, l.alone = false, false
	if l.flying--; a.retry {
		l.retrying--
	}
	switch {
	case len(q.entries) == 0:
		o.retire(q)
	case q.failures == 0, q.aloneFailures == 0 && a.channel.connected != nil && a.channel.offline():
		o.lineUp(q)
	default:
		o.restFor(q, max(backOff(q.failures), time.Until(q.heldUntil)))
	}
	o.dispatch()
}

func (o *Outbox) send(ctx context.Context, a attempt, r record) error {
	switch {
	case r.Channel == "":
		return tools.Errorf(Refused, "the stored message is damaged").WithHint("run `edgeclaw state check`")
	case r.Ambient && (a.channel.Send == nil || a.channel.check != nil && a.channel.check(r.Recipient) != nil):
		return o.noChannel(r.Channel)
	case a.channel.Send == nil:
		return tools.Errorf(Refused, "the %s channel is no longer in the config", r.Channel).WithHint("put it back, and then retry")
	case a.channel.showsRepeats && r.Epoch != o.options.Store.Epoch():
		return tools.Errorf(Refused, "it came back with an older copy of the state, and may have been delivered since").
			WithHint("retry it if it was not")
	}
	return a.channel.Send(ctx, r.outgoing())
}

// conclude books how an attempt ended.
func (o *Outbox) conclude(a attempt, r record, at int, err error) {
	q, l := a.queue, o.lanes[a.queue.channel]
	outcome := &Outcome{Time: time.Now().UTC().Truncate(time.Second), ID: r.ID, OK: err == nil}
	var hold time.Duration
	if err != nil {
		outcome.Error = tools.AsError(err)
		if asked, ok := errors.AsType[waitError](err); ok {
			hold = asked.wait
		}
		if a.alone && outcome.Error.Code != Refused && l.blames(a) {
			outcome.Error = tools.Errorf(Refused, "the broker hung up each of the %d times that this message was sent", maxStrikes).
				WithHint("it has %d bytes: see the broker's log, and its limit on a packet's size", a.entry.size)
		}
	}
	switch {
	case err == nil:
		o.remove(q, at)
		q.trouble = trouble{}
		l.passed++
		o.session.delivered++
		if a.channel.commitWithin > 0 && o.unsaved.changes[q.place(a.entry.number)] != nil {
			o.unsaved.commitWithin(a.channel.commitWithin)
		}
	case outcome.Error.Code == Refused:
		r.Channel, r.Recipient = q.channel, q.recipient // a damaged one has neither
		o.remove(q, at)
		o.bury(r, outcome.Error)
		q.trouble = trouble{}
		o.session.refused++
	default:
		q.failures, q.cause, q.heldUntil = q.failures+1, outcome.Error, time.Now().Add(hold)
		if a.alone || a.channel.connected == nil {
			q.failedAt = a.number
		}
	}
	o.amend(q.address, func(kept *ledger) { kept.Last, kept.Hold = outcome, hold })
	if _, awaited := o.awaited[r.ID]; awaited {
		o.awaited[r.ID] = outcome
	}
	o.logChange(l, q, outcome)
}

// blames reports whether a message that failed on its own is what breaks the
// connection. A bad network must never look like that, so a failure is a strike only
// if it came promptly, and on a connection that had carried others or held for a while.
func (l *lane) blames(a attempt) bool {
	q := a.queue
	proven := l.passed > q.passedBefore || a.began.Sub(l.connected) >= steady
	q.aloneFailures, q.passedBefore = q.aloneFailures+1, l.passed
	if proven && time.Since(a.began) < promptHangUp {
		q.strikes++
	}
	return q.strikes >= maxStrikes
}

// logChange says when deliveries stop and when they resume, and nothing in between.
func (o *Outbox) logChange(l *lane, q *queue, outcome *Outcome) {
	switch {
	case outcome.OK && q.logged:
		q.logged = false
		o.options.Logger.Info("messages are getting through again", "to", q.String())
	case q.failures == 1 && !q.logged && (l.loggedAt.IsZero() || time.Since(l.loggedAt) >= logGap):
		q.logged, l.loggedAt = true, time.Now()
		o.options.Logger.Warn("messages are not getting through; will keep trying", "to", q.String(),
			"cause", outcome.Error.Message, "fix", cmp.Or(outcome.Error.Hint, "see `edgeclaw channel status`"))
	}
}

// backOff has jitter, which keeps a fleet from coming back all at once.
func backOff(failures int) time.Duration {
	longest := min(firstRetry<<min(failures-1, 20), slowestRetry)
	return longest - rand.N(longest/4)
}

// signal wakes whoever waits on a channel with room for one.
func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
