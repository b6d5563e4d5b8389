package peripherals

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/edgeclaw/edgeclaw/internal/history"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// maxFinishes stops a new program that brings the host down each time it runs.
	maxFinishes = 2
	// maxBlindRecoveries spares a flash that is rewritten whole at every try.
	maxBlindRecoveries = 5
	// maxUnanswered is about an hour of tries to resume a core.
	maxUnanswered = 60
)

// lastJob takes up the board's newest record, if wanted says so.
func (s *Set) lastJob(m *member, wanted func(history.Record) bool) (*job, error) {
	target, programmable := m.Peripheral.(Programmable)
	records, err := s.history.Records(m.Name())
	if err != nil || !programmable || !wanted(records.Last()) {
		return nil, err
	}
	j := s.jobFor(m, target)
	j.record = records.Last()
	j.record.Recovered, j.flash.Overwrite = true, true
	return j, nil
}

// recover finishes or undoes the board's interrupted flash, if it has one. It
// fails only if that is still to be done. The caller has the board's turn.
func (s *Set) recover(ctx context.Context, m *member) error {
	j, err := s.lastJob(m, history.Record.Pending)
	if j == nil {
		return err
	}
	tools.Report(ctx, tools.Progress{Stage: "recover", Note: fmt.Sprintf("version %d was interrupted", j.record.Version)})
	err = j.resume(ctx)
	if _ = j.session.close(ctx); j.record.Pending() {
		return fmt.Errorf("an interrupted flash of %s comes first, unless this one is forced: %w", m.Name(), err)
	}
	s.options.Logger.Warn("an interrupted flash has come to its end", "board", m.Name(), "version", j.record.Version, "outcome", j.record.Outcome)
	j.announce("flash_recovered", err)
	return nil
}

func (j *job) resume(ctx context.Context) error {
	if j.record.Chip != j.board.Chip.ID {
		return j.abandon(history.Superseded, fmt.Errorf("it was for the chip %s, and the config now has %s", j.record.Chip, j.board.Chip.ID))
	}
	if j.blind() && j.record.BackedUp {
		return tools.Errorf(Interrupted, "it was begun over a way that can read the flash").WithHint("put that way back in config.toml")
	}
	if err := j.loadImages(); errors.Is(err, history.ErrDamaged) {
		return j.abandon(history.Failed, err)
	} else if err != nil {
		return err
	}
	if j.record.Expect != "" {
		_, _ = j.member.listen(ctx) // the health check says if it stays shut
	}
	// A wrong chip leaves the flash in the journal: the right one may come back.
	if err := j.session.open(ctx); err != nil {
		return err
	}
	known, ours, err := j.survey(ctx)
	if err != nil {
		return err
	}
	if !ours {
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
	return j.complete(context.WithoutCancel(ctx), known)
}

// loadImages turns back when the disk has lost the new image and not the backup.
func (j *job) loadImages() (err error) {
	if j.before, err = j.set.history.Image(j.record.Before); err != nil {
		return err
	}
	j.written, err = j.set.history.Image(j.record.Written)
	if errors.Is(err, history.ErrDamaged) && j.record.MayUndo {
		j.record.Outcome, j.record.Reason = history.Undoing, cmp.Or(j.record.Reason, err.Error())
		return nil
	}
	return err
}

func (j *job) abandon(outcome history.Outcome, why error) error {
	j.record.Reason = why.Error()
	j.save(outcome)
	return tools.Errorf(Interrupted, "%v", why)
}

// reconsider reopens a flash that was given up because another board stood in for
// a while, once ours is back and still parked. The caller has the board's turn.
func (s *Set) reconsider(ctx context.Context, m *member) {
	j, _ := s.lastJob(m, func(last history.Record) bool { return last.Outcome == history.Superseded && !last.Stale() })
	if j == nil || j.blind() || j.record.Chip != j.board.Chip.ID || j.record.Written == "" || j.loadImages() != nil {
		return
	}
	defer j.session.close(ctx)
	j.session.purpose = ForReading
	goal, head := j.goal(j.before, j.written), make([]byte, headSize)
	if j.session.open(ctx) != nil || j.session.Read(ctx, goal.Units[0].Address, head) != nil {
		return
	}
	if bytes.HasPrefix(goal.Parking, head) {
		j.record.Reason = "another board stood in for it"
		j.save(map[bool]history.Outcome{true: history.Undoing, false: history.Writing}[j.record.MayUndo])
	}
}

// restart lets a board run that was stopped for a call which never ended. The
// caller has the board's turn.
func (s *Set) restart(ctx context.Context, m *member) error {
	target, programmable := m.Peripheral.(Programmable)
	if !programmable || !m.stopped {
		return nil
	}
	link := &session{set: s, member: m, target: target, purpose: ForReading, anyChip: true}
	err := cmp.Or(link.open(ctx), link.close(ctx))
	// A bootloader that does not answer is not running, so the program is. A debug
	// server may only be busy, but a chip that never answers it is asleep.
	if hasCode(err, NoAnswer) {
		m.unanswered++
	}
	if err != nil && (!hasCode(err, NoAnswer) || !target.Route().Resets && m.unanswered < maxUnanswered) {
		return fmt.Errorf("%s may have been left stopped: %w", m.Name(), err)
	}
	m.stopped, m.unanswered = false, 0
	s.unmark(m)
	if err == nil {
		s.options.OnEvent("board_resumed", presenceEvent{Board: m.Name()})
	}
	return nil
}

// unmark takes back the word that a board may be stopped, if it is not.
func (s *Set) unmark(m *member) {
	if !m.stopped {
		_ = s.history.SetStopped(m.Name(), false) // at worst, it is resumed once more
	}
}
