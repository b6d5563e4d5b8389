package watch

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/service/workflow"
	"github.com/edgeclaw/edgeclaw/tools"
)

// firing is an action that is due: the watch's own, or its on_clear.
type firing struct {
	*trigger
	clears bool
	// inherited is the id of a call that an earlier process began, and is all that such a firing has.
	inherited string
	// resumable is set for steps, which go on by themselves after a restart.
	resumable bool

	// withdraw is nil until it is in hand.
	withdraw context.CancelFunc
	phase    atomic.Int32
}

// A firing's phases. Whoever moves it on first decides whether it runs.
const (
	preparing int32 = iota
	asking
	begun
	withdrawn
)

func (f *firing) withdrawIfAsking() {
	if f.phase.CompareAndSwap(asking, withdrawn) {
		f.withdraw()
	}
}

func (f *firing) cancelUnlessBegun() {
	if f.phase.CompareAndSwap(preparing, withdrawn) || f.phase.CompareAndSwap(asking, withdrawn) {
		f.withdraw()
	}
}

func (f *firing) begin() bool {
	return f.phase.CompareAndSwap(preparing, begun) || f.phase.CompareAndSwap(asking, begun)
}

// call is the action that is running.
type call struct {
	who        tools.Principal
	generation int
}

func (w *watch) newID() string { return fmt.Sprint(w.token, "-", w.serial.Add(1)) }

func (w *watch) start(daemon context.Context, f *firing, finished chan<- bool) {
	ctx, cancel := context.WithCancel(daemon)
	f.withdraw = cancel
	go func() {
		defer cancel()
		saved := w.perform(ctx, f)
		// A pin does not say again that it has cleared, and a pump may wait to be stopped.
		for !saved && f.clears && f.phase.CompareAndSwap(begun, preparing) {
			saved = clock.Sleep(ctx, retryPause) == nil && w.perform(ctx, f)
		}
		finished <- saved
	}()
}

// perform reports false if the action had to be put off, for want of a disk.
func (w *watch) perform(ctx context.Context, f *firing) (saved bool) {
	if f.inherited != "" {
		w.seeOut(ctx, f)
		return true
	}
	before, cooled := w.ledger.read()
	action := &w.Action
	if f.clears {
		if action = w.OnClear; !before.Active {
			return true // its firing never happened
		}
	}
	id := w.newID()
	if action == nil {
		w.account(f, "")
		w.tell(news{})
		return true
	}
	reply, effects, unsaved := w.call(ctx, f, action, id)
	switch {
	case unsaved:
		w.ledger.change(func(s *state, until *time.Time) {
			s.Active, s.Baseline, s.Fired, s.Running, *until = before.Active, before.Baseline, before.Fired, "", cooled
		})
	case effects && f.resumable && !reply.OK && ctx.Err() != nil:
		return true // the next daemon sees it out
	case effects:
		if !reply.OK && ctx.Err() != nil {
			reply.Error = cutOff()
		}
		w.ledger.change(func(s *state, until *time.Time) { s.Running, *until = "", w.coolDown(f, *until) })
	case f.phase.Load() == withdrawn:
		w.ledger.change(func(s *state, _ *time.Time) { s.Asking = "" })
		return true
	case !reply.OK && ctx.Err() != nil:
		return true // it has had no effect, so the next daemon is free to fire
	default:
		w.account(f, "")
	}
	w.reportFiring(f, action, id, reply, effects, unsaved)
	return !unsaved
}

// seeOut reports a call that a restart cut off. Where that is a workflow it waits for
// its end, so that no other action of the watch runs beside it.
func (w *watch) seeOut(ctx context.Context, f *firing) {
	reply, resumed := workflow.Await(ctx, w.Registry, w.maker, f.inherited)
	switch {
	case resumed:
		w.ledger.change(func(_ *state, until *time.Time) { *until = w.coolDown(f, *until) })
	case ctx.Err() != nil:
		return
	default:
		reply = tools.Failure(f.inherited, cutOff())
	}
	w.reportInherited(f, reply)
}

// call has the firing on disk before any effect, or else makes no call.
func (w *watch) call(ctx context.Context, f *firing, action *Action, id string) (reply tools.Reply, effects, unsaved bool) {
	err := w.mayStand(w.rule)
	if err == nil && w.kind != "poll" { // a poll has just passed the gate
		err = w.mayRead(w.rule)
	}
	if err != nil {
		f.trigger = &trigger{} // nor may its report show the value
		return tools.Failure(id, err), false, false
	}
	if !action.calls() {
		return tools.Reply{OK: true}, false, false
	}
	request, err := action.request(f.values(w.Name))
	if err != nil {
		return tools.Failure(id, err), false, false
	}
	who := action.caller(w.maker, f.by)
	request.ID = id
	preview, asks, _ := w.Registry.Preview(who, request)
	if asks && f.phase.CompareAndSwap(preparing, asking) {
		request.ID = w.noteQuestion(id)
	}
	f.resumable = workflow.Name(&request, preview, request.ID)
	defer w.calling.Store(nil)
	reply = w.Registry.CallWith(ctx, who, request, tools.Terms{BeforeRun: func(changes bool) error {
		if !f.begin() {
			return errors.New("it was withdrawn")
		}
		w.calling.Store(&call{who, f.generation})
		if !changes {
			return nil
		}
		w.account(f, request.ID)
		err := w.Store.Update(w.ledger.put)
		effects, unsaved = err == nil, err != nil
		return err
	}})
	return reply, effects, unsaved
}

// noteQuestion returns the id under which to ask: that of a question which a
// restart cut short, if there is one, so that the person is not asked twice.
func (w *watch) noteQuestion(id string) string {
	w.ledger.change(func(s *state, _ *time.Time) {
		if s.Asking == "" {
			s.Asking = id
		}
		id = s.Asking
	})
	w.ledger.saveLater() // with the question itself
	return id
}

// account enters the firing in the ledger.
func (w *watch) account(f *firing, running string) {
	w.ledger.change(func(s *state, cooled *time.Time) {
		s.Active, s.Asking, s.Running, *cooled = w.level() && !f.clears, "", running, w.coolDown(f, *cooled)
		if f.clears {
			return
		}
		if s.Fired++; w.Changed && f.value != nil {
			s.Baseline = mark(f.value)
		}
	})
}

func (w *watch) coolDown(f *firing, cooled time.Time) time.Time {
	if f.clears {
		return cooled
	}
	return time.Now().Add(w.cooldown)
}

func cutOff() *tools.Error {
	return tools.Errorf(tools.Interrupted, "edgeclaw stopped while it ran, and it may have taken effect").
		WithHint("the watch does not repeat it")
}
