package fleet

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/edgeclaw/edgeclaw/tools"
)

const interrupted = "it was interrupted"

// Rollout is one that this process holds.
type Rollout struct {
	header
	shelf Shelf

	mu       sync.Mutex
	progress progress
	journal  journalFile
	// broken is why the journal takes no more, and so no more is sent.
	broken error
}

// Stage gets the firmware to a device without touching the board, and returns the
// arguments that name it to hardware_flash.
type Stage func(ctx context.Context, device, board string) (map[string]any, error)

// Means are what a rollout works with.
type Means struct {
	Network Network
	Stage   Stage
	// Timeout is the wait for a survey, and for a device to end an interrupted flash.
	Timeout time.Duration
	// Surveyed, if not nil, is a survey of just now that spares another.
	Surveyed []Device
	// Tell hears of each wave and of each board's end.
	Tell func(text string)
}

// run is one call of [Rollout.Run] or [Rollout.RollBack].
type run struct {
	*Rollout
	Means
	// away has the devices that fell silent, so that their other boards wait for nothing.
	away sync.Map
}

// Close lets another process have the rollout.
func (r *Rollout) Close() error { return r.journal.Close() }

// Report is the rollout as it stands.
func (r *Rollout) Report() Report {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.progress.report(r.Plan)
}

// record reports whether the change would outlive a power cut.
func (r *Rollout) record(c change) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	c.Entries = slices.DeleteFunc(c.Entries, func(e Entry) bool { return r.progress.entries[e.key()] == e })
	if r.broken != nil || c.Phase == "" && len(c.Entries) == 0 {
		return r.broken == nil
	}
	_, err := r.journal.Write(encodeLine(c))
	if err = cmp.Or(err, r.journal.Sync()); err != nil {
		r.broken = diskFault(err)
		return false
	}
	r.progress.apply(c)
	return true
}

func (r *run) conclude(entry Entry) {
	if r.record(change{Entries: []Entry{entry}}) {
		r.Tell(fmt.Sprintf("%s/%s: %s: %s", entry.Device, entry.Board, strings.ReplaceAll(string(entry.State), "_", " "), entry.Reason))
	}
}

// Run takes the rollout as far as it can go. One that is halted only has its open
// commands settled, unless its failures so far are accepted. When ctx ends, Run
// takes back the commands that have not begun to write, and waits for the others.
func (r *Rollout) Run(ctx context.Context, means Means, accept bool) error {
	run := &run{Rollout: r, Means: means}
	if r.progress.phase.Backwards() {
		if accept {
			return tools.Errorf(tools.BadRequest, "the rollout %s has been turned back", r.Plan.ID).WithHint("start a new one with `edgeclaw fleet flash`")
		}
		return r.RollBack(ctx, means)
	}
	halted := r.progress.phase == Halted
	if !halted {
		r.record(change{Phase: Running})
	}
	devices, err := run.reconnoitre(ctx, func(e Entry) bool {
		return e.State == Unknown || e.State == Pending && (!halted || accept || e.Command != "")
	})
	if err != nil && !halted {
		r.record(change{Phase: Incomplete, Reason: interrupted})
	}
	if err != nil || halted && !accept {
		return cmp.Or(err, r.broken)
	}
	if halted {
		r.record(change{Phase: Running, Accept: true})
	}
	if r.cause() == "" {
		run.advance(ctx, run.lineUp(devices))
	}
	switch cause := r.cause(); {
	case cause != "" && r.Plan.RollbackOnHalt:
		r.record(change{Phase: RollingBack, Reason: cause})
		means.Surveyed = nil
		return r.RollBack(ctx, means)
	case cause != "":
		r.record(change{Phase: Halted, Reason: cause})
	case len(r.progress.where(func(e Entry) bool { return e.State == Pending || e.State == Unknown })) == 0:
		r.record(change{Phase: Done})
	case ctx.Err() != nil:
		r.record(change{Phase: Incomplete, Reason: interrupted})
	default:
		r.record(change{Phase: Incomplete, Reason: "some boards were out of reach, or their devices refused"})
	}
	return r.broken
}

// cause is why the rollout must halt, if it must. It follows from the journal
// alone, so a death just before the halt changes nothing.
func (r *Rollout) cause() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	faults, tolerated := len(r.progress.faults), r.Plan.Tolerated(len(r.progress.entries))
	switch {
	case faults > 0 && len(r.progress.proven) < r.Plan.Canary:
		return "a canary failed"
	case faults > tolerated:
		return fmt.Sprintf("the failures came to %d, and the limit is %d", faults, tolerated)
	}
	return ""
}

