// Package converge makes a flash hold what it should, starting from any state.
// A flash, its rollback and the recovery of either are all that one operation.
//
// The first unit holds the reset vector. While any other is wrong it holds a
// parking program, and it is written last, once all the others have been read
// back. So wherever the work stops, a half-written program does not run.
package converge

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/tools"
)

// maxStrikes is how often one unit may fail before it is not the wire's fault.
const maxStrikes = 5

// Link reaches the flash. Its errors are final, except an [Unsure] or
// an [Unreadable].
type Link interface {
	Read(ctx context.Context, address uint32, data []byte) error
	Write(ctx context.Context, address uint32, unit []byte) error
}

// Unsure is a write that broke off. It may have done anything, and the link can
// be used again.
type Unsure struct{ Cause error }

func (u Unsure) Error() string { return u.Cause.Error() }
func (u Unsure) Unwrap() error { return u.Cause }

// Unreadable is a read that the chip refuses, as one with ECC does where a write
// was cut short, until that unit is erased.
type Unreadable struct{ Cause error }

func (u Unreadable) Error() string { return u.Cause.Error() }
func (u Unreadable) Unwrap() error { return u.Cause }

// Mismatch is a byte that would not take its value.
type Mismatch struct {
	Address      uint32
	Held, Wanted byte
}

func (m Mismatch) Error() string {
	return fmt.Sprintf("the board holds 0x%02x at 0x%x, where 0x%02x was written", m.Held, m.Address, m.Wanted)
}

// Flash is one board's flash, and the ways of its link.
type Flash struct {
	Link Link
	// NoChecksum and Sequential are as in peripherals.Traits.
	NoChecksum, Sequential bool
	// Overwrite takes an [Unreadable] unit for one that is wrong. It is for when
	// nothing in it is left to save.
	Overwrite bool
	// Vanished holds the units that the last backup read once, and then found erased.
	Vanished Contents
	// Writes counts the units that have been written, parking included.
	Writes int
}

// Goal is what a flash should come to hold.
type Goal struct {
	// Units are whole erase units, in address order.
	Units []boards.Segment
	// Parking is what the first of them holds meanwhile.
	Parking []byte
	// SpareBlank gives up on a worn unit that is only meant to be erased, rather
	// than keep a whole program from running for its sake.
	SpareBlank bool
}

type run struct {
	*Flash
	Goal
	known   Contents
	written Contents // and not read back yet
	strikes map[uint32]int
	// astray is set after trouble in which a write may have landed anywhere.
	astray bool
	spared []boards.Span
}

// Converge returns nil only when every unit, but those spared, has been read and
// found right since it could last have changed. It takes over known.
func (f *Flash) Converge(ctx context.Context, goal Goal, known Contents) (spared []boards.Span, err error) {
	r := &run{Flash: f, Goal: goal, known: known, written: Contents{}, strikes: map[uint32]int{}}
	first := goal.Units[0]
	f.Overwrite = true
	for err == nil {
		if err = r.learn(ctx); err != nil {
			break
		}
		stale := slices.DeleteFunc(r.known.Differing(goal.Units[1:]), func(unit boards.Segment) bool { return slices.Contains(r.spared, unit.Span()) })
		parking := boards.Segment{Address: first.Address, Data: goal.Parking}
		switch {
		case len(stale) > 0 && f.Sequential:
			last := slices.IndexFunc(goal.Units, func(unit boards.Segment) bool { return unit.Address == stale[len(stale)-1].Address })
			err = r.write(ctx, "write", slices.Concat([]boards.Segment{parking}, goal.Units[1:last+1])...)
		case len(stale) > 0 && !bytes.Equal(r.known[first.Address], goal.Parking):
			err = r.write(ctx, "park", parking)
		case len(stale) > 0:
			err = r.write(ctx, "write", stale...)
		case r.astray:
			clear(r.known)
			r.astray = false
		case !bytes.Equal(r.known[first.Address], first.Data):
			err = r.write(ctx, "start", first)
		default:
			return r.spared, nil
		}
	}
	return nil, err
}

// write stops at the first trouble, after which the parking must be checked.
func (r *run) write(ctx context.Context, stage string, units ...boards.Segment) error {
	progress := tools.Progress{Stage: stage, Total: boards.Image{Segments: units}.Size()}
	for _, unit := range units {
		r.Writes++
		delete(r.known, unit.Address)
		if err := r.Link.Write(ctx, unit.Address, unit.Data); err != nil {
			unsure, goOn := errors.AsType[Unsure](err)
			if goOn && r.strike(unit.Address) {
				return nil
			}
			if goOn {
				err = unsure.Cause
			}
			return fmt.Errorf("writing %v: %w", unit.Span(), err)
		}
		r.written[unit.Address] = unit.Data
		progress.Done += len(unit.Data)
		tools.Report(ctx, progress)
	}
	return nil
}

// strike notes trouble with a unit, and reports whether it deserves another try.
func (r *run) strike(address uint32) bool {
	if r.NoChecksum {
		r.astray = true
		delete(r.known, r.Units[0].Address)
	}
	r.strikes[address]++
	return r.strikes[address] < maxStrikes
}

// learn reads each unit that is not known, which verifies those just written.
func (r *run) learn(ctx context.Context) error {
	for unknown := r.known.lacking(r.Units); len(unknown) > 0; unknown = r.known.lacking(r.Units) {
		stage := "verify"
		if len(unknown) == 1 && unknown[0].Start == r.Units[0].Address {
			stage = "" // the parking or the start, which have just been reported
		}
		if err := r.read(ctx, stage, unknown, r.known); err != nil {
			return err
		}
		if r.NoChecksum {
			// It may be the read that went wrong, and a needless write has its risks.
			if err := r.read(ctx, "", r.misfits(unknown), r.known); err != nil {
				return err
			}
		}
		if err := r.judge(r.misfits(unknown)); err != nil {
			return err
		}
		clear(r.written)
	}
	return nil
}

// misfits are those of the units that do not hold what was just written to them.
func (r *run) misfits(units []boards.Span) []boards.Span {
	return slices.DeleteFunc(slices.Clone(units), func(unit boards.Span) bool {
		return r.written[unit.Start] == nil || bytes.Equal(r.known[unit.Start], r.written[unit.Start])
	})
}

func (r *run) judge(misfits []boards.Span) error {
	held := maps.Clone(r.known) // a strike can forget the first unit
	for _, unit := range misfits {
		wanted := r.written[unit.Start]
		if r.strike(unit.Start) {
			continue
		}
		if r.SpareBlank && IsErased(wanted) && unit.Start != r.Units[0].Address {
			r.spared = append(r.spared, unit)
			continue
		}
		if len(held[unit.Start]) == 0 {
			return fmt.Errorf("%v cannot be read, even after it was written again", unit)
		}
		at := 0
		for held[unit.Start][at] == wanted[at] {
			at++
		}
		return Mismatch{unit.Start + uint32(at), held[unit.Start][at], wanted[at]}
	}
	return nil
}
