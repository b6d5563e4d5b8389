package peripherals

import (
	"strings"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

// busRegion is what a debug link reaches outside the chip's memories.
const busRegion = "bus"

// locate finds the bytes that a region, an address and a length mean.
func locate(m *member, args memoryReadArgs) (string, boards.Span, error) {
	chip := m.Board().Chip
	var known, extents []string
	for _, region := range chip.Regions {
		known = append(known, region.Name)
		extents = append(extents, region.Name+" "+region.Span().String())
		span := boards.Span{Start: region.Start, Size: args.Length}
		if args.Address != nil {
			span.Start = uint32(*args.Address)
		}
		if chip.IsAVR() && region.Name == ramRegion { // its registers come first
			region.Start, region.Size = 0, region.Start+region.Size
		}
		holdsStart := region.Span().Contains(boards.Span{Start: span.Start, Size: 1})
		if !strings.EqualFold(args.Region, region.Name) && (args.Region != "" || !holdsStart) {
			continue
		}
		if region.Span().Contains(span) {
			return region.Name, span, nil
		}
		err := tools.Errorf(tools.InvalidArgs, "%v is not within the %s's %s (%v)", span, chip.Name, region.Name, region.Span())
		if holdsStart {
			return "", span, err.WithHint("from there, length can be at most %d", region.Span().End()-uint64(span.Start))
		}
		return "", span, err.WithHint("give an address in that range")
	}
	if args.Region != "" {
		return "", boards.Span{}, tools.Errorf(tools.InvalidArgs, "the %s has no region %s", chip.Name, names.Quote(args.Region)).
			WithHint("%s", names.Suggest(args.Region, known))
	}
	span := boards.Span{Start: uint32(*args.Address), Size: args.Length}
	if _, debuggable := m.Peripheral.(Debuggable); debuggable && span.End() <= 1<<32 {
		return busRegion, span, nil
	}
	return "", boards.Span{}, tools.Errorf(tools.InvalidArgs, "the %s has no memory at %v", chip.Name, *args.Address).
		WithHint("it has %s", strings.Join(extents, ", "))
}
