package peripherals

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/history"
	"github.com/edgeclaw/edgeclaw/tools"
)

type flashPlan struct {
	Units  int      `json:"units"`
	Ranges []string `json:"ranges"`
	// Reset is whether asking the chip who it is restarted its program.
	Reset bool `json:"reset"`
}

// awaitBoard is for a board whose port shows only while its bootloader runs.
func (j *job) awaitBoard(ctx context.Context) error {
	deadline := time.Now().Add(seconds(j.args.WaitSeconds))
	for !j.session.target.Route().Present && time.Now().Before(deadline) {
		tools.Report(ctx, tools.Progress{Stage: "wait", Note: "plug in " + j.member.Name() + ", or press its reset button"})
		if err := clock.Sleep(ctx, 200*time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}

// planProtections settles what this flash will go without.
func (j *job) planProtections(records history.Records) {
	without := j.report.Unprotected
	j.record.BackedUp = j.args.Backup && !j.blind()
	j.record.MayUndo = j.args.Rollback && j.record.BackedUp
	if !j.args.Backup {
		without[Backup] = "backup is false"
	}
	switch fallback, ok := j.lastGood(records); {
	case !j.args.Rollback:
		without[Rollback] = "rollback is false"
	case j.blind() && ok:
		j.before, j.record.MayUndo = fallback, true
		without[Rollback] = "only to the last image that edgeclaw flashed, and unverified"
	case !j.record.BackedUp:
		without[Rollback] = "there is no backup to go back to"
	}
	if _, debuggable := j.member.Peripheral.(Debuggable); j.args.Expect == "" && debuggable {
		without[HealthCheck] = "expect is not set, so only a fault is noticed"
	} else if j.args.Expect == "" {
		without[HealthCheck] = "expect is not set"
	}
	if j.route.Warn != nil {
		j.report.Warnings = append(j.report.Warnings, j.route.Warn(j.written)...)
	}
	if records.Last().Pending() && j.args.DryRun {
		j.warn("an earlier flash was interrupted, and will be finished or undone first")
	}
}

func (j *job) lastGood(records history.Records) (boards.Image, bool) {
	for _, record := range slices.Backward(records) {
		if record.Outcome == history.Flashed && record.Chip == j.board.Chip.ID && j.blind() {
			image, err := j.set.history.Image(record.Written)
			return image, err == nil && record.Written != ""
		}
	}
	return boards.Image{}, false
}

// check refuses all that can be refused before a write, and leaves the link open.
func (j *job) check(ctx context.Context, records history.Records) error {
	if err := j.checkReach(); err != nil {
		return err
	}
	if j.args.DryRun {
		j.session.purpose, j.report.Plan = ForReading, j.plan()
	}
	if j.args.Expect != "" {
		// A board that a wire can reset may have no port until then.
		if _, err := j.member.listen(ctx); err != nil && (!hasCode(err, PortMissing) || !j.route.Resets || !j.session.target.Route().Present) {
			return fmt.Errorf("expect needs the console: %w", err)
		}
	}
	if err := j.checkIdentifyPattern(ctx, records); err != nil {
		return err
	}
	if err := j.session.open(ctx); err != nil {
		return err
	}
	if caveat := j.session.answered.Caveat; caveat != "" {
		j.warn(caveat)
	}
	last := j.written.Segments[len(j.written.Segments)-1].Span()
	if limit := j.board.Flash().Span().End() - uint64(j.session.answered.Reserved); last.End() > limit && j.record.Restores == 0 && j.record.Undoes == 0 {
		return tools.Errorf(BadImage, "the image reaches 0x%x, and %s, which answered, starts at 0x%x", last.End()-1, j.session.answered.Bootloader, limit).
			WithHint("make the program smaller, and check that board = %q in config.toml is right", j.board.ID)
	}
	if size := j.session.answered.FlashSize; size != 0 && last.End()-uint64(j.board.Flash().Start) > uint64(size) {
		return tools.Errorf(WrongChip, "the image reaches 0x%x, and this chip says that it has only %d KiB of flash", last.End()-1, size>>10).
			WithHint("check that board = %q in config.toml is right", j.board.ID)
	}
	return nil
}

// checkReach refuses an image that fits the board, but not this way into it.
func (j *job) checkReach() error {
	start := j.board.Flash().Start
	if j.blind() && j.written.Segments[0].Address != start {
		return tools.Errorf(BadImage, "the image starts at 0x%x, and this way writes from 0x%x, over whatever lies before it", j.written.Segments[0].Address, start).
			WithHint("join the two into one image, or set another way in config.toml")
	}
	if stuck := j.route.Unerasable; stuck.Size > 0 && j.written.Touches(stuck) {
		problem := fmt.Sprintf("the image reaches 0x%x, from where this bootloader can write but not erase, so that part could never be changed or rolled back", stuck.Start)
		if !j.args.Force {
			return tools.Errorf(BadImage, "%s", problem).WithHint(`make the program smaller, or set "force"`)
		}
		j.warn("forced: " + problem)
	}
	return nil
}

func (j *job) plan() *flashPlan {
	plan := &flashPlan{Reset: j.route.Resets}
	var ranges []boards.Span
	for _, unit := range j.board.Units() {
		if end := j.written.Segments[len(j.written.Segments)-1].Span().End(); !j.written.Touches(unit) && (!j.route.Sequential || uint64(unit.Start) >= end) {
			continue
		}
		if plan.Units++; len(ranges) > 0 && ranges[len(ranges)-1].End() == uint64(unit.Start) {
			ranges[len(ranges)-1].Size += unit.Size
		} else {
			ranges = append(ranges, unit)
		}
	}
	for _, span := range ranges {
		plan.Ranges = append(plan.Ranges, span.String())
	}
	return plan
}
