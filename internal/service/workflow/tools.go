package workflow

import (
	"context"
	"slices"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// runTimeout is only a backstop: each step and each approval has a limit of its own.
	runTimeout = 60 * 24 * time.Hour
	// cancelPatience is how long workflow_cancel waits for the step to stop.
	cancelPatience = 5 * time.Second

	// These are only shown. A paused workflow waits for the daemon.
	paused, stopping = "paused", "stopping"
)

type listArgs struct {
	ID    string `json:"workflow_id,omitempty" alias:"id" max:"64" jsonschema:"only its runs, with their steps"`
	Limit int    `json:"limit,omitempty" default:"20" min:"1" max:"132"`
}

type listing struct {
	Workflows []report `json:"workflows"`
}

type cancelArgs struct {
	ID string `json:"workflow_id" alias:"id" min:"1" max:"64"`
}

// Tools returns workflow_run, workflow_list and workflow_cancel.
func (r *Runner) Tools() []*tools.Tool {
	return []*tools.Tool{
		tools.New(tools.Spec[plan]{
			Name: runTool, Description: "Call several tools in order. A step can use an earlier result.",
			Risk: []tools.Class{tools.Read, tools.Write}, Needs: r.needs, Screen: r.screen, Timeout: runTimeout,
		}, r.start),
		tools.New(tools.Spec[listArgs]{
			Name: "workflow_list", Description: "List unfinished workflows, then finished ones, newest first.",
			Risk: []tools.Class{tools.Read}, HideFromModel: true,
		}, r.list),
		tools.New(tools.Spec[cancelArgs]{
			Name: "workflow_cancel", Description: "Stop a workflow.",
			Risk: []tools.Class{tools.Write}, HideFromModel: true,
		}, r.cancel),
	}
}

// oversees reports whether who may see and cancel what maker started: the host's
// user all, and anyone else their own and their model's.
func oversees(who, maker tools.Principal) bool {
	return who.Origin.Local() && !who.Model || owner(who) == owner(maker) ||
		!who.Model && who.Also == "" && who.Origin == maker.Origin && who.Key == maker.Key
}

func (r *Runner) list(ctx context.Context, args listArgs) (listing, error) {
	list := []report{}
	add := func(shown report) bool {
		if oversees(tools.Caller(ctx), shown.Principal) && (args.ID == "" || strings.EqualFold(args.ID, shown.ID)) && len(list) < args.Limit {
			if args.ID == "" {
				shown.Steps = nil
			}
			list = append(list, shown.within(keptOutput))
		}
		return len(list) < args.Limit
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.load(); err != nil {
		return listing{}, err
	}
	for _, w := range slices.Backward(r.open) {
		shown := w.report(w.status())
		shown.Resumed = w.resumed && w.cancel != nil
		add(shown)
	}
	err := r.options.Store.View(func(tx *bolt.Tx) error {
		return store.Each(tx, doneBucket, func(_ []byte, shown report) bool { return add(shown) })
	})
	return listing{list}, err
}

// status needs the runner's lock.
func (w *run) status() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.cancel == nil:
		return paused
	case w.Cancelled:
		return stopping
	case awaitsApproval(w.Steps):
		return waiting
	}
	return running
}

// cancel stops each unfinished workflow of that id that the caller oversees.
func (r *Runner) cancel(ctx context.Context, args cancelArgs) (listing, error) {
	stopped, orphans, err := r.stop(tools.Caller(ctx), args.ID)
	for _, w := range orphans {
		_, _ = r.drive(ctx, w) // which ends it at once
	}
	if err != nil {
		return listing{}, err
	}
	if len(stopped) == 0 {
		return listing{}, tools.Errorf(tools.NotFound, "there is no unfinished workflow %s", names.Quote(args.ID)).WithHint("workflow_list shows them")
	}
	patience, release := context.WithTimeout(ctx, cancelPatience)
	defer release()
	for _, w := range stopped {
		select {
		case <-w.done:
		case <-patience.Done():
		}
	}
	return r.list(ctx, listArgs{ID: args.ID, Limit: len(stopped)})
}

// stop stores the cancel first, since a step may take long to reach a safe point. The
// caller must drive the orphans, which nothing else does.
func (r *Runner) stop(who tools.Principal, id string) (stopped, orphans []*run, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	err = r.load()
	for _, w := range r.open {
		if !strings.EqualFold(w.ID, id) || !oversees(who, w.Principal) {
			continue
		}
		w.mu.Lock()
		if w.Cancelled = true; w.stored {
			_ = r.save(w) // on a full disk it stops all the same
		}
		w.mu.Unlock()
		if stopped = append(stopped, w); w.cancel == nil {
			w.claim(func() {})
			orphans = append(orphans, w)
		}
		w.cancel()
	}
	return stopped, orphans, err
}
