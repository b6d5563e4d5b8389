package agent

import (
	"crypto/sha256"
	"maps"
	"slices"
	"sync"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// maxRepeats is in how many rounds a call may have the same outcome. The model is
	// warned after the second.
	maxRepeats   = 3
	repeatAdvice = "this is the same as last time, so answer now or do something else"
)

// repeats notices a model that goes round in circles. A call whose result changes is
// no repeat, and neither is one that follows some other effect.
type repeats struct {
	mu    sync.Mutex
	round int
	seen  map[digest]*sighting
	// refused are the calls that were denied or not approved in time. A model that
	// insists must not ring a person's phone in every round.
	refused map[digest]*tools.Error
	// In this round, stuck is a tool that has reached the limit, and fresh is whether
	// any call brought news.
	stuck string
	fresh bool
}

type digest [sha256.Size]byte

type sighting struct {
	outcome digest
	ok      bool
	// first and latest are rounds, and times is in how many it was seen.
	first, latest, times int
}

func digestOf(action tools.Action) digest {
	return sha256.Sum256(append([]byte(action.Tool+" "), action.Args...))
}

// refusal returns why a call is not to be made again, or nil.
func (r *repeats) refusal(action tools.Action) *tools.Error {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := digestOf(action)
	last := r.seen[key]
	if refusal := r.refused[key]; refusal != nil {
		if last != nil {
			r.count(action.Tool, last)
		}
		return refusal.WithHint("do not ask again; say that it was refused")
	}
	// Such a call's result is a new id each time, and running it sends the message twice.
	onlyStores := action.Changes() && !slices.ContainsFunc(action.Needs, func(c tools.Class) bool { return c != tools.Read && c != tools.Write })
	if last == nil || !last.ok || last.first == r.round || !onlyStores {
		return nil
	}
	r.count(action.Tool, last)
	return tools.Errorf(RepeatedCall, "not run, because this very call has just succeeded").WithHint("answer now, or do something else")
}

// note reports whether the call had this outcome in an earlier round too.
func (r *repeats) note(action tools.Action, reply tools.Reply, began bool) (repeated bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.seen == nil {
		r.seen, r.refused = map[digest]*sighting{}, map[digest]*tools.Error{}
	}
	key, outcome := digestOf(action), digest(sha256.Sum256(jsontext.Of(reply)))
	if !reply.OK && !began && (reply.Error.Code == tools.Denied || reply.Error.Code == tools.Expired) {
		r.refused[key] = tools.AsError(reply.Error)
	}
	if reply.OK && action.Changes() {
		maps.DeleteFunc(r.seen, func(other digest, _ *sighting) bool { return other != key })
	}
	last := r.seen[key]
	if last == nil || last.outcome != outcome {
		r.seen[key], r.fresh = &sighting{outcome: outcome, ok: reply.OK, first: r.round, latest: r.round, times: 1}, true
		return false
	}
	r.count(action.Tool, last)
	return last.times > 1
}

func (r *repeats) count(tool string, last *sighting) {
	if last.latest != r.round {
		last.latest, last.times = r.round, last.times+1
	}
	if last.times >= maxRepeats {
		r.stuck = tool
	}
}

// endRound fails if the round brought nothing but repeats, and too many of one.
func (r *repeats) endRound() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	stuck, fresh := r.stuck, r.fresh
	r.round, r.stuck, r.fresh = r.round+1, "", false
	if stuck == "" || fresh {
		return nil
	}
	return tools.Errorf(RepeatedCall, "the model made the same call of %s in %d rounds, and nothing changed", printable(stuck), maxRepeats).
		WithHint("ask in other words, or choose a larger model; to wait for a change, use a watch")
}
