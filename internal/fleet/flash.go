package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/remote"
	"github.com/edgeclaw/edgeclaw/tools"
)

// These are a device's error codes.
const (
	notStaged tools.Code = "not_staged"
	conflict  tools.Code = "conflict"
	badImage  tools.Code = "bad_image"
	wrongChip tools.Code = "wrong_chip"
)

const notRolledBack = "; not rolled back: "

// flash takes one pending board to wherever it ends.
func (r *run) flash(ctx context.Context, entry Entry) Entry {
	entry, refusal := r.stageAndFlash(ctx, entry)
	if entry.State == Pending && refusal != nil && refusal.Code == notStaged { // another transfer has pushed it out
		entry, refusal = r.stageAndFlash(ctx, entry)
	}
	// These say that the rollout is wrong, and not that one board is out of reach.
	if entry.State == Pending && refusal != nil && slices.Contains([]tools.Code{badImage, wrongChip, tools.InvalidArgs}, refusal.Code) {
		entry.Fault = true
	}
	return entry
}

func (r *run) stageAndFlash(ctx context.Context, entry Entry) (Entry, *tools.Error) {
	if _, away := r.away.Load(entry.Device); away {
		return entry.as(Pending, "its device has stopped answering"), nil
	}
	staged, err := r.Stage(ctx, entry.Device, entry.Board)
	if ctx.Err() != nil {
		return entry.as(Pending, Waiting), tools.AsError(ctx.Err())
	}
	if err != nil {
		refusal := tools.AsError(err)
		if refusal.Code == remote.NoAnswer {
			r.away.Store(entry.Device, true)
		}
		return entry.as(Pending, explain(err)), refusal
	}
	args := map[string]any{"board": entry.Board, "label": r.Label, "if_version": entry.Seen, "expect_seconds": r.Plan.ExpectSeconds}
	if r.Plan.Expect != "" {
		args["expect"] = r.Plan.Expect
	}
	if r.Plan.Address != nil {
		args["address"] = *r.Plan.Address
	}
	maps.Copy(args, staged)
	ahead := entry.commanded("a flash was sent, and has not been answered")
	reply, unsent := r.send(ctx, ahead, "hardware_flash", args)
	if unsent != nil {
		return entry.as(Pending, explain(unsent)), nil
	}
	var report struct {
		version
		UnitsWritten int `json:"units_written"`
	}
	switch {
	case reply.OK && json.Unmarshal(reply.Result, &report) == nil && report.Outcome == flashed:
		report.Unchanged = report.UnitsWritten == 0
	case reply.Error != nil && json.Unmarshal(reply.Error.Details, &report) == nil && report.Outcome == rolledBack:
		report.Reason = reply.Error.Message
	default:
		return r.settle(ctx, ahead, reply.Error), reply.Error
	}
	entry.Command = ""
	return r.ended(entry, report.version), nil
}

// undo puts back what a board held before the rollout, unless it has been flashed since.
func (r *run) undo(ctx context.Context, entry Entry, device Device) Entry {
	if _, away := r.away.Load(entry.Device); away || !device.Online {
		return entry.kept("its device does not answer")
	}
	ahead := entry.commanded("a rollback was sent, and has not been answered")
	reply, unsent := r.send(ctx, ahead, "hardware_rollback", map[string]any{"board": entry.Board, "undo": entry.Version})
	var report version
	switch {
	case unsent != nil:
		return entry.kept(explain(unsent))
	case reply.OK && json.Unmarshal(reply.Result, &report) == nil && report.Outcome == flashed:
		entry.Command = ""
		return entry.as(RolledBack, undone)
	}
	switch entry = r.settle(ctx, ahead, reply.Error); {
	case entry.State == Updated && reply.Error != nil && reply.Error.Code == conflict: // which its history cannot show
		return entry.as(Skipped, "it has been flashed by other means since: "+reply.Error.Message)
	case entry.State == Updated || entry.State == Failed:
		return entry.kept(explain(cmp.Or(reply.Error, tools.Errorf(tools.Interrupted, interrupted))))
	}
	return entry
}

// kept says why a board was not rolled back.
func (e Entry) kept(why string) Entry {
	before, _, _ := strings.Cut(e.Reason, notRolledBack)
	e.Reason = before + notRolledBack + why
	return e
}

// commanded uses an id again that never arrived, so that the two cannot both run.
func (e Entry) commanded(reason string) Entry {
	e.Command = cmp.Or(e.Command, newID())
	return e.as(Unknown, reason)
}

// send journals a command, and only then sends it. The reply is empty if none came.
func (r *run) send(ctx context.Context, ahead Entry, tool string, args map[string]any) (_ tools.Reply, unsent error) {
	if !r.record(change{Entries: []Entry{ahead}}) {
		return tools.Reply{}, r.broken
	}
	reply, err := r.Network.Call(ctx, ahead.Device, request(ahead.Command, tool, args))
	if err != nil && tools.AsError(err).Code == remote.Offline {
		return reply, err
	}
	return reply, nil
}
