package commands

import (
	"context"
	"encoding/json"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/shutdown"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// headStart lets quick scripts run in order, while a slow one holds up the next no longer.
	headStart = time.Second
	// slowAtOnce is how many calls of one slow tool may run side by side.
	slowAtOnce = 16
	// storeRetry is how often a store that refuses a change is tried again.
	storeRetry = 5 * time.Second
)

const interruptedHint = "it may have taken effect, and is not run again: look before you send it with a new id; " +
	"a flash recovers by its journal, which `edgeclaw peripheral history` shows, and a workflow resumes; an event reports each"

// resume takes up a command that an earlier process left unanswered.
func (s *Service) resume(e *entry) {
	if e.turn != nil {
		s.change(e, e.pending)
		return
	}
	e.cancel(nil)
	s.conclude(e, s.abandoned(e))
}

// abandoned answers a command that may have run in an earlier process.
func (s *Service) abandoned(e *entry) tools.Reply {
	cut := tools.Errorf(tools.Interrupted, "edgeclaw went down while %s ran", e.Tool)
	if e.Epoch != s.epoch {
		cut.Message = "the state was put back to a copy from before " + e.Tool + " was answered"
	}
	return tools.Failure(e.ID, cut.WithHint(interruptedHint))
}

// change takes a stored command to its answer, or leaves it queued if edgeclaw stops first.
func (s *Service) change(e *entry, own *pending) {
	defer own.cancel(nil)
	run := &attempt{Service: s, entry: e, own: own, start: own.start}
	reply := run.try()
	run.release()
	switch stopping := shutdown.Underway(own.ctx); {
	case reply.OK:
	case stopping && !run.began:
		run.unmark()
		return // with its turn, so that none behind it starts
	case !run.began && own.ctx.Err() != nil:
		reply = tools.Failure(e.ID, errCancelled())
	case stopping && reply.Error.Code == tools.Cancelled:
		reply.Error.Code, reply.Error.Hint = tools.Interrupted, interruptedHint
		reply.Error.Message = "edgeclaw was stopped while " + e.Tool + " ran: " + reply.Error.Message
	case own.ctx.Err() != nil && reply.Error.Message == context.Canceled.Error():
		reply.Error.Message, reply.Error.Hint = "the command was cancelled while "+e.Tool+" ran", "a part of it may be done"
	case run.began && reply.Error.Code == tools.Busy && (own.turn.slow || len(reply.Error.Details) > 0):
		reply.Error.Code = tools.Failed // busy invites a repeat, and a part of it may be done
	}
	// The next may start meanwhile: this one is marked as started, or has done nothing.
	s.order.leave(own.turn)
	s.conclude(e, reply)
}

// attempt is one command's way through the gate.
type attempt struct {
	*Service
	entry   *entry
	own     *pending
	request tools.Request
	action  *tools.Action // nil if it waits for approval, which may add to it
	start   *start        // once the store has it as started
	began   bool
	held    []func()
}

func (a *attempt) release() {
	a.start.end()
	for _, release := range a.held {
		release()
	}
}

func (a *attempt) try() tools.Reply {
	ctx, e := a.own.ctx, a.entry
	err := a.order.await(ctx, a.own.turn)
	if err == nil {
		err = a.checkFresh(ctx, e)
	}
	if err == nil {
		err = a.checkFence(e)
	}
	if a.start != nil {
		a.request = a.start.request
	} else if err == nil {
		a.request, err = a.storedRequest(e)
	}
	if err != nil {
		return tools.Failure(e.ID, err)
	}
	if action, asks, _ := a.options.Gate.Preview(e.sender(), a.request); !asks {
		a.action = &action
	} else {
		a.unmark() // policy has changed since its arrival
		a.locked(func() { a.own.asking = true })
		a.order.stepAside(a.own.turn)
	}
	return a.call(ctx, e, a.request, a.begin)
}

// begin runs after any approval, and is the last moment at which nothing has happened.
func (a *attempt) begin(bool) error {
	ctx, turn := a.own.ctx, a.own.turn
	a.locked(func() { a.own.asking = false })
	if err := a.order.stepBack(ctx, turn); err != nil {
		return err
	}
	if turn.slow {
		release, err := a.slots.take(ctx, a.entry.Tool, slowAtOnce)
		if err != nil {
			return err
		}
		a.held = append(a.held, release)
	}
	if err := a.markStarted(ctx, a.action == nil || turn.slow); err != nil {
		return err
	}
	if turn.slow {
		timer := time.AfterFunc(headStart, func() { a.order.loosen(turn) })
		a.held = append(a.held, func() { timer.Stop() })
	}
	return nil
}

func (s *Service) storedRequest(e *entry) (request tools.Request, err error) {
	body, err := s.readBody(e)
	if err == nil && json.Unmarshal(body, &request) != nil {
		err = tools.Errorf(tools.Failed, "the stored request is missing").WithHint("nothing was run; send it with a new id")
	}
	return request, err
}

// storedUses gives none to a request that the gate now refuses: it is refused again when it runs.
func (s *Service) storedUses(e *entry) uses {
	request, _ := s.storedRequest(e)
	action, _, err := s.options.Gate.Preview(e.sender(), request)
	if err != nil {
		return uses{}
	}
	return s.usesOf(action)
}

func (s *Service) call(ctx context.Context, e *entry, request tools.Request, beforeRun func(changes bool) error) tools.Reply {
	report, end := s.line.Progress(request.ID)
	defer end()
	return s.options.Gate.CallWith(tools.WithProgress(ctx, report), e.sender(), request, tools.Terms{BeforeRun: beforeRun})
}
