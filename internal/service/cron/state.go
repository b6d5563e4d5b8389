package cron

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/service/outbox"
	"github.com/edgeclaw/edgeclaw/internal/sorting"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/tools"
)

// The config's jobs have a bucket of their own, so that one never overwrites an
// added job of the same name.
const (
	addedBucket  = "cron"
	configBucket = "cron_config"
)

// record is a job and what has become of it. Its exported fields are stored.
type record struct {
	Job     Job             `json:"job"`
	Maker   tools.Principal `json:"maker"`
	Created time.Time       `json:"created,omitzero"`
	Epoch   uint64          `json:"epoch,omitempty"`
	Timing  timing          `json:"timing"`
	// Paused says why the job is, if it is.
	Paused string `json:"paused,omitempty"`
	// Waiting is a run that has come due and has had no effect yet.
	Waiting *waiting `json:"waiting,omitempty"`
	// Unfinished is the id of a run that may have had an effect, and whose end was not saved.
	Unfinished string `json:"unfinished,omitempty"`
	// UnfinishedSince is when that run began.
	UnfinishedSince time.Time `json:"unfinished_since,omitzero"`
	results

	fromConfig bool
	dirty      bool
	savedNext  time.Time
	// idleUntil is when its next run is due, on the steady clock, if that is known.
	idleUntil time.Time
}

type waiting struct {
	ID      string    `json:"id"`
	Since   time.Time `json:"since"`
	Retries int       `json:"retries,omitempty"`
	// Asked is true when a person has been asked to approve it.
	Asked bool `json:"asked,omitempty"`
}

// results are what a job's runs leave behind.
type results struct {
	LastRun *outcome `json:"last_run,omitempty"`
	// LastDelivery is an outcome that the outbox does not know, such as a refusal.
	LastDelivery *outbox.Outcome `json:"last_delivery,omitempty"`
	Runs         int64           `json:"runs,omitempty"`
	Failures     int             `json:"failures,omitempty"` // in a row
	Told         told            `json:"told,omitzero"`

	unsaved []outcome // the end of the history
}

func (r *record) bucket() string {
	if r.fromConfig {
		return configBucket
	}
	return addedBucket
}

func (r *record) enabled() bool { return r.Paused == "" && !r.Job.Disabled }

func (r *record) put(tx *bolt.Tx) error {
	stored := *r
	if r.fromConfig {
		// The rest may hold a secret, and is read from the config anyway.
		stored.Job = Job{Name: r.Job.Name, Schedule: r.Job.Schedule, Timezone: r.Job.Timezone, OneShot: r.Job.OneShot}
	}
	if err := r.putHistory(tx); err != nil {
		return err
	}
	return store.Put(tx, r.bucket(), []byte(r.Job.Name), stored)
}

func (r *record) erase(tx *bolt.Tx) error {
	if err := r.eraseHistory(tx); err != nil {
		return err
	}
	return store.Delete(tx, r.bucket(), []byte(r.Job.Name))
}

// load reads the jobs on first use. Like everything in this file it needs s.mu.
func (s *Scheduler) load() error {
	if s.jobs != nil {
		return nil
	}
	s.epoch = s.options.Store.Epoch()
	var added, remembered map[string]*record
	err := s.options.Store.View(func(tx *bolt.Tx) error {
		added, remembered = s.readBucket(tx, addedBucket), s.readBucket(tx, configBucket)
		return nil
	})
	if err != nil {
		return fmt.Errorf("reading the jobs: %w", err)
	}
	if err := checkConfig(s.options.Jobs); err != nil {
		return err
	}
	s.jobs = added
	s.configure(s.options.Jobs, remembered)
	for _, r := range s.jobs {
		if r.Epoch != s.epoch {
			// A job with no times on record has none that could come twice, unless it names one.
			r.Timing.Restored = !r.Timing.finished() && (!r.Timing.Next.IsZero() || !r.Timing.schedule.at.IsZero() || r.Timing.schedule.once && !r.Created.IsZero())
			if r.Waiting != nil {
				r.Unfinished, r.UnfinishedSince, r.Waiting = r.Waiting.ID, r.Waiting.Since, nil
			}
			r.Epoch, r.Told, r.dirty = s.epoch, told{}, true
		}
	}
	return nil
}

// readBucket leaves a damaged record where it is, so that it stops no other job.
func (s *Scheduler) readBucket(tx *bolt.Tx, name string) map[string]*record {
	records := map[string]*record{}
	bucket := tx.Bucket([]byte(name))
	if bucket == nil {
		return records
	}
	cursor := bucket.Cursor()
	for key, _ := cursor.First(); key != nil; key, _ = cursor.Next() {
		stored, _, err := store.Get[record](tx, name, key)
		if err == nil {
			stored.Timing.schedule, err = stored.Job.schedule()
		}
		if err != nil {
			s.options.Logger.Error("a stored job cannot be read; add it again", "job", string(key), "error", err)
			continue
		}
		stored.fromConfig, stored.savedNext = name == configBucket, stored.Timing.Next
		if stored.Told.Unsure {
			stored.Told = told{Digest: unknown}
		}
		s.shareZone(&stored)
		records[string(key)] = &stored
	}
	return records
}

// save writes all that has changed in one commit, with whatever also writes.
// also may be nil, and may run more than once.
func (s *Scheduler) save(also func(*bolt.Tx) error) error {
	changed := s.sorted(func(r *record) bool { return r.dirty })
	if len(changed)+len(s.obsolete) == 0 && also == nil {
		return nil
	}
	err := s.options.Store.Update(func(tx *bolt.Tx) error {
		for _, r := range s.obsolete {
			if err := r.erase(tx); err != nil {
				return err
			}
		}
		for _, r := range changed {
			if err := r.put(tx); err != nil {
				return err
			}
		}
		if also == nil {
			return nil
		}
		return also(tx)
	})
	for _, r := range changed {
		if r.savedNext = r.Timing.Next; err == nil {
			r.dirty, r.unsaved = false, nil
		}
	}
	if err == nil {
		s.obsolete, s.saveFailing, s.nextSave = nil, false, time.Now().Add(savePeriod)
		return nil
	}
	if !s.saveFailing {
		s.options.Logger.Error("the jobs' state was not saved, and no job that changes something can run until it is", "error", err)
	}
	s.saveFailing, s.nextSave = true, time.Now().Add(saveRetry)
	return err
}

// saveOrRetry is save where a failure can wait: the scheduler's loop tries again.
func (s *Scheduler) saveOrRetry() { _ = s.save(nil) }

// sorted returns the chosen jobs in the order of their names.
func (s *Scheduler) sorted(chosen func(*record) bool) (jobs []*record) {
	for _, r := range s.jobs {
		if chosen(r) {
			jobs = append(jobs, r)
		}
	}
	sorting.Sort(jobs, func(a, b *record) int { return strings.Compare(a.Job.Name, b.Job.Name) })
	return jobs
}

// current reports whether r has been neither removed nor taken over by another maker.
func (s *Scheduler) current(r *record) bool { return s.jobs[r.Job.Name] == r }

// shareZone has all jobs use one copy of a zone's rules, which outweigh the rest of a job.
// It is the first that was read.
func (s *Scheduler) shareZone(r *record) {
	if c := r.Timing.schedule.calendar; c != nil {
		c.zone = cmp.Or(s.zones[r.Job.Timezone], c.zone)
		s.zones[r.Job.Timezone] = c.zone
	}
}
