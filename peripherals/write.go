package peripherals

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/history"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/console"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/converge"
	"github.com/edgeclaw/edgeclaw/tools"
)

// drainTime lets the stopped program's last words leave the serial driver.
const drainTime = 50 * time.Millisecond

// complete takes a flash that is in the journal to its end, if the board stays
// in reach. It returns nil only when the new program is in place.
func (j *job) complete(ctx context.Context, known converge.Contents) error {
	if j.record.Outcome == history.Undoing {
		return j.undo(ctx, known, tools.Errorf(Interrupted, "%s", j.record.Reason))
	}
	output, err := j.install(ctx, known, j.before, j.written)
	// With no way back, only the journal can still see it through a bad spell.
	if isUnreachable(err) || hasCode(err, LinkFailed) && !j.record.MayUndo {
		return tools.Errorf(Interrupted, "%s was lost during the flash: %v", j.member.Name(), err).
			WithHint("%s; the flash is in the journal, and will be finished when the board is back: by the daemon, or before the next call to it",
				cmp.Or(tools.AsError(err).Hint, "check the board"))
	}
	inPlace := err == nil
	if j.report.Verified = inPlace && !j.blind(); inPlace {
		check := j.checkHealth
		if test := j.trial(ctx); test != nil {
			check = func(ctx context.Context, _ *console.Watch) error { return test.judge(ctx, j) }
		}
		if err = check(ctx, output); err == nil || !j.record.MayUndo {
			j.noteAnonymous(ctx, output.From())
		}
		output.Stop()
	}
	if err == nil {
		j.save(history.Flashed)
		return nil
	}
	failure := j.explain(err)
	j.record.Reason = failure.Message
	switch {
	case j.record.MayUndo:
		j.save(history.Undoing)
		return j.undo(ctx, converge.Contents{}, failure)
	case inPlace:
		j.save(history.Unhealthy)
		failure.Message += "; the board still holds this program"
	default:
		j.save(history.Failed)
		failure.Message += "; the board may hold no working program"
	}
	return failure
}

// undo puts the backup back, and adds how that went to the failure.
func (j *job) undo(ctx context.Context, known converge.Contents, failure *tools.Error) error {
	tools.Report(ctx, tools.Progress{Stage: "rollback", Note: failure.Message})
	_, err := j.install(ctx, known, j.before)
	j.report.Rollback = &rollbackReport{OK: err == nil, Verified: err == nil && !j.blind()}
	switch {
	case err == nil && j.blind():
		j.save(history.RolledBack)
		failure.Message += "; rolled back: the last good image was sent again, and cannot be verified"
		return failure
	case err == nil && j.record.BackupDoubt != "":
		j.save(history.RolledBack)
		failure.Message += "; rolled back: the backup is in place and verified, but " + j.record.BackupDoubt
		return failure
	case err == nil:
		j.save(history.RolledBack)
		failure.Message += "; rolled back: the old program is in place and verified"
		return failure
	case isUnreachable(err), hasCode(err, LinkFailed):
		failure.Message += fmt.Sprintf("; the rollback cannot reach the board: %v", err)
		failure.Hint = "the rollback is in the journal, and will be done when the board is back; it may need its reset button pressed, or its power cycled"
	default:
		j.record.Reason += fmt.Sprintf("; the rollback failed too: %v", err)
		j.save(history.Failed)
		failure.Message = j.record.Reason + "; the board may hold no working program"
	}
	j.report.Rollback.Error = err.Error()
	return failure
}

// install makes the board hold the images, each laid over the last, and starts
// it. output is what it prints from then on.
func (j *job) install(ctx context.Context, known converge.Contents, images ...boards.Image) (output *console.Watch, err error) {
	j.member.generation++
	undoing := j.record.Outcome == history.Undoing
	var expect *regexp.Regexp
	test := j.trial(ctx)
	defer func() {
		if err != nil {
			output.Stop()
			test.stopLog()
		}
	}()
	if !undoing && test == nil {
		expect, _ = compilePattern("expect", j.record.Expect) // the call has checked it
	}
	start := func() error {
		time.Sleep(drainTime)
		output.Stop()
		output = j.member.console.Watch(expect)
		j.member.readings.table.NewProgram()
		test.startLog(&j.member.console)
		return j.session.close(ctx)
	}
	if j.blind() {
		image, first := images[len(images)-1], j.board.Flash().Start
		whole := boards.Span{Start: first, Size: uint32(image.Segments[len(image.Segments)-1].Span().End()) - first}
		err = j.session.retry(ctx, func() error {
			tools.Report(ctx, tools.Progress{Stage: "write"})
			j.flash.Writes++
			if err := j.session.link.Write(ctx, first, converge.Fill(whole, image)); err != nil {
				return err
			}
			return start()
		})
		return output, err
	}
	goal := j.goal(images...)
	goal.SpareBlank = undoing
	spared, err := j.flash.Converge(ctx, goal, known)
	if err != nil {
		return nil, err
	}
	for _, unit := range spared {
		j.warn(fmt.Sprintf("%v is worn out and could not be erased again; the old program has nothing there", unit))
	}
	err = j.session.retry(ctx, start)
	return output, err
}

func (j *job) explain(err error) *tools.Error {
	if _, is := errors.AsType[converge.Mismatch](err); is {
		return tools.Errorf(VerifyFailed, "%v", err).WithHint("that part of the flash is worn out or locked, or the board's power is weak")
	}
	failure := tools.AsError(err)
	if failure.Code == LinkFailed && len(j.report.Warnings) > 0 {
		failure.Hint = strings.Join(j.report.Warnings, "; ") + "; otherwise " + failure.Hint
	}
	return failure
}

// save goes on after a failure of the disk, since the board needs the work done.
func (j *job) save(outcome history.Outcome) {
	if j.record.Outcome = outcome; j.repeat {
		return
	}
	if err := j.set.history.Update(j.member.Name(), j.record); err != nil {
		j.warn(fmt.Sprintf("the outcome %q could not be saved: %v", outcome, err))
	}
}
