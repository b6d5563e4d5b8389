package outbox

import (
	"cmp"
	"container/list"
	"slices"
	"time"

	"github.com/edgeclaw/edgeclaw/tools"
)

type address struct{ channel, recipient string }

func (a address) String() string { return a.channel + ":" + a.recipient }

// account is what the address is counted under. All replies share one.
func (a address) account() address {
	if a.channel == ReplyChannel {
		a.recipient = "*"
	}
	return a
}

// entry stands for a message in memory.
type entry struct {
	number uint64
	size   int
}

// queue is one recipient's messages, oldest first. It is always in exactly one of
// three places: in a line, on its way, or resting on a timer.
type queue struct {
	address
	entries []entry
	bytes   int

	line   *list.List
	spot   *list.Element // in line
	flying bool
	rest   *time.Timer

	trouble
	logged bool // whether the log says that it is failing
}

// trouble is what has befallen a queue since one of its messages last left it.
type trouble struct {
	failures  int
	cause     *tools.Error
	failedAt  uint64    // the session's count of attempts when the last failure began
	heldUntil time.Time // at the receiver's own request

	// These are for a channel with a connection. See [lane.blames].
	aloneFailures, strikes int
	passedBefore           uint64
}

// lane is one channel's queues.
type lane struct {
	queues       map[string]*queue
	count, bytes int
	// Queues that have failed wait in a line of their own, so as to hold up no other.
	fresh, again     list.List
	flying, retrying int
	alone            bool // whether the one that is flying must stay so

	passed    uint64 // how many messages were delivered
	connected time.Time
	loggedAt  time.Time
}

// queueOf makes one if there is none, which must then be given a message.
func (o *Outbox) queueOf(to address) (*lane, *queue) {
	l := o.lanes[to.channel]
	if l == nil {
		l = &lane{queues: map[string]*queue{}, connected: time.Now()}
		o.lanes[to.channel] = l
	}
	q := l.queues[to.recipient]
	if q == nil {
		q = &queue{address: to}
		l.queues[to.recipient] = q
		o.lineUp(q)
	}
	return l, q
}

func (o *Outbox) index(to address, e entry) {
	l, q := o.queueOf(to)
	at, _ := q.find(e.number)
	q.entries = slices.Insert(q.entries, at, e)
	q.bytes, l.bytes, l.count = q.bytes+e.size, l.bytes+e.size, l.count+1
}

func (q *queue) find(number uint64) (at int, found bool) {
	return slices.BinarySearchFunc(q.entries, number, func(e entry, number uint64) int { return cmp.Compare(e.number, number) })
}

// remove takes out a message near the front, from memory and at the next save from disk.
func (o *Outbox) remove(q *queue, at int) {
	l, e := o.lanes[q.channel], q.entries[at]
	copy(q.entries[1:], q.entries[:at])
	q.entries = q.entries[1:]
	q.bytes, l.bytes, l.count = q.bytes-e.size, l.bytes-e.size, l.count-1
	o.unsaved.delete(q.place(e.number))
	if len(q.entries) == 0 && !q.flying {
		o.retire(q)
	}
}

func (o *Outbox) retire(q *queue) {
	q.leave()
	delete(o.lanes[q.channel].queues, q.recipient)
}

// leave takes the queue out of its line, or off its timer.
func (q *queue) leave() {
	if q.line != nil {
		q.line.Remove(q.spot)
	}
	if q.rest != nil {
		q.rest.Stop()
	}
	q.line, q.spot, q.rest = nil, nil, nil
}

func (o *Outbox) lineUp(q *queue) {
	q.leave()
	l := o.lanes[q.channel]
	if q.line = &l.fresh; q.failures > 0 && o.channels[q.channel].connected == nil {
		q.line = &l.again
	}
	q.spot = q.line.PushBack(q)
}

func (o *Outbox) restFor(q *queue, wait time.Duration) {
	q.leave()
	var timer *time.Timer
	timer = time.AfterFunc(wait, func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		if q.rest == timer {
			o.lineUp(q)
			o.dispatch()
		}
	})
	q.rest = timer
}

func (o *Outbox) allQueues(yield func(*queue) bool) {
	for _, l := range o.lanes {
		for _, q := range l.queues {
			if !yield(q) {
				return
			}
		}
	}
}

// rouse ends the back-off of the chosen queues, but not a wait that a receiver asked for.
func (o *Outbox) rouse(chosen func(*queue) bool) {
	for q := range o.allQueues {
		if q.rest != nil && chosen(q) && !q.held() {
			o.lineUp(q)
		}
	}
	o.dispatch()
}

func (q *queue) held() bool { return time.Now().Before(q.heldUntil) }
