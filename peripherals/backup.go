package peripherals

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/history"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/converge"
	"github.com/edgeclaw/edgeclaw/tools"
)

// atRisk lists the erase units that this flash can change. The first of them
// holds the reset vector: on a Cortex-M that may be a program's behind a
// bootloader of the user's, which is then left alone.
func (j *job) atRisk() (units []boards.Span) {
	end := j.written.Segments[len(j.written.Segments)-1].Span().End()
	for i, unit := range j.board.Units() {
		switch {
		case j.written.Touches(unit),
			i == 0 && j.board.Chip.IsAVR(),
			j.route.Sequential && uint64(unit.Start) < end,
			j.route.NoChecksum && j.record.BackedUp: // a damaged address can send a write anywhere
			units = append(units, unit)
		}
	}
	return units
}

// backUp sets j.before. With no backup it still reads what must be kept.
func (j *job) backUp(ctx context.Context, records history.Records) (converge.Contents, error) {
	if j.blind() {
		return nil, nil
	}
	units := j.atRisk()
	if !j.record.BackedUp {
		units = append(units[:1], slices.DeleteFunc(units[1:], func(unit boards.Span) bool {
			return slices.ContainsFunc(j.written.Segments, func(s boards.Segment) bool { return s.Span().Contains(unit) })
		})...)
	}
	j.flash.Overwrite = !j.record.BackedUp && j.args.Force
	lastSeen := j.lastSeen(records.Last())
	known, err := j.flash.Backup(ctx, units, j.written, lastSeen)
	if errors.Is(err, converge.ErrUnsteady) {
		err = tools.Errorf(LinkFailed, "%v", err).WithHint("check the cable and the board's power, and that nothing else is wired to RX and TX")
	}
	if hasCode(err, NotReadable) {
		refusal := tools.AsError(err)
		err = refusal.WithHint("%s", strings.TrimPrefix(refusal.Hint+`; if a power cut tore a write, "backup"=false with "force" overwrites it`, "; "))
	}
	if err != nil {
		return nil, err
	}
	j.before = j.mendErasures(known, lastSeen).Image()
	if !j.record.BackedUp {
		j.flash.Overwrite = true
		err = j.flash.Skim(ctx, j.goal(j.before, j.written).Units, known)
	}
	return known, err
}

// mendErasures deals with the one way in which reading does harm: a single
// flipped bit turns STK500v1's "read page" into "write page", and Optiboot erases
// the page before it notices. It returns what the units held before that.
func (j *job) mendErasures(held converge.Contents, lastSeen boards.Image) converge.Contents {
	before := maps.Clone(held)
	for _, address := range j.session.brokenReads {
		unit := boards.Span{Start: address, Size: uint32(len(held[address]))}
		if !j.route.NoChecksum || unit.Size == 0 || !converge.IsErased(held[address]) {
			continue
		}
		neighbour := boards.Span{Start: address + unit.Size, Size: unit.Size}
		if converge.IsErased(held[neighbour.Start]) {
			neighbour.Start = address - unit.Size
		}
		switch {
		case wasThere(j.flash.Vanished[address], held):
			before[address] = j.flash.Vanished[address]
		case converge.IsErased(held[neighbour.Start]):
		case lastSeen.Touches(unit) && bytes.Equal(held[neighbour.Start], converge.Fill(neighbour, lastSeen)):
			before[address] = converge.Fill(unit, lastSeen)
		default:
			j.record.BackupDoubt = fmt.Sprintf("noise on the wire may have erased %v before it was backed up", unit)
			j.report.Unprotected[Backup] = j.record.BackupDoubt
		}
	}
	return before
}

// wasThere tells a page that has since been erased from the two likelier things: a
// blank page read with a few bad bytes, and a read that went to another address.
func wasThere(vanished []byte, held converge.Contents) bool {
	const badBytes = 4
	return len(vanished)-bytes.Count(vanished, []byte{boards.Erased}) > badBytes &&
		!slices.ContainsFunc(held.Image().Segments, func(s boards.Segment) bool { return bytes.Contains(s.Data, vanished) })
}

