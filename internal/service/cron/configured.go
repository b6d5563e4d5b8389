package cron

import (
	"fmt"
	"maps"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/tools"
)

func checkConfig(jobs []Job) error {
	named := map[string]bool{}
	for _, job := range jobs {
		if _, err := job.Fault(); err != nil {
			return fmt.Errorf("[[cron]] in the config: %w", err)
		}
		if named[job.Name] {
			return invalid("give each [[cron]] entry a name of its own", "the config has two jobs named %q", job.Name)
		}
		named[job.Name] = true
	}
	return nil
}

// Reload swaps the config's jobs. One whose times are the same keeps its rhythm,
// and a run that has begun finishes.
func (s *Scheduler) Reload(jobs []Job) error {
	if err := checkConfig(jobs); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.load(); err != nil {
		return err
	}
	earlier := maps.Clone(s.jobs)
	maps.DeleteFunc(earlier, func(_ string, r *record) bool { return !r.fromConfig })
	maps.DeleteFunc(s.jobs, func(_ string, r *record) bool { return r.fromConfig })
	for _, job := range jobs {
		if r := earlier[job.Name]; r != nil && (!r.Job.sameCall(job) || job.Disabled) {
			s.withdraw(r)
		}
	}
	// An added job that was hidden comes back when its rival has gone.
	err := s.options.Store.View(func(tx *bolt.Tx) error {
		for name, r := range s.readBucket(tx, addedBucket) {
			if earlier[name] != nil {
				s.jobs[name] = r
			}
		}
		return nil
	})
	s.configure(jobs, earlier)
	for _, r := range s.jobs {
		r.Epoch = s.epoch
	}
	s.saveOrRetry()
	s.notify()
	return err
}

// configure puts the config's jobs over the added ones. Each carries on from
// its earlier record, and the records that are left over become obsolete.
func (s *Scheduler) configure(jobs []Job, earlier map[string]*record) {
	for _, job := range jobs {
		if hidden := s.jobs[job.Name]; hidden != nil {
			s.options.Logger.Warn("a job in the config hides another of the same name", "job", job.Name)
			s.withdraw(hidden)
		}
		r := earlier[job.Name]
		if r == nil {
			r = &record{Maker: tools.Principal{Origin: tools.Config}, fromConfig: true}
		}
		if !r.Job.sameTimes(job) {
			r.Timing, r.dirty = newTiming(job), true
		}
		if job.Disabled {
			r.Timing.forget()
			r.Waiting, r.dirty = nil, r.dirty || !r.savedNext.IsZero()
		}
		r.Job, s.jobs[job.Name] = job, r
		s.shareZone(r)
		delete(earlier, job.Name)
	}
	for _, r := range earlier {
		s.withdraw(r)
		s.obsolete = append(s.obsolete, r)
	}
}
