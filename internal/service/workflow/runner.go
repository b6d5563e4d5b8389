// Package workflow runs lists of tool calls, and takes them up after a restart.
//
// A workflow is written to the store before each step, from the moment that it may
// have an effect or wait for a person. One that only reads never touches the disk.
package workflow

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/internal/workspace"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	runTool = "workflow_run"
	// finishedEvent tells the end of a workflow that was resumed, whose caller has gone.
	finishedEvent = "workflow_finished"

	maxOpen, maxOpenPerOrigin = 32, 16

	tokenMark, tokenLength = "wf-", 12
)

// Options configure a [Runner].
type Options struct {
	Store    *store.Store
	Registry *tools.Registry
	// Workspace gets the exports.
	Workspace string
	// Announce records an event in the transaction that makes it true.
	Announce func(tx *bolt.Tx, event string, details any) error
	Logger   *slog.Logger
	// Now is [clock.Now] by default.
	Now func() clock.Stamp
}

// Runner runs workflows. It is safe for concurrent use.
type Runner struct {
	options Options
	exports exporter

	mu     sync.Mutex
	loaded bool
	open   []*run
}

// New returns a runner, which reads the store on first use.
func New(options Options) *Runner {
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	if options.Now == nil {
		options.Now = clock.Now
	}
	return &Runner{options: options, exports: exporter{workspace: workspace.New(options.Workspace)}}
}