// lastSeen is what the board held after a flash. It only spares a second read, so
// it may be wrong or empty.
func (j *job) lastSeen(last history.Record) boards.Image {
	if !j.route.NoChecksum {
		return boards.Image{}
	}
	before, _ := j.set.history.Image(last.Before)
	if written, _ := j.set.history.Image(last.Written); last.Outcome != history.RolledBack {
		for _, segment := range before.Segments {
			written.Overlay(segment.Address, segment.Data)
		}
	}
	return before
}

// goal is the units that the images touch, with each image laid over the last.
func (j *job) goal(images ...boards.Image) (goal converge.Goal) {
	for _, unit := range j.board.Units() {
		if slices.ContainsFunc(images, func(image boards.Image) bool { return image.Touches(unit) }) {
			goal.Units = append(goal.Units, boards.Segment{Address: unit.Start, Data: converge.Fill(unit, images...)})
		}
	}
	first := goal.Units[0].Span()
	// A user's bootloader knows an erased program for none.
	if goal.Parking = converge.Fill(first); first.Start == j.board.Flash().Start && !j.route.ParkErased {
		goal.Parking = converge.Parking(j.board.Chip, first)
	}
	return goal
}

// enterInJournal makes the flash and its backup durable.
func (j *job) enterInJournal(records history.Records, known converge.Contents) error {
	unchanged := !j.blind() && len(known.Differing(j.goal(j.before, j.written).Units)) == 0
	j.record.MayUndo, j.record.Unchanged = j.record.MayUndo && !unchanged, unchanged
	j.record.Time, j.record.Version = time.Now().UTC(), records.Last().Version+1
	j.record.Written = j.written.Hash()
	if len(j.before.Segments) > 0 {
		j.record.Before = j.before.Hash()
	}
	if stuck := records.Last(); stuck.Pending() {
		stuck.Outcome, stuck.Reason = history.Failed, "it could be neither finished nor undone, and a forced flash took its place"
		if err := j.set.history.Update(j.member.Name(), stuck); err != nil {
			return journalFault(err)
		}
	}
	current, hasCurrent := records.Current()
	if unchanged && hasCurrent && current.Outcome == history.Flashed && current.Image == j.record.Image && (j.record.ELF == "" || j.record.ELF == current.ELF) {
		j.record.Version, j.repeat = current.Version, true
		return nil
	}
	if hasCurrent {
		j.record.Replaces = current.Version
	}
	var added history.Records
	if j.record.BackedUp && !unchanged && j.foundAnother(current, hasCurrent) {
		if hasCurrent && (j.args.IfVersion != nil || j.record.Undoes != 0) {
			return tools.Errorf(Conflict, "%s no longer holds version %d: something else has flashed it", j.member.Name(), current.Version).
				WithHint(`to write over that program, leave out "if_version" and "undo"`).WithDetails(programOf(records))
		}
		added = append(added, history.Record{
			Entry: history.Entry{Version: j.record.Version, Time: j.record.Time, Outcome: history.Found, Image: j.record.Before, Bytes: j.before.Size()},
			Chip:  j.board.Chip.ID, Written: j.record.Before, Whole: j.before.Size() == int(j.board.MaxProgram),
		})
		j.record.Replaces = j.record.Version
		j.record.Version++
	}
	if err := j.set.history.Add(j.member.Name(), append(added, j.record), j.written, j.before, j.elf); err != nil {
		return journalFault(err)
	}
	return nil
}

// foundAnother reports whether the backup is of a program that the history does
// not have, such as one from the Arduino IDE.
func (j *job) foundAnother(current history.Record, hasCurrent bool) bool {
	start := j.before.Segments[0].Data[:headSize]
	if converge.IsErased(start) || bytes.Equal(start, make([]byte, headSize)) || bytes.HasPrefix(j.goal(j.before).Parking, start) {
		return false
	}
	expected, err := j.set.history.Image(current.Written)
	return !hasCurrent || err != nil || current.Chip != j.board.Chip.ID || slices.ContainsFunc(j.before.Segments, func(held boards.Segment) bool {
		overlaid := slices.Clone(held.Data)
		expected.Overlay(held.Address, overlaid)
		return !bytes.Equal(overlaid, held.Data)
	})
}
