package peripherals

import (
	"bytes"
	"context"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

const maxRAMWrite = 256

func (s *Set) controlTools() []*tools.Tool {
	actuate := []tools.Class{tools.Actuate}
	const resettable = "reset that edgeclaw can reach"
	return []*tools.Tool{
		tools.New(tools.Spec[boardArgument]{
			Name: "hardware_reset", Description: "Restart a board's program.", Risk: actuate,
			Timeout: queuedTimeout, Available: availableIf[Programmable](s, resettable),
		}, func(ctx context.Context, args boardArgument) (resetResult, error) {
			m, target, err := findAble[Programmable](s, args.Board, resettable)
			if err != nil {
				return resetResult{}, err
			}
			return resetResult{Board: m.Name(), Reset: true}, s.restartProgram(ctx, m, target)
		}),
		tools.New(tools.Spec[ramWriteArgs]{
			Name: "hardware_memory_write", Description: "Write bytes to a running board's RAM.", Risk: actuate,
			Timeout: queuedTimeout, Available: availableIf[Programmable](s, memoryInReach),
			Needs: func(args ramWriteArgs) (tools.Needs, error) {
				_, err := s.planRAMWrite(args)
				return tools.Needs{}, err
			},
		}, s.writeRAM),
	}
}

type resetResult struct {
	Board string `json:"board"`
	Reset bool   `json:"reset"`
}

// restartProgram opens a link as for a flash, and closes it with nothing written.
func (s *Set) restartProgram(ctx context.Context, m *member, target Programmable) error {
	if route := target.Route(); route.Unreadable[boards.Flash] != "" {
		return tools.Errorf(tools.Unavailable, "the way %q restarts %s only by flashing it", route.Way, m.Name()).
			WithHint(`set way = "gdb" in config.toml, or use hardware_power`)
	}
	release, err := m.take(ctx)
	if err != nil {
		return err
	}
	defer release()
	// Half a program must not be started.
	if err := s.recover(ctx, m); err != nil {
		return err
	}
	j := s.jobFor(m, target)
	defer j.leave(ctx)
	if err := j.session.open(ctx); err != nil {
		return err
	}
	return j.session.close(ctx)
}

type ramWriteArgs struct {
	boardArgument
	Address tools.Address `json:"address"`
	Hex     string        `json:"hex" max:"2048" jsonschema:"bytes in address order, so 1000 as a uint16 is e803"`
}

type ramWriteResult struct {
	Board   string        `json:"board"`
	Region  string        `json:"region"`
	Address tools.Address `json:"address"`
	Length  int           `json:"length"`
	// Was is what the bytes were before, and Hex what was read back.
	Was   string `json:"was"`
	Hex   string `json:"hex"`
	Reset bool   `json:"reset,omitempty"`
	Note  string `json:"note,omitempty"`
}

// ramWrite is a write that has been checked.
type ramWrite struct {
	member  *member
	region  string
	address uint32
	data    []byte
}

func (s *Set) planRAMWrite(args ramWriteArgs) (ramWrite, error) {
	m, target, err := s.findProgrammable(args.Board)
	if err != nil {
		return ramWrite{}, err
	}
	if _, inspectable := m.Peripheral.(Inspectable); !inspectable && !m.hasDebugLink() {
		return ramWrite{}, tools.Errorf(tools.Unavailable, "the way %q cannot reach the RAM of %s's running program", target.Route().Way, m.Name()).
			WithHint(`that takes way = "gdb", or an Arduino with the resident firmware`)
	}
	// "0x03e8" is refused, since its writer means a number, whose bytes go the other way.
	data, err := hex.DecodeString(strings.Join(strings.Fields(args.Hex), ""))
	if err != nil || len(data) == 0 || len(data) > maxRAMWrite {
		return ramWrite{}, tools.Errorf(tools.InvalidArgs, "hex cannot be %s", names.Quote(args.Hex)).
			WithHint("give 1 to %d bytes as two digits each, with no 0x, and a number's lowest byte first: 1000 is e803", maxRAMWrite)
	}
	span := boards.Span{Start: uint32(args.Address), Size: uint32(len(data))}
	var extents []string
	for _, region := range slices.DeleteFunc(slices.Clone(m.Board().Chip.Regions), func(r boards.Region) bool { return !holdsVariables(r) }) {
		if region.Span().Contains(span) || region.Alias != 0 && (boards.Span{Start: region.Alias, Size: region.Size}).Contains(span) {
			return ramWrite{m, region.Name, span.Start, data}, nil
		}
		extents = append(extents, region.Name+" "+region.Span().String())
	}
	return ramWrite{}, tools.Errorf(tools.InvalidArgs, "%v is not within %s's RAM, and nothing else is written", span, m.Name()).
		WithHint("it has %s", strings.Join(extents, ", "))
}

func (s *Set) writeRAM(ctx context.Context, args ramWriteArgs) (result ramWriteResult, err error) {
	w, err := s.planRAMWrite(args)
	if err != nil {
		return result, err
	}
	m := w.member
	var was, now []byte
	program, live := m.Peripheral.(Inspectable)
	if live {
		result.Reset, err = s.withProgram(ctx, m, tools.Actuate, func() (err error) {
			was, now, err = w.exchange(ctx, program.ReadLive, program.WriteLive)
			return err
		})
	} else {
		err = s.withLink(ctx, m.Name(), func(link Link) (err error) {
			core, isCore := link.(CoreLink)
			if !isCore {
				return tools.Errorf(tools.Unavailable, "%s's link cannot write RAM", m.Name()).WithHint(`that takes way = "gdb"`)
			}
			if wrong := mismatches(m.Board(), Identity{Signature: link.Identity().Signature}); wrong != nil {
				return tools.Errorf(WrongChip, "%s", wrong[0]).WithHint("check that board = %q in config.toml is right", m.Board().ID)
			}
			was, now, err = w.exchange(ctx, core.Read, core.WriteMemory)
			return err
		})
	}
	result.Board, result.Region, result.Address, result.Length = m.Name(), w.region, args.Address, len(w.data)
	result.Was, result.Hex = hex.EncodeToString(was), hex.EncodeToString(now)
	switch {
	case err != nil || bytes.Equal(now, w.data):
	case live:
		result.Note = "the running program has changed these bytes again already"
	default:
		err = tools.Errorf(VerifyFailed, "%v reads back as %x, and not %x", args.Address, now, w.data).
			WithHint("the core was halted, so check whether DMA writes there, and that this RAM has its clock").WithDetails(result)
	}
	return result, err
}

// exchange reads first, so that a link that cannot check a write makes none.
func (w ramWrite) exchange(
	ctx context.Context, read func(context.Context, string, uint32, []byte) error, write func(context.Context, uint32, []byte) error,
) (was, now []byte, err error) {
	was, now = make([]byte, len(w.data)), make([]byte, len(w.data))
	if err := read(ctx, w.region, w.address, was); err != nil {
		return nil, nil, err
	}
	ctx = context.WithoutCancel(ctx) // half a value is worse than either
	if err := write(ctx, w.address, w.data); err != nil {
		return nil, nil, err
	}
	return was, now, read(ctx, w.region, w.address, now)
}
