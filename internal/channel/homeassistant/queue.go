package homeassistant

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"github.com/edgeclaw/edgeclaw/tools"
)

type order struct {
	control
	action   string
	received time.Time
}

// queue runs one lane's orders, one at a time.
type queue struct {
	bridge  *Bridge
	arrived chan struct{}

	mu      sync.Mutex
	waiting []*order
	// asking is the order that waits for a person, and withdraw ends that.
	asking   *order
	withdraw context.CancelCauseFunc
}

// add always keeps the newest order, since that is what the person wants now. An "on"
// that waits an hour for approval must not keep its "off" waiting, or outlive it.
func (q *queue) add(o *order) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.asking != nil {
		if q.asking.object == o.object && q.asking.action == o.action {
			return
		}
		q.withdraw(replaced())
		q.asking = nil
	}
	if q.waiting = append(q.waiting, o); len(q.waiting) > maxWaiting {
		q.bridge.report(q.waiting[0], "", replaced())
		q.waiting = q.waiting[1:]
	}
	signal(q.arrived)
}

func replaced() error { return tools.Errorf(tools.Cancelled, "a later command took its place") }

func (q *queue) run(ctx context.Context) {
	var succeeded time.Time
	for ctx.Err() == nil {
		o := q.next()
		if o == nil {
			select {
			case <-q.arrived:
			case <-ctx.Done():
			}
			continue
		}
		// An "on" that only just got through leaves its "off" the time to follow.
		if succeeded.After(o.received) {
			o.received = succeeded
		}
		err := q.call(ctx, o)
		if q.bridge.report(o, "done", err); err == nil {
			succeeded = time.Now()
		}
	}
}

func (q *queue) next() (o *order) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) > 0 {
		o, q.waiting = q.waiting[0], q.waiting[1:]
	}
	return o
}

func (q *queue) call(daemon context.Context, o *order) error {
	// Nothing takes it up after a restart, so to the gate a stop is a cancel.
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(daemon))
	defer cancel(nil)
	defer context.AfterFunc(daemon, func() { cancel(nil) })()
	gate, who, request := q.bridge.options.Registry, tools.Principal{Origin: tools.MQTT}, o.requests[o.action]
	request.ID = "ha-" + rand.Text()[:12]
	late := tools.Errorf(tools.Expired, "%s was busy for %v", o.board, freshFor).WithHint("try again")
	if time.Since(o.received) >= freshFor {
		return late
	}
	_, asks, _ := gate.Preview(who, request) // the call meets any refusal again
	if asks {
		if !q.setAsking(o, cancel) {
			return replaced()
		}
		defer q.setAsking(nil, nil)
		q.bridge.report(o, "waiting for approval", nil)
	}
	expiry := time.AfterFunc(freshFor, func() { cancel(late) })
	expiry.Stop()
	defer expiry.Stop()
	reply := gate.CallWith(ctx, who, request, tools.Terms{BeforeRun: func(bool) error {
		if q.setAsking(nil, nil); asks { // whoever approves it wants it now
			o.received = time.Now()
		}
		expiry.Reset(freshFor - time.Since(o.received))
		return ctx.Err()
	}})
	if reply.OK {
		return nil
	}
	if cause, ours := errors.AsType[*tools.Error](context.Cause(ctx)); ours {
		return cause
	}
	return reply.Error
}

// setAsking reports whether no later order is waiting.
func (q *queue) setAsking(o *order, withdraw context.CancelCauseFunc) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.asking, q.withdraw = o, withdraw; len(q.waiting) > 0 {
		q.asking = nil
	}
	return len(q.waiting) == 0
}
