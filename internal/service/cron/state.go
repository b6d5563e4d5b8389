package cron

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"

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
	Job    Job             `json:"job"`
	Maker  tools.Principal `json:"maker"`
	Timing timing          `json:"timing"`
	// Unfinished is the id of a run whose start was saved and whose end was not.
	Unfinished   string   `json:"unfinished,omitempty"`
	LastRun      *outcome `json:"last_run,omitempty"`
	LastDelivery *outcome `json:"last_delivery,omitempty"`

	fromConfig bool
	dirty      bool
	savedNext  time.Time
	queue      queue
}

// outcome is how a run or a delivery ended.
type outcome struct {
	Time   time.Time       `json:"time"`
	ID     string          `json:"id"`
	OK     bool            `json:"ok"`
	Result json.RawMessage `json:"result,omitempty"`
	Error  *tools.Error    `json:"error,omitempty"`
}

func (r *record) bucket() string {
	if r.fromConfig {
		return configBucket
	}
	return addedBucket
}

func (r *record) put(tx *bolt.Tx) error {
	stored := *r
	if r.fromConfig {
		// The rest may hold a secret, and is read from the config anyway.
		stored.Job = Job{Name: r.Job.Name, Schedule: r.Job.Schedule, Timezone: r.Job.Timezone}
	}
	return store.Put(tx, r.bucket(), []byte(r.Job.Name), stored)
}

// load reads the jobs on first use. Like everything in this file it needs s.mu.
func (s *Scheduler) load() error {
	if s.jobs != nil {
		return nil
	}
	var jobs, remembered map[string]*record
	err := s.options.Store.View(func(tx *bolt.Tx) error {
		jobs, remembered = s.readBucket(tx, addedBucket), s.readBucket(tx, configBucket)
		return nil
	})
	if err != nil {
		return fmt.Errorf("reading the jobs: %w", err)
	}
	for _, job := range s.options.Jobs {
		if err := job.Check(); err != nil {
			return fmt.Errorf("[[cron]] in the config: %w", err)
		}
		switch rival := jobs[job.Name]; {
		case rival == nil:
		case rival.fromConfig:
			return tools.Errorf(tools.InvalidArgs, "the config has two jobs named %q", job.Name).
				WithHint("give each [[cron]] entry a name of its own")
		default:
			s.options.Logger.Warn("a job in the config hides another of the same name", "job", job.Name)
		}
		jobs[job.Name] = newRecord(job, tools.Principal{Origin: tools.Config}, remembered[job.Name])
		jobs[job.Name].fromConfig = true
		delete(remembered, job.Name)
	}
	s.jobs, s.obsolete = jobs, slices.Collect(maps.Keys(remembered))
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
			stored.Timing.schedule, err = parseSchedule(stored.Job.Schedule, stored.Job.Timezone)
		}
		if err != nil {
			s.options.Logger.Error("a stored job cannot be read; add it again", "job", string(key), "error", err)
			continue
		}
		stored.savedNext = stored.Timing.Next
		records[string(key)] = &stored
	}
	return records
}

// newRecord takes a checked job. It carries on from an earlier one with the same
// times, or else a script that declares a job at each boot would keep it from running.
func newRecord(job Job, maker tools.Principal, earlier *record) *record {
	fresh := &record{Job: job, Maker: maker}
	if earlier == nil || !earlier.Job.sameTimes(job) {
		fresh.Timing.schedule, _ = parseSchedule(job.Schedule, job.Timezone)
		return fresh
	}
	fresh.Timing, fresh.savedNext = earlier.Timing, earlier.savedNext
	if earlier.Maker == maker {
		fresh.Unfinished, fresh.LastRun, fresh.LastDelivery = earlier.Unfinished, earlier.LastRun, earlier.LastDelivery
	}
	return fresh
}

// save writes all that has changed in one commit. The jobs go on if it fails.
func (s *Scheduler) save() {
	changed := slices.DeleteFunc(s.sorted(), func(r *record) bool { return !r.dirty })
	if len(changed)+len(s.obsolete) == 0 {
		return
	}
	s.savedAt = time.Now()
	err := s.options.Store.Update(func(tx *bolt.Tx) error {
		for _, name := range s.obsolete {
			if err := store.Delete(tx, configBucket, []byte(name)); err != nil {
				return err
			}
		}
		for _, r := range changed {
			if err := r.put(tx); err != nil {
				return err
			}
		}
		return nil
	})
	for _, r := range changed {
		r.dirty, r.savedNext = err != nil, r.Timing.Next
	}
	s.obsolete = nil
	if err != nil {
		s.options.Logger.Error("the jobs' state was not saved, so a restart may repeat a run", "error", err)
	}
}

func (s *Scheduler) sorted() []*record {
	return slices.SortedFunc(maps.Values(s.jobs), func(a, b *record) int { return strings.Compare(a.Job.Name, b.Job.Name) })
}

// current reports whether r has been neither removed nor replaced.
func (s *Scheduler) current(r *record) bool { return s.jobs[r.Job.Name] == r }
