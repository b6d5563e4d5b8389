package cron

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/service/workflow"
	"github.com/edgeclaw/edgeclaw/internal/shutdown"
	"github.com/edgeclaw/edgeclaw/tools"
)

// run is one run of a job, with all its attempts.
type run struct {
	waiting
	record *record
	job    Job // as it was when the run came due
	who    tools.Principal
	manual bool
	// notMade is why the run is only reported.
	notMade error
	cancel  context.CancelFunc
	claimed time.Time // on the steady clock
	// inherited is a run whose start an earlier process saved.
	inherited bool
	// resumable is a workflow, which goes on by itself after a restart.
	resumable bool
	partDone  atomic.Bool

	// These need s.mu. All but withdrawn are about the latest attempt.
	withdrawn  bool
	effect     bool // it may have changed something
	unrecorded bool // its start could not be saved
	began      time.Time
}

func (r *record) newRun(w waiting, notMade error) *run {
	return &run{waiting: w, record: r, job: r.Job, who: r.Maker, notMade: notMade}
}

// requestID is the same after a restart, so that a pending approval is found
// again, and new for each retry, so that one approval is good for one attempt.
func (u *run) requestID() string {
	if u.Retries == 0 {
		return u.ID
	}
	return fmt.Sprintf("%s.%d", u.ID, u.Retries)
}

// claim keeps other runs of the job out until u has been executed. It needs s.mu.
func (s *Scheduler) claim(ctx context.Context, u *run) context.Context {
	ctx, u.cancel = context.WithCancel(ctx)
	u.claimed = time.Now()
	s.running[u.job.Name], u.record.idleUntil = u, time.Time{}
	return ctx
}

// withdraw calls off a run that has had no effect yet, and further retries of
// one that has, because the job has changed, paused or gone. It needs s.mu.
func (s *Scheduler) withdraw(r *record) {
	if u := s.running[r.Job.Name]; u != nil && u.record == r && !u.manual && u.notMade == nil {
		if u.withdrawn = true; !u.effect {
			u.cancel()
		}
	}
	if w := r.Waiting; w != nil {
		if r.Waiting, r.dirty = nil, true; r.Timing.finished() {
			r.Waiting = &waiting{ID: newID(r.Job.Name), Since: w.Since} // a one-shot still has its run to come
		}
	}
}

// execute makes a claimed run and concludes it.
func (s *Scheduler) execute(ctx context.Context, u *run) outcome {
	defer u.cancel()
	var reply tools.Reply
	var resumed bool
	if u.inherited {
		reply, resumed = workflow.Await(ctx, s.options.Registry, u.who, u.ID)
	}
	if u.notMade != nil && !resumed {
		reply = tools.Failure("", u.notMade)
	}
	for again := u.notMade == nil; again; {
		reply = s.attempt(ctx, u)
		again = !reply.OK && s.awaitRetry(ctx, u, cause(reply.Error))
	}
	reply.ID = u.ID
	refusal := s.mayDeliver(u.job, u.who)

	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.wake()
	delete(s.running, u.job.Name)
	cutOff := !reply.OK && u.notMade == nil && ctx.Err() != nil
	switch {
	case resumed:
		u.notMade, u.effect = nil, true
	case u.inherited && ctx.Err() != nil, cutOff && u.resumable && u.effect && shutdown.Underway(ctx):
		return outcome{ID: u.ID, Error: reply.Error} // it stays unfinished, for the next process to report
	case !u.effect && (cutOff || u.withdrawn || u.manual && u.began.IsZero()):
		// Nothing has happened, so a caller who was refused leaves no mark on the
		// job. A scheduled run that is still wanted is in the record as waiting.
		return outcome{ID: u.ID, OK: reply.OK, Error: reply.Error}
	case cutOff && (!u.manual || shutdown.Underway(ctx)):
		reply = tools.Failure(u.ID, interruptedError())
	}
	return s.conclude(u, reply, refusal, ctx.Err() != nil)
}

