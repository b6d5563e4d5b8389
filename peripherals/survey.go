package peripherals

import (
	"bytes"
	"context"
	"slices"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/converge"
)

// headSize is enough of a unit to tell whether a program starts there.
const headSize = 64

// survey reads the units of an interrupted flash, and judges whether this is still
// its board: someone may have mended it by hand, or plugged in another. A board
// with a program is ours only if our own writes explain every unit.
func (j *job) survey(ctx context.Context) (held converge.Contents, ours bool, err error) {
	if j.blind() {
		return nil, true, nil
	}
	goal := j.goal(j.before, j.written)
	var units []boards.Span
	for _, unit := range goal.Units {
		units = append(units, unit.Span())
	}
	if held, err = j.flash.Backup(ctx, units, j.before, j.written); err != nil {
		return nil, false, err
	}
	first := held[units[0].Start]
	if len(first) == 0 || bytes.Equal(first, goal.Parking) || !j.board.StartsProgram(first[:headSize]) {
		return held, true, nil
	}
	// With no backup, an old program that still starts is known by that alone.
	untouched := !j.record.BackedUp && bytes.Equal(first, converge.Fill(units[0], j.before))
	return held, untouched || !slices.ContainsFunc(units, func(unit boards.Span) bool { return !j.explains(goal, unit, held[unit.Start]) }), nil
}

func (j *job) explains(goal converge.Goal, unit boards.Span, held []byte) bool {
	// A write that was cut short ends in a run of one byte.
	begun := held
	for len(begun) > 0 && begun[len(begun)-1] == held[len(held)-1] {
		begun = begun[:len(begun)-1]
	}
	// Noise can change a byte of the last write, or send a whole page astray.
	tolerance := 0
	if j.route.NoChecksum && unit.Start == goal.Units[0].Address {
		tolerance = 2
	}
	for _, version := range [][]byte{converge.Fill(unit, j.before), converge.Fill(unit, j.before, j.written)} {
		if bytes.HasPrefix(version, begun) || j.differences(unit, version, held) <= tolerance {
			return true
		}
	}
	return j.route.NoChecksum && (bytes.Equal(held, goal.Parking) || slices.ContainsFunc(goal.Units, func(other boards.Segment) bool {
		return bytes.Equal(held, other.Data) || bytes.Equal(held, converge.Fill(other.Span(), j.before))
	}))
}

// differences leaves out what lies beside the image on a Cortex-M, where a program
// may keep its data.
func (j *job) differences(unit boards.Span, a, b []byte) (count int) {
	overErased, overZeros := converge.Fill(unit, j.written), make([]byte, unit.Size)
	j.written.Overlay(unit.Start, overZeros)
	for i := range a {
		if inImage := overErased[i] == overZeros[i]; a[i] != b[i] && (inImage || j.board.Chip.IsAVR()) {
			count++
		}
	}
	return count
}
