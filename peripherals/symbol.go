package peripherals

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/symbols"
	"github.com/edgeclaw/edgeclaw/tools"
)

// WrongELF is an ELF file that is not of the program that the board holds.
const WrongELF tools.Code = "wrong_elf"

// programLife is how long a parsed ELF is kept after its last use.
const programLife = 20 * time.Minute

// inspectState has a board's ELF files while they are in use.
type inspectState struct {
	mu       sync.Mutex
	programs []*program
	forget   *time.Timer
}

// program is a parsed ELF file.
type program struct {
	*symbols.File
	source, id string
	image      boards.Image
	// fault is why the file is of no use. File is nil then.
	fault error
	// proof goes with the board's turn.
	proof proof
}

// programs returns the board's ELF files, likeliest first. It needs no turn.
func (s *Set) programs(m *member) ([]*program, error) {
	files, err := s.elfFiles(m)
	if err != nil {
		return nil, err
	}
	state := &m.inspect
	state.mu.Lock()
	defer state.mu.Unlock()
	var kept, usable []*program
	for _, file := range files {
		var p *program
		if i := slices.IndexFunc(state.programs, func(p *program) bool { return p.id == file.ID && p.source == file.Source }); i >= 0 {
			p = state.programs[i]
		} else if contents, failure := file.Read(); failure == nil {
			p = parseProgram(m.Board(), file, contents)
		} else {
			err = tools.Errorf(tools.NotFound, "the ELF file (%s) cannot be read: %v", file.Source, failure).WithHint("flash it again, or correct elf in config.toml")
			continue
		}
		if kept = append(kept, p); p.fault == nil {
			usable = append(usable, p)
		} else {
			err = p.fault
		}
	}
	if state.programs = kept; state.forget == nil {
		state.forget = time.AfterFunc(programLife, state.drop)
	}
	if state.forget.Reset(programLife); usable == nil {
		return nil, err
	}
	return usable, nil
}

func (state *inspectState) drop() {
	state.mu.Lock()
	defer state.mu.Unlock()
	state.programs = nil
}

func parseProgram(board boards.Board, file elfFile, contents []byte) *program {
	p := &program{source: file.Source, id: file.ID}
	firmware, err := board.Load(contents, nil)
	if err == nil {
		p.File, err = symbols.Parse(contents)
	}
	if err != nil {
		p.fault = tools.Errorf(WrongELF, "the ELF file (%s) is of no use: %v", file.Source, err).WithHint("%s", fixFor(err))
		return p
	}
	for _, segment := range firmware.Segments { // or they would keep the whole file in memory
		p.image.Segments = append(p.image.Segments, boards.Segment{Address: segment.Address, Data: slices.Clone(segment.Data)})
	}
	return p
}

func fixFor(err error) string {
	if fault, ok := errors.AsType[*boards.Error](err); ok {
		return fault.Fix
	}
	if fault, ok := errors.AsType[*symbols.Error](err); ok {
		return fault.Fix
	}
	return ""
}

// symbolFault gives a [symbols.Error] its code. Other errors have one.
func symbolFault(err error, code tools.Code) error {
	fault, ok := errors.AsType[*symbols.Error](err)
	if !ok {
		return err
	}
	if fault.Unknown {
		code = tools.NotFound
	}
	return tools.Errorf(code, "%s", fault.Cause).WithHint("%s", fault.Fix)
}

// ramUse is the RAM that the program's variables take, if it has an ELF.
func (s *Set) ramUse(m *member) (bytes uint32, ok bool) {
	programs, err := s.programs(m)
	if err != nil {
		return 0, false
	}
	_, bytes = programs[0].Usage()
	return bytes, true
}

// planSymbol refuses a name that no ELF has, before the board is disturbed.
func (s *Set) planSymbol(m *member, name string) (reading, error) {
	programs, err := s.programs(m)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(programs, func(p *program) bool { _, err := p.Lookup(name); return err == nil }) {
		_, err := programs[0].Lookup(name)
		return nil, fmt.Errorf("%w (ELF: %s)", symbolFault(err, tools.InvalidArgs), programs[0].source)
	}
	return func(ctx context.Context, from memoryReader, result *memoryRead) error {
		p, err := m.heldProgram(ctx, programs, from, false)
		if err != nil {
			return err
		}
		variable, err := p.Lookup(name)
		if err != nil {
			return symbolFault(err, tools.InvalidArgs)
		}
		value, err := variable.Read(func(space symbols.Space, address uint32, data []byte) error {
			return readVariable(ctx, m, from, space, address, data)
		})
		if err != nil {
			return symbolFault(err, NotReadable)
		}
		region, _ := regionOf(m.Board().Chip, value.Space, boards.Span{Start: value.Address, Size: uint32(len(value.Bytes))})
		result.setBytes(region, value.Address, value.Bytes)
		result.Symbol, result.ELF, result.Type, result.Value, result.Note = name, p.source, value.Type, value.Decoded, value.Note
		if value.Decoded != nil && len(value.Bytes) > maxHexBesideValue {
			result.Hex = ""
		}
		return nil
	}, nil
}

// maxHexBesideValue keeps a large value from being sent twice.
const maxHexBesideValue = 64

// readVariable keeps a wild pointer away from the peripherals, where a read can do harm.
func readVariable(ctx context.Context, m *member, from memoryReader, space symbols.Space, address uint32, data []byte) error {
	span := boards.Span{Start: address, Size: uint32(len(data))}
	region, ok := regionOf(m.Board().Chip, space, span)
	if !ok {
		return &symbols.Error{
			Cause: fmt.Sprintf("%v is not in the %s's RAM, flash or EEPROM", span, m.Board().Chip.Name),
			Fix:   "if a pointer leads to a peripheral, read that by register or address",
		}
	}
	if _, live := from.(liveMemory); !live && m.route().Resets && region != boards.Flash && region != eepromRegion {
		return &symbols.Error{Cause: "only the bootloader answers, and entering it wipes the program's variables", Fix: liveFix(m)}
	}
	return readInSteps(ctx, from, region, address, data)
}

func regionOf(chip boards.Chip, space symbols.Space, span boards.Span) (name string, ok bool) {
	for _, region := range chip.Regions {
		aliased := region.Alias != 0 && boards.Span{Start: region.Alias, Size: region.Size}.Contains(span)
		if (space == symbols.Unified || string(space) == region.Name) && (aliased || region.Span().Contains(span)) {
			return region.Name, true
		}
	}
	return "", false
}
