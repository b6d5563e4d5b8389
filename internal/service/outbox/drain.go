package outbox

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/edgeclaw/edgeclaw/tools"
)

// drained is what one drain came to.
type drained struct {
	Delivered int `json:"delivered"`
	Refused   int `json:"refused"`
	status
}

// drain tries what waits, on one channel or on all, until each recipient has nothing
// left or has failed. It starts no send after limit. With no daemon it does the sending.
func (o *Outbox) drain(ctx context.Context, only string, limit time.Duration) (result drained, err error) {
	if err := o.load(); err != nil {
		return result, err
	}
	var s *session
	own := false
	select {
	case <-ctx.Done():
		return result, ctx.Err()
	case <-o.running:
	case o.turn <- struct{}{}:
		var end func()
		if s, end, err = o.begin(ctx, only); err != nil {
			return result, err
		}
		own = true
		disconnect := o.connect(ctx, s)
		defer disconnect()
		defer end()
	}
	o.mu.Lock()
	if s = o.session; s == nil {
		o.mu.Unlock()
		return result, tools.Errorf(tools.Unavailable, "edgeclaw is stopping").WithHint("what waits is kept for its next start")
	}
	var since uint64
	if !own {
		since, result.Delivered, result.Refused = s.attempts, -s.delivered, -s.refused
	}
	chosen := func(q *queue) bool { return cmp.Or(only, q.channel) == q.channel }
	o.rouse(chosen)
	o.mu.Unlock()

	// settled is whether no queue has a try to come.
	settled := func(awaitConnection bool) bool {
		for q := range o.allQueues {
			offline := !q.flying && o.channels[q.channel].offline()
			if chosen(q) && q.failedAt <= since && !q.held() && (!offline || awaitConnection && s.offline == nil) {
				return false
			}
		}
		return true
	}
	early := min(limit, connectPatience)
	done := o.await(ctx, s, early, func() bool { return settled(true) })
	if !done {
		o.mu.Lock()
		o.dispatch() // a connection may have come back unannounced
		o.mu.Unlock()
		done = o.await(ctx, s, limit-early, func() bool { return settled(false) })
	}
	if !done && own { // cutting off a slow server each time would never deliver
		o.await(ctx, s, httpTimeout, func() bool {
			s.paused = true
			return o.flying() == 0
		})
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	result.Delivered, result.Refused, result.status = result.Delivered+s.delivered, result.Refused+s.refused, o.status(true)
	return result, ctx.Err()
}

// connect brings up the connection for a drain, if anything waits for it.
func (o *Outbox) connect(ctx context.Context, s *session) (disconnect func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	needed := false
	for name, l := range o.lanes {
		needed = needed || l.count > 0 && s.covers(name) && o.channels[name].connected != nil
	}
	if !needed || o.options.Connect == nil {
		s.offline = tools.Errorf(tools.Unavailable, "not connected").WithHint("run `edgeclaw channel drain`")
		return func() {}
	}
	online, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	var connection sync.WaitGroup
	connection.Go(func() {
		if err := o.options.Connect(online); err != nil {
			o.mu.Lock()
			defer o.mu.Unlock()
			s.offline = tools.AsError(err)
			s.announce()
		}
	})
	return func() {
		hangUp()
		connection.Wait()
	}
}

func (o *Outbox) flying() (count int) {
	for _, l := range o.lanes {
		count += l.flying
	}
	return count
}

// await reports whether holds, which runs under the lock, came true in time.
func (o *Outbox) await(ctx context.Context, s *session, patience time.Duration, holds func() bool) bool {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		o.mu.Lock()
		done := o.session != s || holds()
		if s.changed == nil {
			s.changed = make(chan struct{})
		}
		changed := s.changed
		o.mu.Unlock()
		if done {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}