func (s *Scheduler) attempt(ctx context.Context, u *run) tools.Reply {
	request := u.job.Request(u.requestID())
	action, asks, _ := s.options.Registry.Preview(u.who, request)
	if u.resumable = workflow.Name(&request, action, u.ID); asks && !u.manual {
		s.noteAsked(u)
	}
	if !u.manual {
		ctx = tools.WithProgress(ctx, u.noteProgress)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	limit, timedOut := u.job.timeout(), tools.Errorf(tools.Timeout, "the job did not finish in %s", u.job.Timeout)
	timer := time.AfterFunc(never, func() { cancel(timedOut) })
	defer timer.Stop()
	reply := s.options.Registry.CallWith(ctx, u.who, request, tools.Terms{BeforeRun: func(changes bool) error {
		err := s.beforeRun(u, changes)
		if limit > 0 {
			timer.Reset(limit)
		}
		return err
	}})
	if !reply.OK && errors.Is(context.Cause(ctx), timedOut) {
		timedOut.Details = reply.Error.Details
		reply.Error = timedOut.WithHint("raise its timeout; what it did until then stands")
	}
	return reply
}

// noteAsked saves the run's id, by which the next process finds its approval.
func (s *Scheduler) noteAsked(u *run) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !u.withdrawn && !u.Asked {
		u.Asked = true
		u.record.Waiting, u.record.dirty = new(u.waiting), true
		s.saveOrRetry()
	}
}

// beforeRun puts the start of a call that changes something on disk, so that no
// power cut can make it run twice.
func (s *Scheduler) beforeRun(u *run, changes bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if u.withdrawn {
		return tools.Errorf(tools.Cancelled, "the job has changed")
	}
	r, now := u.record, s.now()
	u.Since, u.began = now.reading, now.steady
	if !changes {
		return nil
	}
	held := r.Waiting
	if r.Unfinished, r.UnfinishedSince, r.dirty = u.ID, u.Since, true; !u.manual {
		r.Waiting = nil
	}
	if err := s.save(nil); err != nil {
		r.Unfinished, r.UnfinishedSince, r.Waiting, u.unrecorded = "", time.Time{}, held, true
		return unsaved("its start could not be saved", err)
	}
	u.effect = true
	return nil
}

func unsaved(what string, err error) error {
	return tools.Errorf(tools.Unavailable, "%s: %v", what, err).WithHint("check that the disk has room and is writable")
}

type runArgs struct {
	Name string `json:"name" alias:"job_id,id"`
}

// runNow is cron_run. It makes one attempt, and leaves the schedule as it is.
func (s *Scheduler) runNow(ctx context.Context, args runArgs) (*runView, error) {
	caller := tools.Caller(ctx)
	for ctx.Err() == nil {
		u, runCtx, err := s.claimByHand(ctx, args.Name)
		if err != nil {
			return nil, err
		}
		if u.inherited {
			if err := s.reportInherited(runCtx, u); err != nil {
				return nil, err
			}
			continue
		}
		ended := s.execute(runCtx, u)
		s.mu.Lock()
		shown := u.record.showRun(ended, caller)
		s.mu.Unlock()
		if shown.Error != nil {
			return nil, fmt.Errorf("job %q failed: %w", u.job.Name, shown.Error)
		}
		return &shown, nil
	}
	return nil, ctx.Err()
}

// reportInherited does not wait for a workflow, since there may be no daemon to go on with it.
func (s *Scheduler) reportInherited(ctx context.Context, u *run) error {
	reply, _ := workflow.Outcome(ctx, s.options.Registry, u.who, u.ID)
	if reply.Error == nil || reply.Error.Code != tools.Busy {
		s.execute(ctx, u)
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	u.cancel()
	delete(s.running, u.job.Name)
	s.wake()
	return reply.Error
}

// claimByHand gives first the run that a crash left, where no daemon has reported it.
func (s *Scheduler) claimByHand(ctx context.Context, name string) (*run, context.Context, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r, err := s.find(name)
	if err != nil {
		return nil, nil, err
	}
	if s.running[r.Job.Name] != nil {
		return nil, nil, tools.Errorf(tools.Busy, "job %q is running already", r.Job.Name).WithHint("cron_runs shows how it ends")
	}
	u := r.unfinishedRun()
	if r.Unfinished == "" {
		u = r.newRun(waiting{ID: newID(r.Job.Name), Since: s.now().reading}, nil)
		u.who, u.manual = r.Maker.And(tools.Caller(ctx)), true
	}
	return u, s.claim(ctx, u), nil
}
