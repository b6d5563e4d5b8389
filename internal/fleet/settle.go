package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/edgeclaw/edgeclaw/tools"
)

// These are outcomes in a device's history.
const (
	flashed    = "flashed"
	found      = "found"
	rolledBack = "rolled_back"
	unhealthy  = "unhealthy"
	failed     = "failed"
	writing    = "writing"
	undoing    = "undoing"
)

const (
	undone       = "the rollout was rolled back"
	pollInterval = 500 * time.Millisecond
	// Few versions nearly always reach back far enough, and a device keeps no more than all.
	fewVersions, allVersions = 5, 100
)

// version is an entry of a board's history.
type version struct {
	Version, Restores, Undoes int
	Outcome, Source, Reason   string
	// Unchanged is a flash of what the board held already.
	Unchanged bool
}

func (v version) unfinished() bool { return v.Outcome == writing || v.Outcome == undoing }

// settle finds out what has become of a board's command, and sees to it that it
// does not begin later. It goes on after ctx has ended, since that is when it
// matters most. refusal is the command's reply, if that was an error.
func (r *run) settle(ctx context.Context, entry Entry, refusal *tools.Error) Entry {
	lasting := context.WithoutCancel(ctx)
	arrived, err := r.withdraw(lasting, entry)
	var history []version
	for end := time.Now().Add(r.Timeout); err == nil; time.Sleep(pollInterval) {
		// A device that has restarted finishes or undoes the flash by itself.
		history, err = r.history(lasting, entry)
		if len(history) == 0 || !history[0].unfinished() || time.Now().After(end) || ctx.Err() != nil {
			break
		}
	}
	if err != nil && entry.State != Unknown {
		return entry // its command was not there the last time, and has had its chance
	}
	if err != nil {
		return entry.faulted(Unknown, "a command was sent, and the device does not say what came of it: "+explain(err))
	}
	if entry = r.judge(entry, history, refusal); arrived && entry.State != Unknown {
		entry.Command = ""
	}
	return entry
}

// withdraw cancels a command, and returns once it is neither waiting nor running.
// A flash that has begun to write takes no notice, and runs to its end.
func (r *run) withdraw(ctx context.Context, entry Entry) (arrived bool, _ error) {
	for ; ; time.Sleep(pollInterval) {
		reply, err := r.Network.Cancel(ctx, entry.Device, entry.Command)
		if err != nil {
			r.away.Store(entry.Device, true)
			return false, err
		}
		var result struct{ Was string }
		switch reply = wellFormed(reply); {
		case !reply.OK && reply.Error.Code == tools.NotFound:
			return false, nil
		case !reply.OK:
			return false, reply.Error
		case json.Unmarshal(reply.Result, &result) != nil:
			return false, tools.Errorf(tools.Failed, "its answer to a cancel cannot be read")
		case result.Was != "running":
			return true, nil
		}
	}
}

// history returns a board's versions since it was last seen, and some before, newest first.
func (r *run) history(ctx context.Context, entry Entry) ([]version, error) {
	var list struct{ Versions []version }
	for _, limit := range []int{fewVersions, allVersions} {
		reply, err := r.Network.Call(ctx, entry.Device, request(newID(), "hardware_flash_history", map[string]any{"board": entry.Board, "limit": limit}))
		if err != nil {
			return nil, err
		}
		if !reply.OK {
			return nil, wellFormed(reply).Error
		}
		if list.Versions = nil; json.Unmarshal(reply.Result, &list) != nil || list.Versions == nil {
			return nil, tools.Errorf(tools.Failed, "its history cannot be read")
		}
		if count := len(list.Versions); count < limit || list.Versions[count-1].Version <= entry.Seen {
			break
		}
	}
	return list.Versions, nil
}

// judge reads a board's state from its history.
func (r *run) judge(entry Entry, history []version, refusal *tools.Error) Entry {
	// A rollback to our version would carry its label too.
	at := slices.IndexFunc(history, func(v version) bool { return v.Source == r.Label && v.Restores == 0 })
	switch {
	case at < 0 && (entry.Version != 0 || len(history) >= allVersions && history[len(history)-1].Version > entry.Seen):
		return entry.faulted(Unknown, "its history no longer reaches back to this rollout")
	case at < 0 && refusal != nil && refusal.Code != tools.Cancelled && refusal.Code != tools.Interrupted:
		return entry.as(Pending, explain(refusal))
	case at < 0:
		return entry.as(Pending, "its flash ended before anything was written")
	}
	ours := history[at]
	later := slices.IndexFunc(history[:at], func(v version) bool { return v.Outcome != rolledBack })
	if later < 0 || ours.Outcome == rolledBack {
		return r.ended(entry, ours)
	}
	entry.Version = ours.Version
	switch now := history[later]; {
	case now.Outcome == flashed && now.Undoes == ours.Version:
		return entry.as(RolledBack, undone)
	case now.Outcome == flashed || now.Outcome == found:
		return entry.overtaken(now.Version)
	case now.Outcome == unhealthy || now.Outcome == failed:
		return entry.faulted(Failed, fmt.Sprintf("version %d, which came after the rollout's, is %s: %s", now.Version, now.Outcome, now.Reason))
	default:
		return entry.faulted(Unknown, fmt.Sprintf("version %d, which came after the rollout's, is %s", now.Version, now.Outcome))
	}
}

// ended is a board on which the rollout's flash is the last word.
func (r *run) ended(entry Entry, ours version) Entry {
	if ours.Outcome == flashed && ours.Unchanged {
		return entry.as(Skipped, alreadyHeld)
	}
	entry.Version = ours.Version
	switch ours.Outcome {
	case flashed:
		entry.Proven = true
		if r.Plan.Expect == "" {
			return entry.as(Updated, fmt.Sprintf("version %d, with no check of what it prints", ours.Version))
		}
		return entry.as(Updated, fmt.Sprintf("version %d, healthy", ours.Version))
	case rolledBack:
		return entry.faulted(RolledBack, ours.Reason)
	case unhealthy:
		return entry.faulted(Failed, "it holds the new image: "+ours.Reason)
	case failed:
		return entry.faulted(Failed, "it may hold no working program: "+ours.Reason)
	}
	return entry.faulted(Unknown, fmt.Sprintf("its flash is %s: %s", ours.Outcome, cmp.Or(ours.Reason, "the device ends it once the board is in reach")))
}