// start is workflow_run.
func (r *Runner) start(ctx context.Context, p plan) (report, error) {
	switch outer := nestingOf(ctx); {
	case outer.depth >= maxDepth:
		return report{}, tooDeep()
	case outer.parent != nil:
		return outer.parent.nest(ctx, outer.index, p)
	}
	who := tools.Caller(ctx)
	found, err := r.check(&who, p)
	if err != nil {
		return report{}, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	w, err := r.admit(who, p, cancel)
	if err != nil {
		return report{}, err
	}
	w.durable = found.changes()
	return answer(r.drive(ctx, w))
}

// admit makes a new run, or hands over the caller's unfinished one of that id.
func (r *Runner) admit(who tools.Principal, p plan, cancel context.CancelFunc) (*run, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.load(); err != nil {
		return nil, err
	}
	fromOrigin := 0
	for _, w := range r.open {
		if w.Principal.Origin == who.Origin {
			fromOrigin++
		}
		if owner(w.Principal) != owner(who) {
			continue
		}
		named, driven := strings.EqualFold(w.ID, p.ID), w.cancel != nil
		// A job must not start its workflow again beside the one that a restart took up.
		twin := (named || w.resumed && driven) && bytes.Equal(jsontext.Of(w.Plan), jsontext.Of(p))
		switch {
		case twin && !driven:
			w.claim(cancel)
			return w, nil
		case twin || named:
			return nil, tools.Errorf(tools.Busy, "the workflow %s has not finished", w.ID).
				WithHint("workflow_list shows how far it is, and workflow_cancel ends it")
		}
	}
	if len(r.open) >= maxOpen || fromOrigin >= maxOpenPerOrigin {
		return nil, tools.Errorf(tools.Busy, "%d workflows have not finished, %d of them from %s", len(r.open), fromOrigin, who.Origin).
			WithHint("workflow_list shows them, and workflow_cancel ends one")
	}
	token := tokenMark + strings.ToLower(rand.Text()[:tokenLength])
	w := &run{record: record{
		Token: token, ID: cmp.Or(p.ID, token), Principal: who, Epoch: r.options.Store.Epoch(),
		Plan: p, Steps: fresh(p), Created: wallTime(),
	}}
	w.claim(cancel)
	r.open = append(r.open, w)
	return w, nil
}

// Ended reports whether requestID is that of a step whose workflow is over.
func (r *Runner) Ended(requestID string) bool {
	token, _, isStep := strings.Cut(requestID, ".")
	if !isStep || !strings.HasPrefix(token, tokenMark) || len(token) != len(tokenMark)+tokenLength {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.load() == nil && !slices.ContainsFunc(r.open, func(w *run) bool { return w.Token == token })
}

// owner leaves out a local caller's key, which only names the leases that it holds.
func owner(who tools.Principal) tools.Principal {
	if who.Origin.Local() {
		who.Key = ""
	}
	return who
}

// claim needs the runner's lock, and obliges the caller to drive w.
func (w *run) claim(cancel context.CancelFunc) { w.cancel, w.done = cancel, make(chan struct{}) }

// load needs r.mu.
func (r *Runner) load() error {
	if r.loaded {
		return nil
	}
	var open []*run
	err := r.options.Store.View(func(tx *bolt.Tx) error {
		return store.Each(tx, openBucket, func(_ []byte, saved record) bool {
			markCutOff(saved.Steps)
			open = append(open, &run{record: saved, stored: true, durable: true, resumed: true})
			return true
		})
	})
	if err == nil {
		r.open, r.loaded = open, true
	}
	return err
}

// drive takes w to its end or, if edgeclaw is stopping, as far as it gets.
func (r *Runner) drive(ctx context.Context, w *run) (report, error) {
	var (
		status string
		err    error
	)
	if w.resumed {
		w.durable = true
		status, err = r.mayResume(ctx, w)
	}
	if err == nil {
		status, err = (&level{Runner: r, run: w, plan: w.Plan, steps: w.Steps, id: w.Token}).perform(ctx)
		if status == running {
			r.pause(w)
		}
	}
	if status == running && !w.durable {
		status, err = cancelled, tools.Errorf(tools.Cancelled, "edgeclaw is stopping, and the workflow had changed nothing").WithHint("send it again")
	}
	shown := w.report(status)
	if shown.Resumed = w.resumed; status != running {
		r.finish(w, &shown, err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if close(w.done); status != running {
		r.open = slices.DeleteFunc(r.open, func(other *run) bool { return other == w })
	}
	return shown, err
}

// note changes w's record and, if w is durable, stores it.
func (r *Runner) note(w *run, change func()) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if change(); !w.durable {
		return nil
	}
	if !w.overdue {
		w.Saved = r.options.Now()
	}
	return r.save(w)
}

// save needs w.mu.
func (r *Runner) save(w *run) error {
	err := r.options.Store.Update(func(tx *bolt.Tx) error { return store.Put(tx, openBucket, []byte(w.Token), w.record) })
	if err != nil {
		return fmt.Errorf("the workflow could not be stored: %w", err)
	}
	w.stored = true
	return nil
}

func (r *Runner) pause(w *run) {
	if err := r.note(w, func() {}); err != nil {
		r.options.Logger.Error("a workflow's last step will count as interrupted", "workflow", w.ID, "error", err)
	}
}

// finish exports w, and moves it to the finished ones.
func (r *Runner) finish(w *run, shown *report, failure error) {
	if shown.Completed, shown.Updated = wallTime(), wallTime(); failure != nil {
		shown.Error = failure.Error()
	}
	w.mu.Lock()
	stored := w.stored
	w.stored = false // so that a late cancel does not store it again
	w.mu.Unlock()
	if stored {
		r.retire(w, shown.within(keptOutput))
	}
	shown.SavedTo = r.export(w, *shown, stored)
}

func (r *Runner) retire(w *run, kept report) {
	move := func(tx *bolt.Tx) error {
		_, err := store.Append(tx, doneBucket, kept, keepDone)
		if err == nil && kept.Resumed {
			brief := kept
			brief.Steps = nil
			err = r.options.Announce(tx, finishedEvent, brief)
		}
		return cmp.Or(err, store.Delete(tx, openBucket, []byte(w.Token)))
	}
	if err := r.options.Store.Update(move); err != nil {
		r.options.Logger.Error("a workflow's end is not stored yet", "workflow", w.ID, "error", err)
		r.options.Store.Later(move)
	}
}
