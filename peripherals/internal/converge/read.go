package converge

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/tools"
)

// read fetches units, which are in address order, in steps that take no notice
// of where one unit ends and the next begins.
func (f *Flash) read(ctx context.Context, stage string, units []boards.Span, into Contents) error {
	step := 4096
	if f.NoChecksum {
		step = 256 // little is lost when such a wire loses step
	}
	progress := tools.Progress{Stage: stage}
	for _, unit := range units {
		progress.Total += int(unit.Size)
	}
	for len(units) > 0 {
		count := 1
		for count < len(units) && uint64(units[count].Start) == units[count-1].End() {
			count++
		}
		start := units[0].Start
		run := make([]byte, units[count-1].End()-uint64(start))
		var lost []boards.Span
		for done := 0; done < len(run); done += step {
			part := run[done:min(done+step, len(run))]
			err := f.Link.Read(ctx, start+uint32(done), part)
			if _, torn := errors.AsType[Unreadable](err); torn && f.Overwrite {
				lost = append(lost, boards.Span{Start: start + uint32(done), Size: uint32(len(part))})
			} else if err != nil {
				return err
			}
			if progress.Done += len(part); stage != "" {
				tools.Report(ctx, progress)
			}
		}
		for _, unit := range units[:count] {
			if into[unit.Start] = run[unit.Start-start:][:unit.Size:unit.Size]; slices.ContainsFunc(lost, unit.Overlaps) {
				into[unit.Start] = []byte{}
			}
		}
		units = units[count:]
	}
	return nil
}

// Backup reads units so that the result can be trusted. On a wire with no
// checksum that takes a second source for each: one of the images that the board
// is likely to hold, or a second read.
func (f *Flash) Backup(ctx context.Context, units []boards.Span, likely ...boards.Image) (Contents, error) {
	held := Contents{}
	if err := f.read(ctx, "backup", units, held); err != nil || !f.NoChecksum {
		return held, err
	}
	f.Vanished = Contents{}
	var doubtful []boards.Span
	for _, unit := range units {
		confirmed, err := f.confirmCheaply(ctx, unit, held[unit.Start], likely)
		if err != nil {
			return nil, err
		}
		if !confirmed {
			doubtful = append(doubtful, unit)
		}
	}
	for range maxStrikes {
		again := Contents{}
		if err := f.read(ctx, "confirm", doubtful, again); err != nil {
			return nil, err
		}
		doubtful = slices.DeleteFunc(doubtful, func(unit boards.Span) bool { return bytes.Equal(held[unit.Start], again[unit.Start]) })
		for _, unit := range doubtful {
			if IsErased(again[unit.Start]) && !IsErased(held[unit.Start]) {
				f.Vanished[unit.Start] = held[unit.Start]
			}
		}
		maps.Copy(held, again)
		if len(doubtful) == 0 {
			return held, nil
		}
	}
	return nil, ErrUnsteady
}

// ErrUnsteady is a flash that never reads the same twice.
var ErrUnsteady = errors.New("the flash reads differently each time")

func (f *Flash) confirmCheaply(ctx context.Context, unit boards.Span, data []byte, likely []boards.Image) (bool, error) {
	for _, image := range likely {
		if image.Touches(unit) && bytes.Equal(data, Fill(unit, image)) {
			return true, nil
		}
	}
	if !IsErased(data) {
		return false, nil
	}
	// Noise cannot erase a whole unit. It can send the read to another, which a
	// few bytes are enough to rule out.
	probe := make([]byte, 4)
	err := f.Link.Read(ctx, unit.Start, probe)
	return IsErased(probe), err
}

// Skim finds the units that already hold what they should, for a flash with no
// backup. It stops looking where the board clearly has another program.
func (f *Flash) Skim(ctx context.Context, want []boards.Segment, known Contents) error {
	const lookAhead = 4
	alike := true
	for group := range slices.Chunk(want, lookAhead) {
		if alike {
			if err := f.read(ctx, "", known.lacking(group), known); err != nil {
				return err
			}
			alike = len(known.Differing(group)) < len(group)
		}
		for _, unit := range known.lacking(group) {
			known[unit.Start] = []byte{}
		}
	}
	return nil
}
