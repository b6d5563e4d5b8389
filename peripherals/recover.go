package peripherals

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/converge"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/history"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// headSize is how much of a program's start tells it from another.
	headSize = 64
	// maxFinishes stops a new program that brings the host down each time it runs.
	maxFinishes = 2
	// maxBlindRecoveries spares a flash that is rewritten whole at every try.
	maxBlindRecoveries = 5
)

// recover finishes or undoes the board's interrupted flash, if it has one. It
// fails only if that is still to be done. The caller has the board's turn.
func (s *Set) recover(ctx context.Context, m *member) error {
	target, programmable := m.Peripheral.(Programmable)
	records, err := s.history.Records(m.Name())
	if err != nil || !programmable || !records.Last().Pending() {
		return err
	}
	j := s.jobFor(m, target)
	j.record = records.Last()
	j.record.Recovered = true
	tools.Report(ctx, tools.Progress{Stage: "recover", Note: fmt.Sprintf("version %d was interrupted", j.record.Version)})
	defer j.session.close(ctx) //nolint:errcheck // only a failure leaves it open
	err = j.resume(ctx)
	if j.record.Pending() {
		return fmt.Errorf("an interrupted flash of %s comes first: %w", m.Name(), err)
	}
	j.announce("flash_recovered", err)
	_ = j.session.close(ctx)
	_ = s.history.SetStopped(m.Name(), j.staysStopped() && j.session.stopped) // at worst, it is looked at once more
	return nil
}

// restart lets a board run that was stopped for a call which never got as far as
// writing. The caller has the board's turn.
func (s *Set) restart(ctx context.Context, m *member) error {
	target, programmable := m.Peripheral.(Programmable)
	if !programmable || !s.history.Stopped(m.Name()) {
		return nil
	}
	link := &session{set: s, target: target, purpose: ForReading, anyChip: true}
	// A bootloader that does not answer is not running, so the program is.
	if err := cmp.Or(link.open(ctx), link.close(ctx)); err != nil && !hasCode(err, NoAnswer) {
		return fmt.Errorf("%s may have been left stopped: %w", m.Name(), err)
	}
	s.options.OnEvent("board_resumed", presenceEvent{Board: m.Name()})
	return s.history.SetStopped(m.Name(), false)
}

func (j *job) resume(ctx context.Context) (err error) {
	if j.record.Model != j.board.ID {
		return j.abandon(history.Superseded, fmt.Errorf("the board was a %s, and the config now has a %s", j.record.Model, j.board.ID))
	}
	var errWritten, errBefore error
	j.written, errWritten = j.set.history.Image(j.record.Written)
	j.before, errBefore = j.set.history.Image(j.record.Before)
	if err := errors.Join(errWritten, errBefore); err != nil {
		return j.abandon(history.Failed, err)
	}
	if j.blind() && j.record.BackedUp {
		return j.abandon(history.Failed, errors.New("the config now has a way in that cannot read the flash"))
	}
	if j.record.Expect != "" {
		_, _ = j.member.listen(ctx) // the health check says if it stays shut
	}
	// A wrong chip leaves the flash in the journal: the right one may come back.
	if err := j.session.open(ctx); err != nil {
		return err
	}
	if replaced, err := j.wasReplaced(ctx); err != nil {
		return err
	} else if replaced {
		return j.abandon(history.Superseded, errors.New("the board holds another program now, and was left as it is"))
	}
	j.record.Recoveries++
	switch {
	case j.blind() && j.record.Recoveries > maxBlindRecoveries:
		return j.abandon(history.Failed, fmt.Errorf("it was interrupted %d times", j.record.Recoveries))
	case j.record.Outcome == history.Writing && j.record.MayUndo && j.record.Recoveries > maxFinishes:
		j.record.Outcome, j.record.Reason = history.Undoing, fmt.Sprintf("it was interrupted %d times", j.record.Recoveries)
	}
	j.save(j.record.Outcome)
	return j.complete(context.WithoutCancel(ctx), converge.Contents{})
}

func (j *job) abandon(outcome history.Outcome, why error) error {
	j.record.Reason = why.Error()
	j.save(outcome)
	return tools.Errorf(Interrupted, "%v", why)
}

// wasReplaced notices a person who has mended the board by hand meanwhile. What
// starts like a program, and like none of ours, is theirs.
func (j *job) wasReplaced(ctx context.Context) (bool, error) {
	if j.blind() {
		return false, nil
	}
	goal := j.goal(j.before, j.written)
	first := goal.Units[0]
	held, err := j.flash.Backup(ctx, []boards.Span{first.Span()})
	if err != nil {
		return false, err
	}
	head := held[first.Address][:headSize]
	// A write that was cut short ends in a run of one byte.
	begun := head
	for len(begun) > 0 && begun[len(begun)-1] == head[headSize-1] {
		begun = begun[:len(begun)-1]
	}
	for _, ours := range [][]byte{first.Data, goal.Parking, converge.Fill(first.Span(), j.before)} {
		if bytes.HasPrefix(ours, begun) {
			return false, nil
		}
	}
	return j.board.StartsProgram(head), nil
}
