package outbox

import (
	"cmp"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	maxLedgers = 256
	// maxNamed is how many recipients an event names.
	maxNamed = 16
	// Losses are reported at once and then, while they last, ever less often.
	firstReport, slowestReport = time.Minute, 4 * time.Hour
)

// ledger is what is remembered of a recipient when nothing waits for it.
type ledger struct {
	Dropped int           `json:"dropped,omitempty"`
	Last    *Outcome      `json:"last,omitempty"`
	Hold    time.Duration `json:"hold,omitempty"` // the wait that the last answer asked for
	Used    uint64        `json:"used"`           // the outbox's sequence at its last change
}

// amend changes a ledger. Past maxLedgers, the one longest unused goes.
func (o *Outbox) amend(of address, edit func(*ledger)) {
	of = of.account()
	if o.ledgers[of] == nil {
		if len(o.ledgers) >= maxLedgers {
			var stale address
			for a, kept := range o.ledgers {
				if o.ledgers[stale] == nil || kept.Used < o.ledgers[stale].Used {
					stale = a
				}
			}
			delete(o.ledgers, stale)
			o.unsaved.note(place{ledgerBucket, stale.String()}, nil)
		}
		o.ledgers[of] = &ledger{}
	}
	kept := o.ledgers[of]
	kept.Used = o.sequence
	edit(kept)
	o.unsaved.note(place{ledgerBucket, of.String()}, jsontext.Of(kept))
}

// makeRoom drops messages until the rest fit the quota: each time the oldest of
// whoever has the most waiting, so that a chatty recipient pushes out only its own.
func (o *Outbox) makeRoom() {
	for o.loaded.Load() {
		count, bytes := o.totals()
		if count <= o.quota.Messages && bytes <= o.quota.Bytes {
			return
		}
		q, at := o.heaviest(count <= o.quota.Messages), 0
		if q.flying && len(q.entries) > 1 {
			at = 1
		}
		o.remove(q, at)
		o.amend(q.address, func(kept *ledger) { kept.Dropped++ })
		o.losses.Dropped++
		o.countLoss(&o.losses.Overflow, q.address, nil)
	}
}

func (o *Outbox) totals() (count, bytes int) {
	for _, l := range o.lanes {
		count, bytes = count+l.count, bytes+l.bytes
	}
	return count, bytes
}

// heaviest breaks a tie by the fuller channel, and then by the older message.
func (o *Outbox) heaviest(byBytes bool) (heaviest *queue) {
	var most, mostInLane int
	for name, l := range o.lanes {
		for _, q := range l.queues {
			weight, inLane := len(q.entries), l.count
			if byBytes {
				weight, inLane = q.bytes, l.bytes
			}
			if weight == 0 {
				continue
			}
			if name == ReplyChannel {
				weight = inLane
			}
			if heaviest == nil || cmp.Or(weight-most, inLane-mostInLane, cmp.Compare(heaviest.entries[0].number, q.entries[0].number)) > 0 {
				heaviest, most, mostInLane = q, weight, inLane
			}
		}
	}
	return heaviest
}

// losses counts the messages that were not delivered.
type losses struct {
	Dropped int `json:"dropped,omitempty"` // ever
	// These are yet to be reported.
	Overflow tally `json:"overflow"`
	Dead     tally `json:"dead"`
}

type tally struct {
	Count      int            `json:"count"`
	Recipients map[string]int `json:"recipients,omitempty"`
	Error      *tools.Error   `json:"error,omitempty"` // the last
}

func (o *Outbox) countLoss(in *tally, of address, cause *tools.Error) {
	in.Count, in.Error = in.Count+1, cause
	if in.Recipients == nil {
		in.Recipients = map[string]int{}
	}
	if name := of.account().String(); in.Recipients[name] > 0 || len(in.Recipients) < maxNamed {
		in.Recipients[name]++
	}
	o.saveLosses()
}

func (o *Outbox) saveLosses() { o.unsaved.set(place{lossesBucket, "losses"}, jsontext.Of(o.losses)) }

// reporter paces one kind of report.
type reporter struct {
	event, warning, fix string
	tally               *tally
	quietUntil          time.Time
	gap                 time.Duration
}

// report returns when it should be called again, or the zero time.
func (o *Outbox) report(r *reporter, last bool) (again time.Time) {
	if !last && !o.loaded.Load() { // reading the backlog may add to the count
		return time.Time{}
	}
	o.mu.Lock()
	lost, now := *r.tally, time.Now()
	due := lost.Count > 0 && (last || !now.Before(r.quietUntil))
	if due {
		*r.tally = tally{}
		o.saveLosses()
	}
	o.mu.Unlock()
	if !due {
		if lost.Count > 0 {
			return r.quietUntil
		}
		return time.Time{}
	}
	if now.Sub(r.quietUntil) > slowestReport { // a new spell of losses
		r.gap = 0
	}
	r.gap = min(max(2*r.gap, firstReport), slowestReport)
	r.quietUntil = now.Add(r.gap)
	o.options.Logger.Warn(r.warning, "count", lost.Count, "recipients", lost.Recipients, "fix", r.fix)
	if o.options.Event != nil {
		o.options.Event(r.event, lost)
	}
	return time.Time{}
}
