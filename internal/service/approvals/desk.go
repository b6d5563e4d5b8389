// Package approvals holds the calls that wait for a person.
//
// A request is stored before it is announced, and spent before its call runs. It
// outlives the process, and the same call finds it again, until its time is up.
package approvals

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/shutdown"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// Stage is the progress of a call that waits.
	Stage = "approval"
	// Wanted is the event of a new request.
	Wanted = "approval_wanted"
	// Decided is the event of its outcome.
	Decided = "approval_decided"

	maxOpen, maxOpenPerOrigin = 48, 16
	// maxArgs lets a request fit in one result, unclipped.
	maxArgs = 192 << 10
	// clockPoll is how often a wait looks whether the clock has been set.
	clockPoll = 5 * time.Second
)

// Options configure a [Desk].
type Options struct {
	Store *store.Store
	// ExpireAfter is the time from a request until its call must have begun.
	ExpireAfter time.Duration
	// Announce records an event in the transaction that makes it true.
	Announce func(tx *bolt.Tx, event string, request Request) error
	// Ended reports whether the call that left a request behind will not come back.
	// It must not use the desk, and may be nil.
	Ended  func(Request) bool
	Logger *slog.Logger
	// Now is [clock.Now] by default.
	Now func() clock.Stamp
}

// Desk keeps the requests. It is safe for concurrent use.
type Desk struct {
	options Options

	mu      sync.Mutex
	loaded  bool
	records []*record     // oldest first
	changed chan struct{} // closed and replaced at each change
}

// New returns a desk, which reads the store on first use.
func New(options Options) *Desk {
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	if options.Now == nil {
		options.Now = clock.Now
	}
	return &Desk{options: options, changed: make(chan struct{})}
}

// Ask is a [tools.Approver]. It returns once the call has an outcome.
func (d *Desk) Ask(ctx context.Context, action tools.Action) (approved bool, err error) {
	if action.Tool == AnswerTool {
		return true, nil // only a person gets this far, and an answer needs no approval
	}
	if ctx.Err() != nil {
		return false, ctx.Err()
	}
	r, shown, err := d.claim(action)
	if err != nil {
		return false, err
	}
	if shown.State == pending {
		tools.Report(ctx, tools.Progress{Stage: Stage, Note: fmt.Sprintf("%s waits up to %v for `edgeclaw approvals approve %s`", action.Tool, shown.Left(), shown.ID)})
	}
	for {
		d.mu.Lock()
		next := d.expire()
		over, err := d.outcome(ctx, r)
		r.held = !over
		changed := d.changed
		d.mu.Unlock()
		if over {
			return err == nil, err
		}
		sleep(ctx, changed, next)
	}
}

// claim finds the request that this call left behind, or makes one.
func (d *Desk) claim(action tools.Action) (*record, Request, error) {
	if action.Args = Visible(action.Args); len(action.Args) > maxArgs {
		return nil, Request{}, tools.Errorf(tools.TooLarge, "it needs approval, and its %d bytes of arguments are more than the %d that a person can be shown", len(action.Args), maxArgs).
			WithHint("send less in one call")
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.refresh(); err != nil {
		return nil, Request{}, err
	}
	call, open, fromOrigin := fingerprint(action), 0, 0
	for _, r := range d.records {
		// With no id, a call may be a new one, which an old refusal does not concern.
		if r.Call == call && !r.Told && !r.held && (r.open() || action.RequestID != "") {
			r.held = true
			return r, r.view(), nil
		}
		if r.open() {
			open++
			if r.Principal.Origin == action.Principal.Origin {
				fromOrigin++
			}
		}
	}
	if open >= maxOpen || fromOrigin >= maxOpenPerOrigin {
		return nil, Request{}, tools.Errorf(tools.Busy, "it needs approval, and %d calls wait for that already, %d of them from %s", open, fromOrigin, action.Principal.Origin).
			WithHint("`edgeclaw approvals list` shows them")
	}
	r, err := d.add(action, call)
	if err != nil {
		return nil, Request{}, fmt.Errorf("its request for approval could not be stored: %w", err)
	}
	return r, r.view(), nil
}

// outcome says whether the wait is over, and if so why the call may not run.
func (d *Desk) outcome(ctx context.Context, r *record) (over bool, _ error) {
	switch {
	case shutdown.Underway(ctx):
		return true, context.Cause(ctx)
	case ctx.Err() != nil && r.open():
		d.end(r, withdrawn, true)
		return true, ctx.Err()
	case r.State == pending, r.State == approved && !d.answerIsFresh(r):
		return false, nil
	case r.State == approved:
		spent := *r
		spent.close(used, true)
		if err := d.commit(r, spent, ""); err != nil {
			return true, fmt.Errorf("the use of its approval could not be stored: %w", err)
		}
		return true, nil
	}
	r.Told = true
	d.options.Store.Later(d.writer(*r, "")) // if lost, the same call is refused once more
	if r.State == denied {
		return true, tools.Errorf(tools.Denied, "a person denied it%s", r.Answer.because())
	}
	return true, tools.Errorf(tools.Expired, "it was not approved and run within %v", r.Limit).
		WithHint("send it again, and answer with `edgeclaw approvals`; expire_after under [approvals] sets the time")
}

// answerIsFresh is false after a reboot, until the clock shows how long the host was off.
func (d *Desk) answerIsFresh(r *record) bool {
	_, known := d.options.Now().Since(r.Answered)
	return known
}

// expire ends the requests whose time is up, and returns when to look again, or 0.
func (d *Desk) expire() (next time.Duration) {
	now := d.options.Now()
	for _, r := range d.records {
		if !r.open() {
			continue
		}
		age, known := now.Since(r.Asked)
		// The deadline only ever comes nearer, whatever the wall clock does next.
		if deadline := time.Now().Add(r.Limit - age); r.deadline.IsZero() || deadline.Before(r.deadline) {
			r.deadline = deadline
		}
		left := time.Until(r.deadline)
		if left <= 0 {
			d.end(r, expired, false)
			continue
		}
		if !known {
			left = min(left, clockPoll)
		}
		next = min(cmp.Or(next, left), left)
	}
	return next
}

// Run expires the requests for which no call waits, until ctx ends.
func (d *Desk) Run(ctx context.Context) {
	for ctx.Err() == nil {
		d.mu.Lock()
		if err := d.refresh(); err != nil {
			d.options.Logger.Error("the approvals could not be read", "error", err)
		}
		next := d.expire()
		changed := d.changed
		d.mu.Unlock()
		sleep(ctx, changed, next)
	}
}

func sleep(ctx context.Context, changed <-chan struct{}, limit time.Duration) {
	var due <-chan time.Time
	if limit > 0 {
		due = time.After(limit)
	}
	select {
	case <-ctx.Done():
	case <-changed:
	case <-due:
	}
}
