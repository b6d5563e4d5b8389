package commands

import (
	"context"
	"encoding/json"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

type cancellation struct {
	ID string `json:"id"`
	// Was is what the cancel found. A command that was running may still finish.
	Was     string `json:"was"`
	Warning string `json:"warning,omitempty"`
}

func errCancelled() error {
	return tools.Errorf(tools.Cancelled, "the command was cancelled before it started").WithHint("nothing was run")
}

// takeCancel passes no gate and no queue: it can end only what came the same way.
func (s *Service) takeCancel(c Command, own *entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.Key != "" { // the command may yet arrive, from whoever held it back
		s.void(own)
		s.signer(c.Key).void(c.Cancel, c.Signed)
		s.wakeClerk()
	}
	s.cancel(own.sender(), c.Cancel, func(found cancellation, err error) {
		result, _ := json.Marshal(found) // it has only text
		reply := tools.Reply{ID: c.ID, OK: true, Result: result}
		if err != nil {
			reply = tools.Failure(c.ID, err)
		}
		s.line.Answer(c.ID, encode(c.Key, reply))
		c.Safe()
	})
}

// cancel is called with the lock held, and so is report. For a queued change,
// that is once the store has had its answer, so that no restart can run it.
func (s *Service) cancel(who tools.Principal, id string, report func(cancellation, error)) {
	e := s.find(who, id)
	if e == nil {
		report(cancellation{}, tools.Errorf(tools.NotFound, "no command has the id %s", names.Quote(id)).
			WithHint("it has not arrived, is another key's, or was a read and is over; command_list shows the others"))
		return
	}
	found := cancellation{ID: id, Was: e.shownState()}
	switch {
	case e.pending == nil || e.answer != nil:
	case e.State == started:
		e.cancel(nil)
	case e.isRead:
		e.cancel(errCancelled())
	case s.stopping:
		report(found, tools.Errorf(tools.Unavailable, "edgeclaw is stopping, and keeps %s for its next start", id).
			WithHint("send the cancel again, or on the host run: edgeclaw call command_cancel id=%s", id))
		return
	default:
		e.cancel(errCancelled())
		e.whenAnswered = append(e.whenAnswered, func() {
			if e.pending != nil {
				found.Warning = "the cancel could not be stored yet; if edgeclaw restarts before the disk has room, send it again"
			}
			report(found, nil)
		})
		return
	}
	report(found, nil)
}

type cancelArgs struct {
	ID string `json:"id" min:"1" jsonschema:"the command's id"`
}

func (s *Service) cancelTool(ctx context.Context, args cancelArgs) (cancellation, error) {
	if err := s.load(); err != nil {
		return cancellation{}, err
	}
	type outcome struct {
		found cancellation
		err   error
	}
	reported := make(chan outcome, 1)
	var idle *entry
	s.locked(func() {
		if e := s.find(tools.Caller(ctx), args.ID); s.line == nil && e != nil && e.pending != nil {
			idle = e
		} else {
			s.cancel(tools.Caller(ctx), args.ID, func(found cancellation, err error) { reported <- outcome{found, err} })
		}
	})
	if idle != nil {
		return s.cancelIdle(idle)
	}
	select {
	case outcome := <-reported:
		return outcome.found, outcome.err
	case <-ctx.Done():
		return cancellation{}, ctx.Err()
	}
}

// cancelIdle is for a process that runs no commands. The reply waits in the outbox.
func (s *Service) cancelIdle(e *entry) (cancellation, error) {
	s.idleCancel.Lock()
	defer s.idleCancel.Unlock()
	if e.State != queued || e.Epoch != s.epoch {
		return cancellation{ID: e.ID, Was: e.shownState()}, nil // it will not run as it is
	}
	return cancellation{ID: e.ID, Was: string(queued)}, s.save(e, newAnswer(e.Key, tools.Failure(e.ID, errCancelled())))
}
