package peripherals

import (
	"context"
	"encoding/hex"
	"strings"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

type memoryReadArgs struct {
	boardArgument
	Region  string         `json:"region,omitempty" jsonschema:"from the memory map; by default the one that holds address"`
	Address *tools.Address `json:"address,omitempty" jsonschema:"such as 0x100; by default the region's start"`
	Length  uint32         `json:"length,omitempty" default:"128" min:"1" max:"65536"`
}

type memoryRead struct {
	Board   string        `json:"board"`
	Region  string        `json:"region"`
	Address tools.Address `json:"address"`
	Length  uint32        `json:"length"`
	Hex     string        `json:"hex"`
	// Reset is true when reading restarted the board's program.
	Reset bool `json:"reset"`
}

func (s *Set) memoryReadTool() *tools.Tool {
	return tools.New(tools.Spec[memoryReadArgs]{
		Name:        "hardware_memory_read",
		Description: "Read bytes from a board's memory. This restarts an Arduino.",
		Risk:        []tools.Class{tools.Read, tools.Actuate},
		Needs:       func(args memoryReadArgs) (tools.Needs, error) { return s.linkNeeds(args.Board) },
		Timeout:     queuedTimeout,
		Available:   s.available,
	}, s.memoryRead)
}

func (s *Set) memoryRead(ctx context.Context, args memoryReadArgs) (memoryRead, error) {
	_, target, err := s.findProgrammable(args.Board)
	if err != nil {
		return memoryRead{}, err
	}
	region, span, err := locate(target.Board().Chip, args)
	if err != nil {
		return memoryRead{}, err
	}
	route := target.Route()
	if why := route.Unreadable[region]; why != "" {
		return memoryRead{}, tools.Errorf(NotReadable, "cannot read %s's %s: %s", target.Name(), region, why).
			WithHint("have the board's program report the value instead")
	}
	data := make([]byte, span.Size)
	err = s.withLink(ctx, args.Board, func(link Link) error {
		const step = 1024
		for done := 0; done < len(data); done += step {
			part := data[done:min(done+step, len(data))]
			if err := link.Read(ctx, region, span.Start+uint32(done), part); err != nil {
				return err
			}
			tools.Report(ctx, tools.Progress{Stage: "read", Done: done + len(part), Total: len(data)})
		}
		return nil
	})
	return memoryRead{
		Board: target.Name(), Region: region, Address: tools.Address(span.Start), Length: span.Size,
		Hex: hex.EncodeToString(data), Reset: route.Resets,
	}, err
}

// locate settles which bytes are meant, before the board is disturbed.
func locate(chip boards.Chip, args memoryReadArgs) (string, boards.Span, error) {
	var known, extents []string
	for _, region := range chip.Regions {
		known = append(known, region.Name)
		extents = append(extents, region.Name+" "+region.Span().String())
		span := boards.Span{Start: region.Start, Size: args.Length}
		if args.Address != nil {
			span.Start = uint32(*args.Address)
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
	return "", boards.Span{}, tools.Errorf(tools.InvalidArgs, "the %s has no memory at %v", chip.Name, *args.Address).
		WithHint("it has %s", strings.Join(extents, ", "))
}
