package outbox

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/sorting"
	"github.com/edgeclaw/edgeclaw/tools"
)

// maxRows is how many recipients a status lists.
const maxRows = 50

type status struct {
	// Running is whether a daemon is delivering.
	Running  bool     `json:"running"`
	Waiting  int      `json:"waiting"`
	Bytes    int      `json:"bytes"`
	Dropped  int      `json:"dropped"`
	Quota    Quota    `json:"quota"`
	Channels []string `json:"channels"`
	// Recipients are for the host's own user alone, the longest queue first.
	Recipients []row `json:"recipients,omitempty"`
}

type row struct {
	Channel   string `json:"channel"`
	Recipient string `json:"recipient"`
	State
	// Blocked says why messages wait.
	Blocked *tools.Error `json:"blocked,omitempty"`
}

func (o *Outbox) isRunning() bool {
	select {
	case <-o.running:
		return true
	default:
		return false
	}
}

func (o *Outbox) status(withRecipients bool) status {
	s := status{Running: o.isRunning(), Dropped: o.losses.Dropped, Quota: o.quota}
	s.Waiting, s.Bytes = o.totals()
	s.Channels = slices.DeleteFunc(slices.Sorted(maps.Keys(o.channels)), func(name string) bool { return name == ReplyChannel })
	if !withRecipients {
		return s
	}
	rows := map[address]row{}
	for of := range o.ledgers {
		rows[of] = row{of.channel, of.recipient, o.state(of), nil}
	}
	for q := range o.allQueues {
		of := q.account()
		state := o.state(of)
		if of.channel == ReplyChannel {
			state.Waiting = o.lanes[ReplyChannel].count
		}
		rows[of] = row{of.channel, of.recipient, state, cmp.Or(rows[of].Blocked, o.blocked(q))}
	}
	s.Recipients = sorting.Sorted(maps.Values(rows), func(a, b row) int {
		return cmp.Or(b.Waiting-a.Waiting, b.Dropped-a.Dropped, strings.Compare(a.Channel, b.Channel), strings.Compare(a.Recipient, b.Recipient))
	})[:min(len(rows), maxRows)]
	return s
}

func (o *Outbox) blocked(q *queue) *tools.Error {
	switch {
	case o.session != nil && o.channels[q.channel].offline():
		return cmp.Or(o.session.offline, tools.Errorf(tools.Unavailable, "not connected to the MQTT broker").WithHint("the log says what is in the way"))
	case q.held() && q.cause != nil:
		cause := *q.cause
		cause.Message += fmt.Sprintf("; the next try is in %v", time.Until(q.heldUntil).Round(time.Second))
		return &cause
	}
	return q.cause
}

type fullStatus struct {
	status
	DeadLetters int `json:"dead_letters"`
}

func (o *Outbox) showStatus(ctx context.Context, _ struct{}) (full fullStatus, err error) {
	who := tools.Caller(ctx)
	if err := cmp.Or(o.load(), o.viewDead(who, func(deadLetter) { full.DeadLetters++ })); err != nil {
		return full, err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	full.status = o.status(operates(who))
	return full, nil
}

type drainArgs struct {
	Seconds int `json:"seconds,omitempty" default:"60" min:"1" max:"3600" jsonschema:"start no send after this long"`
}

// drainAll fails unless everything was delivered.
func (o *Outbox) drainAll(ctx context.Context, args drainArgs) (drained, error) {
	result, err := o.drain(ctx, "", time.Duration(args.Seconds)*time.Second)
	result.Recipients = slices.DeleteFunc(result.Recipients, func(r row) bool { return r.Waiting == 0 || !operates(tools.Caller(ctx)) })
	if err != nil || result.Waiting+result.Refused == 0 {
		return result, err
	}
	failure := tools.Errorf(tools.Unavailable, "%d delivered, %d still waiting, %d refused for good", result.Delivered, result.Waiting, result.Refused)
	if failure.Hint = "what waits is kept: drain again, or run the daemon"; result.Refused > 0 {
		failure.Hint = "`edgeclaw channel dead` says why"
	} else if result.Running {
		failure.Hint = "the daemon keeps trying"
	}
	return result, failure.WithDetails(result)
}
