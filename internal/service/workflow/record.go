package workflow

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// openBucket holds the unfinished workflows, and doneBucket the newest keepDone others.
	openBucket, doneBucket = "workflows", "workflows.done"
	keepDone               = 100
	// keptOutput is what a finished workflow's record keeps of all its steps' results.
	keptOutput = 8 << 10
)

// The statuses of steps and workflows.
const (
	pending     = "pending"
	waiting     = "waiting" // for approval
	running     = "running"
	succeeded   = "succeeded"
	completed   = "completed"
	failed      = "failed"
	interrupted = "interrupted"
	cancelled   = "cancelled"
	expired     = "expired"
)

// record is an unfinished workflow. Those nested in it are part of it, so that they
// are stored, resumed and cancelled as one.
type record struct {
	// Token is this run's alone. Its steps' request ids are made from it.
	Token     string          `json:"token"`
	ID        string          `json:"workflow_id"`
	Principal tools.Principal `json:"principal"`
	Epoch     uint64          `json:"epoch"`
	Plan      plan            `json:"plan"`
	Steps     []progress      `json:"steps"`
	Created   time.Time       `json:"created"`
	Saved     clock.Stamp     `json:"saved"`
	Cancelled bool            `json:"cancelled,omitempty"`
}

// progress is how far one step has come.
type progress struct {
	Status    string          `json:"status"`
	Output    json.RawMessage `json:"output,omitempty"`
	Error     *tools.Error    `json:"error,omitempty"`
	Started   time.Time       `json:"started_at,omitzero"`
	Completed time.Time       `json:"completed_at,omitzero"`
	// Effects is set before a step that changes something begins.
	Effects bool `json:"effects,omitempty"`
	// Inner is the steps of a nested workflow, while it runs.
	Inner []progress `json:"inner,omitempty"`
}

func (p progress) over() bool { return !slices.Contains([]string{pending, waiting, running}, p.Status) }

func fresh(p plan) []progress { return slices.Repeat([]progress{{Status: pending}}, len(p.Steps)) }

// run is a record in memory.
type run struct {
	mu sync.Mutex // for record and stored, which the goroutine that drives it may read freely
	record
	stored bool

	// These belong to the goroutine that drives it.
	durable bool // it is saved before each step
	overdue bool // only a person's approval lets it go on

	// These are under the runner's lock.
	resumed bool
	cancel  context.CancelFunc // nil while nothing drives it
	done    chan struct{}
}

// report is a workflow as callers see it.
type report struct {
	ID          string          `json:"workflow_id"`
	Name        string          `json:"name,omitempty"`
	Status      string          `json:"status"`
	Principal   tools.Principal `json:"principal,omitzero"`
	Resumed     bool            `json:"resumed,omitempty"`
	FailedSteps int             `json:"failed_steps"`
	Error       string          `json:"error,omitempty"`
	SavedTo     string          `json:"saved_to,omitempty"`
	Created     time.Time       `json:"created_at,omitzero"`
	Updated     time.Time       `json:"updated_at,omitzero"`
	Completed   time.Time       `json:"completed_at,omitzero"`
	Steps       []stepReport    `json:"steps,omitempty"`
}

type stepReport struct {
	Index     int             `json:"index"`
	Name      string          `json:"name,omitempty"`
	Tool      string          `json:"tool"`
	Arguments map[string]any  `json:"arguments,omitempty"` // only in the export
	Status    string          `json:"status"`
	Output    json.RawMessage `json:"output,omitempty"`
	Error     *tools.Error    `json:"error,omitempty"`
	Started   time.Time       `json:"started_at,omitzero"`
	Completed time.Time       `json:"completed_at,omitzero"`
}

func describe(p plan, steps []progress, status string) report {
	shown := report{ID: p.ID, Name: p.Name, Status: status}
	for i, s := range steps {
		shown.Steps = append(shown.Steps, stepReport{
			Index: i, Name: p.Steps[i].Name, Tool: p.Steps[i].Tool, Status: s.Status,
			Output: s.Output, Error: s.Error, Started: s.Started, Completed: s.Completed,
		})
		if s.Error != nil {
			shown.FailedSteps++
		}
	}
	return shown
}

func (w *run) report(status string) report {
	w.mu.Lock()
	defer w.mu.Unlock()
	shown := describe(w.Plan, w.Steps, status)
	shown.ID, shown.Principal, shown.Created, shown.Updated = w.ID, w.Principal, w.Created, w.Created
	for _, s := range w.Steps {
		shown.Updated = cmp.Or(s.Completed, s.Started, shown.Updated)
	}
	return shown
}

// within shares about size bytes among the results that exceed it, so that clipping
// the whole never drops a step.
func (r report) within(size int) report {
	if len(jsontext.Of(r.Steps)) <= size {
		return r
	}
	share := max(size/len(r.Steps), 128)
	r.Steps = slices.Clone(r.Steps)
	for i := range r.Steps {
		s := &r.Steps[i]
		if s.Output = tools.Clip(s.Output, share); s.Error != nil {
			shorter := *s.Error
			shorter.Details = tools.Clip(shorter.Details, share)
			s.Error = &shorter
		}
	}
	return r
}

// size is the bytes of results that steps hold.
func size(steps []progress) (total int) {
	for _, s := range steps {
		if total += len(s.Output) + size(s.Inner); s.Error != nil {
			total += len(s.Error.Details)
		}
	}
	return total
}

func wallTime() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }
