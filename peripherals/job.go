package peripherals

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/history"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/converge"
	"github.com/edgeclaw/edgeclaw/tools"
)

// flashReport is a flash's result, the details of its error, and its event.
type flashReport struct {
	Board   string          `json:"board"`
	Outcome history.Outcome `json:"outcome"`
	Version int             `json:"version,omitempty"`
	Image   string          `json:"image"`
	Format  string          `json:"format,omitempty"`
	Bytes   int             `json:"bytes"`
	Way     string          `json:"way"`
	// Plan is the erase units that may be written. Only a dry run has it.
	Plan *flashPlan `json:"plan,omitempty"`
	// UnitsWritten counts parking, retries and a rollback too.
	UnitsWritten int             `json:"units_written"`
	BackedUp     bool            `json:"backed_up"`
	Verified     bool            `json:"verified"`
	Health       string          `json:"health"`
	Console      string          `json:"console,omitempty"`
	Diagnosis    *diagnosis      `json:"diagnosis,omitempty"`
	Rollback     *rollbackReport `json:"rollback,omitempty"`
	Restores     int             `json:"restores,omitempty"`
	Replaces     int             `json:"replaces,omitempty"`
	Undoes       int             `json:"undoes,omitempty"`
	Unchanged    bool            `json:"unchanged,omitempty"`
	Answered     Identity        `json:"answered"`
	LeftOut      []string        `json:"left_out,omitempty"`
	Warnings     []string        `json:"warnings,omitempty"`
	// Unprotected says which protections this flash went without, and why.
	Unprotected map[Protection]string `json:"unprotected,omitempty"`
}

type rollbackReport struct {
	OK       bool   `json:"ok"`
	Verified bool   `json:"verified"`
	Error    string `json:"error,omitempty"`
}

const dryRun history.Outcome = "dry_run"

// job is one flash on its way through the pipeline.
type job struct {
	set     *Set
	member  *member
	board   boards.Board
	route   Route
	args    safeguards // zero in a recovery
	session *session
	flash   *converge.Flash
	record  history.Record
	report  flashReport
	// written is the new image, and before the units that were read from under it.
	written, before boards.Image
	// elf is the file that written came from, if it was one.
	elf boards.Image
	// repeat is a flash of the current version that changes nothing, and gets no record.
	repeat bool
}

func (s *Set) jobFor(m *member, target Programmable) *job {
	j := &job{set: s, member: m, board: target.Board(), route: target.Route()}
	j.session = &session{set: s, member: m, target: target, purpose: ForFlashing}
	j.flash = &converge.Flash{Link: j.session, NoChecksum: j.route.NoChecksum, Sequential: j.route.Sequential}
	j.report = flashReport{Board: m.Name(), Way: j.route.Way, Health: "not_checked", Unprotected: map[Protection]string{}}
	maps.Copy(j.report.Unprotected, j.route.Lacks)
	return j
}

func (s *Set) newJob(ctx context.Context, args safeguards) (*job, error) {
	m, target, err := s.findProgrammable(args.Board)
	if err != nil {
		return nil, err
	}
	if _, err := compilePattern("expect", args.Expect); err != nil {
		return nil, err
	}
	j := s.jobFor(m, target)
	j.args = args
	j.record = history.Record{
		Entry: history.Entry{By: new(tools.Caller(ctx)), Outcome: history.Writing},
		Chip:  j.board.Chip.ID, Expect: args.Expect, Patience: seconds(args.ExpectSeconds),
	}
	return j, nil
}

func seconds(count float64) time.Duration { return time.Duration(count * float64(time.Second)) }

// blind reports whether the way takes a whole program and shows nothing.
func (j *job) blind() bool { return j.route.Unreadable[boards.Flash] != "" }

func (j *job) warn(text string) { j.report.Warnings = append(j.report.Warnings, text) }

// run is the pipeline. choose gives the image once the board's turn has come and
// its history has settled.
func (j *job) run(ctx context.Context, choose func(history.Records) (boards.Image, error)) (*flashReport, error) {
	release, err := j.member.take(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	defer j.leave(ctx)
	known, err := j.prepare(ctx, choose)
	switch {
	case err != nil && j.session.links > 0:
		return nil, fmt.Errorf("%w; nothing was written", err)
	case err != nil:
		return nil, err
	case j.args.DryRun:
		j.record.Outcome = dryRun
		return j.summary(), j.session.close(ctx)
	}
	// From here on only the pipeline knows where it is safe to stop.
	err = j.complete(context.WithoutCancel(ctx), known)
	j.announce("flash", err)
	if err != nil {
		return nil, tools.AsError(err).WithDetails(j.summary())
	}
	return j.summary(), nil
}

// prepare does all that comes before the first write, and returns what it has
// seen of the flash.
func (j *job) prepare(ctx context.Context, choose func(history.Records) (boards.Image, error)) (converge.Contents, error) {
	if err := j.member.mayHoldLong(); err != nil {
		return nil, err
	}
	if err := j.awaitBoard(ctx); err != nil {
		return nil, err
	}
	if !j.args.DryRun {
		// force is the way past one that can be neither finished nor undone.
		before, _ := j.set.history.Records(j.member.Name())
		if err := j.set.recover(ctx, j.member); err != nil && !j.args.Force {
			return nil, err
		}
		if after, _ := j.set.history.Records(j.member.Name()); before.Last().Pending() && !after.Last().Pending() {
			j.warn(fmt.Sprintf("version %d had been interrupted, and first ended as %s", after.Last().Version, after.Last().Outcome))
		}
	}
	records, err := j.set.history.Records(j.member.Name())
	if err != nil {
		return nil, err
	}
	if err := j.requireVersion(records, j.args.IfVersion); err != nil {
		return nil, err
	}
	if j.written, err = choose(records); err != nil {
		return nil, err
	}
	j.planProtections(records)
	if err := j.check(ctx, records); err != nil || j.args.DryRun {
		return nil, err
	}
	known, err := j.backUp(ctx, records)
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return nil, err
	}
	return known, j.enterInJournal(records, known)
}

// leave lets the board run, and has the watcher see to whatever is left.
func (j *job) leave(ctx context.Context) {
	_ = j.session.close(ctx) // only a failure has left it open
	// Over a debug link the mark stays until the set is closed, so that polling
	// does not wear out the disk. A needless resume there does no harm.
	if j.route.Resets {
		j.set.unmark(j.member)
	}
	j.member.wakeWatcher()
}

func journalFault(err error) error {
	return tools.Errorf(tools.Unavailable, "the journal could not be written: %v", err).WithHint("check that the disk has room and is writable")
}

func (j *job) summary() *flashReport {
	report, record := j.report, j.record
	report.Outcome, report.Version, report.Restores = record.Outcome, record.Version, record.Restores
	report.Replaces, report.Undoes, report.Unchanged = record.Replaces, record.Undoes, record.Unchanged
	report.Image, report.Bytes, report.BackedUp = record.Image, record.Bytes, record.BackedUp
	report.UnitsWritten, report.Answered = j.flash.Writes, j.session.answered
	return &report
}

func (j *job) announce(event string, failure error) {
	details := struct {
		*flashReport
		By    *tools.Principal `json:"by,omitempty"`
		Error *tools.Error     `json:"error,omitempty"`
	}{flashReport: j.summary(), By: j.record.By}
	if failure != nil {
		details.Error = tools.AsError(failure)
	}
	j.set.options.OnEvent(event, details)
}
