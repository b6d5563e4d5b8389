package commands

import (
	"cmp"
	"context"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/tools"
)

// start is what must be on disk before a change has any effect: its mark in the
// ledger and its audit record. They share a commit, and share it with the
// command's arrival if nothing holds that up.
type start struct {
	request tools.Request
	write   func(*bolt.Tx) error
	// withdraw takes back the audit record, unless the call has begun.
	withdraw func()
}

// maxSharedArgs is below the length at which the gate shortens a text for its auditor,
// which would then not know the call, and record it again.
const maxSharedArgs = 256 << 10

// newStart leaves the audit record to the gate if action is nil or large.
func (s *Service) newStart(e *entry, request tools.Request, action *tools.Action) *start {
	asStarted := e.record
	asStarted.State = started
	audit, withdraw := func(*bolt.Tx) error { return nil }, func() {}
	if action != nil && action.Changes() && len(action.Args) < maxSharedArgs && s.options.Audit != nil {
		audit, withdraw = s.options.Audit.Expect(*action)
	}
	return &start{request, func(tx *bolt.Tx) error { return cmp.Or(e.write(tx, asStarted, nil), audit(tx)) }, withdraw}
}

// end may be called again, and on nil.
func (s *start) end() {
	if s != nil {
		s.withdraw()
	}
}

// markStarted waits for as long as the disk is full. waited is whether the command
// has had to since the gate judged it.
func (a *attempt) markStarted(ctx context.Context, waited bool) error {
	e := a.entry
	for warned := false; ; warned = true {
		if err := cmp.Or(context.Cause(ctx), a.checkFresh(ctx, e), a.stillAllowed(e, a.request, waited || warned)); err != nil {
			return err
		}
		err := a.storeStart()
		if err == nil {
			break
		}
		if !warned {
			a.options.Logger.Warn("a command waits until its start can be stored", "id", e.ID, "cause", err)
		}
		_ = clock.Sleep(ctx, storeRetry) // the loop looks at ctx
	}
	// The lock settles a race with a cancel, which says whether the command had started.
	var ended error
	a.locked(func() {
		if ended = context.Cause(ctx); ended == nil {
			a.began, e.State, a.queue.bytes, e.size = true, started, a.queue.bytes-e.size, 0
		}
	})
	return ended
}

func (a *attempt) storeStart() error {
	if a.start != nil {
		return nil
	}
	start := a.newStart(a.entry, a.request, a.action)
	if err := a.updateIfAdmitted(start.write); err != nil {
		start.end()
		return err
	}
	a.start = start
	return nil
}

// unmark stores as queued a command that was marked as started, and did not begin.
func (a *attempt) unmark() {
	if a.start == nil {
		return
	}
	a.start.end()
	a.start = nil
	// If this fails, a restart answers it as interrupted, which is safe.
	_ = a.options.Store.Finish(func(tx *bolt.Tx) error { return a.entry.write(tx, a.entry.record, a.request) })
}
