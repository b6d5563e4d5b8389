package cron

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// runsBucket holds a ring of keptRuns slots for each job.
	runsBucket = "cron_runs"
	keptRuns   = 50
	// keptResult is how many bytes of a reply the history has.
	keptResult = 1 << 10
)

// outcome is how a run ended.
type outcome struct {
	Time       time.Time       `json:"time"`
	ID         string          `json:"id"`
	DurationMS int64           `json:"duration_ms,omitempty"`
	Retries    int             `json:"retries,omitempty"`
	Manual     bool            `json:"manual,omitempty"`
	OK         bool            `json:"ok"`
	Result     json.RawMessage `json:"result,omitempty"`
	Error      *tools.Error    `json:"error,omitempty"`
}

func (o *outcome) status() string {
	if o.OK {
		return "ok"
	}
	return "error"
}

// bare leaves out results and messages, which can quote a job's arguments.
func (o outcome) bare() outcome {
	o.Result, o.Error = nil, bareError(o.Error)
	return o
}

func bareError(err *tools.Error) *tools.Error {
	if err == nil {
		return nil
	}
	return tools.Errorf(err.Code, "only the job's maker and the host's user see why")
}

func (r *record) remember(run outcome) {
	run.Result = tools.Clip(run.Result, keptResult)
	if err := run.Error; err != nil {
		run.Error = &tools.Error{
			Code: err.Code, Message: plaintext.Shorten(err.Message, keptResult), Hint: plaintext.Shorten(err.Hint, keptResult), Details: tools.Clip(err.Details, keptResult),
		}
	}
	if len(r.unsaved) == keptRuns {
		r.unsaved = slices.Delete(r.unsaved, 0, 1)
	}
	r.LastRun, r.unsaved, r.Runs, r.dirty = &run, append(r.unsaved, run), r.Runs+1, true
}

func (r *record) slot(run int64) []byte {
	return fmt.Appendf(nil, "%s/%s/%02d", r.bucket(), r.Job.Name, run%keptRuns)
}

func (r *record) putHistory(tx *bolt.Tx) error {
	for i, run := range r.unsaved {
		if err := store.Put(tx, runsBucket, r.slot(r.Runs-int64(len(r.unsaved)-i)), run); err != nil {
			return err
		}
	}
	return nil
}

func (r *record) eraseHistory(tx *bolt.Tx) error {
	for run := range int64(keptRuns) {
		if err := store.Delete(tx, runsBucket, r.slot(run)); err != nil {
			return err
		}
	}
	return nil
}

// history is newest first. A damaged entry is left out.
func (r *record) history(tx *bolt.Tx) []outcome {
	runs := slices.Clone(r.unsaved)
	slices.Reverse(runs)
	for run := r.Runs - int64(len(runs)) - 1; run >= max(0, r.Runs-keptRuns); run-- {
		if stored, found, _ := store.Get[outcome](tx, runsBucket, r.slot(run)); found {
			runs = append(runs, stored)
		}
	}
	return runs
}

type runsArgs struct {
	Name  string `json:"name" alias:"job_id,id"`
	Limit int    `json:"limit,omitempty" default:"10" min:"1"`
}

// runView has a run under other projects' keys too.
type runView struct {
	outcome
	JobID      string    `json:"job_id"`
	Status     string    `json:"status"`
	StartedAt  time.Time `json:"started_at"`
	FinishedAt time.Time `json:"finished_at"`
	Output     string    `json:"output"`
}

func (r *record) showRun(run outcome, who tools.Principal) runView {
	if !who.SpeaksFor(r.Maker) {
		run = run.bare()
	}
	took := time.Duration(run.DurationMS) * time.Millisecond
	return runView{run, r.Job.Name, run.status(), run.Time, run.Time.Add(took).Round(time.Second), plaintext.Shorten(readable(run), 500)}
}

type runList struct {
	Runs []runView `json:"runs"`
}

func (s *Scheduler) runs(ctx context.Context, args runsArgs) (*runList, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r, err := s.find(args.Name)
	if err != nil {
		return nil, err
	}
	list := &runList{Runs: []runView{}}
	return list, s.options.Store.View(func(tx *bolt.Tx) error {
		runs := r.history(tx)
		for _, run := range runs[:min(len(runs), args.Limit)] {
			list.Runs = append(list.Runs, r.showRun(run, tools.Caller(ctx)))
		}
		return nil
	})
}