// reconnoitre asks the devices of the wanted entries about themselves, once their
// open commands are settled.
func (r *run) reconnoitre(ctx context.Context, wanted func(Entry) bool) (_ map[string]Device, err error) {
	var selection Selection
	for _, entry := range r.progress.where(wanted) {
		selection.Devices = append(selection.Devices, entry.Device)
	}
	if selection.Devices == nil || r.broken != nil {
		return nil, r.broken
	}
	each(r.progress.where(func(e Entry) bool { return e.Command != "" }), maxCalls, func(entry Entry) {
		r.conclude(r.settle(ctx, entry, nil))
	})
	if len(selection.Devices) > len(r.progress.entries)/2 {
		selection.Group = r.Plan.Group
	}
	surveyed := r.Surveyed
	if surveyed == nil {
		surveyed, err = Survey(ctx, r.Network, selection, r.Timeout)
	}
	devices := make(map[string]Device, len(surveyed))
	for _, device := range surveyed {
		devices[device.Name] = device
	}
	return devices, err
}

// lineUp looks at the pending boards afresh, and returns those that can be flashed.
func (r *run) lineUp(devices map[string]Device) []Entry {
	var fresh []Entry
	later := sync.OnceValue(func() map[string]string { return r.shelf.imagesAfter(r.Plan.Created) })
	for _, entry := range r.progress.where(func(e Entry) bool { return e.State == Pending }) {
		device := devices[entry.Device]
		if entry.Board != "" {
			fresh = append(fresh, r.Plan.assess(entry, device))
			continue
		}
		// These boards were never seen, so no version shows that they have been flashed since.
		for _, entry := range r.Plan.targets([]Device{device}) {
			if entry.Reason == Waiting {
				if board, _ := device.board(entry.Board); board.Outcome == flashed && later()[board.Image] != "" {
					entry = entry.as(Skipped, "it holds the image of the later rollout "+later()[board.Image])
				}
			}
			fresh = append(fresh, entry)
		}
	}
	if !r.record(change{Entries: fresh}) {
		return nil
	}
	return r.progress.where(func(e Entry) bool { return e.State == Pending && e.Reason == Waiting })
}

// advance flashes canaries until enough have taken the image, and then waves.
func (r *run) advance(ctx context.Context, queue []Entry) {
	ctx, halt := context.WithCancel(ctx)
	defer halt()
	for waves := 0; len(queue) > 0 && ctx.Err() == nil && r.broken == nil; {
		name, size := "canary", r.Plan.Canary-len(r.progress.proven)
		if size <= 0 {
			waves++
			name, size = fmt.Sprint("wave ", waves), r.Plan.Wave
		}
		size = min(size, len(queue))
		r.Tell(fmt.Sprintf("%s: flashing %d, with %d to follow", name, size, len(queue)-size))
		each(queue[:size], size, func(entry Entry) {
			if r.conclude(r.flash(ctx, entry)); r.cause() != "" {
				halt()
			}
		})
		queue = queue[size:]
	}
}

// RollBack returns each board that took the image to what it held before. From
// then on the rollout only goes backwards.
func (r *Rollout) RollBack(ctx context.Context, means Means) error {
	run, reason := &run{Rollout: r, Means: means}, r.progress.reason
	if phase := r.progress.phase; phase != Halted && !phase.Backwards() {
		reason = "it was asked for"
	}
	r.record(change{Phase: RollingBack, Reason: reason})
	changed := func(e Entry) bool { return e.State == Updated || e.State == Failed }
	unfinished := func(e Entry) bool { return changed(e) || e.State == Unknown }
	devices, err := run.reconnoitre(ctx, func(e Entry) bool { return unfinished(e) || e.Command != "" })
	if err != nil {
		return err
	}
	each(r.progress.where(changed), r.Plan.Wave, func(entry Entry) {
		if ctx.Err() == nil {
			run.conclude(run.undo(ctx, entry, devices[entry.Device]))
		}
	})
	if len(r.progress.where(unfinished)) == 0 {
		r.record(change{Phase: Reverted, Reason: reason})
	}
	return r.broken
}
