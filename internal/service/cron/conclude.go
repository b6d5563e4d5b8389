package cron

import (
	"errors"
	"fmt"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/service/outbox"
	"github.com/edgeclaw/edgeclaw/tools"
)

// conclude records a run's reply and queues its delivery, in one commit unless
// the job is a frequent read. refusal is why it may not deliver. It needs s.mu.
func (s *Scheduler) conclude(u *run, reply tools.Reply, refusal error, stopping bool) outcome {
	r, now := u.record, s.now()
	ended := outcome{
		Time: u.Since.Truncate(time.Second), ID: u.ID, Retries: u.Retries, Manual: u.manual, OK: reply.OK, Result: reply.Result, Error: reply.Error,
	}
	if !u.began.IsZero() {
		ended.DurationMS = now.steady.Sub(u.began).Milliseconds()
	}
	news := s.account(u, ended)
	if s.active && r.enabled() && u.notMade == nil && (!u.manual || ended.OK) {
		r.Timing.skipDue(now) // or a slow job would never rest
	}
	durable := u.effect || u.manual || u.notMade != nil || stopping || news.Paused != "" ||
		r.Timing.schedule.once || r.enabled() && r.Timing.wait(now) >= savePeriod

	var message *outbox.Message
	if refusal != nil {
		s.noteRefusal(r, ended, refusal)
	} else if u.job.Deliver != nil {
		tell, mustSave := r.Told.update(u.job, ended, now.steady, durable)
		if durable = durable || mustSave; tell || news.Paused != "" {
			message, r.LastDelivery = new(compose(u.job, ended, news)), nil
		}
	}
	if s.current(r) && r.Job.DeleteAfterRun && r.Timing.finished() && ended.OK && !u.manual {
		delete(s.jobs, r.Job.Name)
		s.obsolete = append(s.obsolete, r)
		s.notify()
	}
	// The outbox can hold in memory what a full disk refuses.
	if (!durable || s.save(s.sender(r, message, news)) != nil) && message != nil {
		s.options.Outbox.PutLazy(*message)
	}
	for _, receive := range s.onResult {
		receive(u.job.Name, reply)
	}
	return ended
}

// news is what a run means for its job.
type news struct {
	Recovered bool   `json:"recovered,omitempty"`
	Paused    string `json:"paused,omitempty"`
}

// account enters a run in its job's record. It logs only when the job starts or
// stops failing, because the log is on the SD card too.
func (s *Scheduler) account(u *run, ended outcome) (n news) {
	r, log := u.record, s.options.Logger
	failing := r.LastRun != nil && r.LastRun.Error != nil
	if n.Recovered = failing && ended.OK; n.Recovered {
		log.Info("job works again", "job", r.Job.Name)
	} else if err := ended.Error; err != nil && (!failing || r.LastRun.Error.Code != err.Code) {
		log.Warn("job failed", "job", r.Job.Name, "error", err.Message, "hint", err.Hint)
	}
	r.remember(ended)
	if r.Unfinished == u.ID {
		r.Unfinished, r.UnfinishedSince = "", time.Time{}
	}
	if r.Waiting != nil && r.Waiting.ID == u.ID {
		r.Waiting = nil
	}
	switch {
	case ended.OK:
		r.Failures = 0
	case !u.manual && u.notMade == nil:
		if r.Failures++; r.Job.MaxFailures > 0 && r.Failures >= r.Job.MaxFailures && r.enabled() {
			r.Paused = fmt.Sprintf("it failed %d times in a row", r.Failures)
			n.Paused = r.Paused
			log.Error("job paused", "job", r.Job.Name, "reason", r.Paused, "hint", "`edgeclaw cron resume "+r.Job.Name+"` starts it again")
		}
	}
	return n
}

func (s *Scheduler) sender(r *record, message *outbox.Message, n news) func(*bolt.Tx) error {
	return func(tx *bolt.Tx) (err error) {
		if message != nil {
			err = s.options.Outbox.Put(tx, *message)
		}
		if n.Paused != "" && s.options.Announce != nil {
			err = errors.Join(err, s.options.Announce(tx, "job_paused", map[string]any{"job": r.Job.Name, "reason": n.Paused}))
		}
		return err
	}
}

func (s *Scheduler) noteRefusal(r *record, ended outcome, refusal error) {
	why := tools.AsError(refusal)
	if r.LastDelivery == nil || r.LastDelivery.OK {
		s.options.Logger.Warn("a job's replies are not delivered", "job", r.Job.Name, "error", why.Message, "hint", why.Hint)
	}
	r.LastDelivery = &outbox.Outcome{Time: ended.Time, ID: ended.ID, Error: why}
}
