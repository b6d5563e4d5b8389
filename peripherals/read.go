package peripherals

import (
	"context"
	"encoding/hex"
	"encoding/json"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/tools"
)

const ramRegion, eepromRegion = "sram", "eeprom"

type memoryReadArgs struct {
	boardArgument
	Symbol   string         `json:"symbol,omitempty" max:"256" jsonschema:"a variable of the program, such as moisture or pump.rates[2]"`
	Register string         `json:"register,omitempty" max:"256" jsonschema:"such as GPIOA.MODER or PORTB"`
	Region   string         `json:"region,omitempty" jsonschema:"from the memory map; by default the one that holds address"`
	Address  *tools.Address `json:"address,omitempty" jsonschema:"such as 0x100; by default the region's start"`
	Length   uint32         `json:"length,omitempty" default:"128" min:"1" max:"65536"`
	Force    bool           `json:"force,omitempty" grant:"true" jsonschema:"read a register even if that changes it"`
	Reset    bool           `json:"reset,omitempty" jsonschema:"restart an Arduino to ask its bootloader"`

	// live is whether the running program is asked. It is settled once, before
	// policy judges the call, so that no call resets a board on the right to read.
	live *bool
}

// UnmarshalJSON makes the place in which the tool's Needs leaves word for the call.
func (a *memoryReadArgs) UnmarshalJSON(text []byte) error {
	type fields memoryReadArgs
	a.live = new(bool)
	return json.Unmarshal(text, (*fields)(a))
}

type memoryRead struct {
	Board  string `json:"board"`
	Symbol string `json:"symbol,omitempty"`
	Type   string `json:"type,omitempty"`
	// Value is a symbol's, and Register a register with its fields.
	Value    any           `json:"value,omitempty"`
	Register any           `json:"register,omitempty"`
	Note     string        `json:"note,omitempty"`
	ELF      string        `json:"elf,omitempty"`
	Region   string        `json:"region"`
	Address  tools.Address `json:"address"`
	Length   uint32        `json:"length"`
	Hex      string        `json:"hex,omitempty"`
	// Reset is true when reading restarted the board's program.
	Reset bool `json:"reset"`
}

func (r *memoryRead) setBytes(region string, address uint32, data []byte) {
	r.Region, r.Address, r.Length, r.Hex = region, tools.Address(address), uint32(len(data)), hex.EncodeToString(data)
}

// memoryReader is a [Link], or a [liveMemory].
type memoryReader interface {
	Read(ctx context.Context, region string, address uint32, data []byte) error
}

// liveMemory is a running program that answers for its memory.
type liveMemory struct{ Inspectable }

func (l liveMemory) Read(ctx context.Context, region string, address uint32, data []byte) error {
	return l.ReadLive(ctx, region, address, data)
}

// reading is the part of a read that needs the board.
type reading func(ctx context.Context, from memoryReader, result *memoryRead) error

func (s *Set) memoryReadTool() *tools.Tool {
	return tools.New(tools.Spec[memoryReadArgs]{
		Name:        "hardware_memory_read",
		Description: "Read a variable, a register or bytes from a board. Reading flash can restart an Arduino.",
		Risk:        []tools.Class{tools.Read, tools.Actuate},
		Needs:       s.memoryReadNeeds,
		Timeout:     queuedTimeout,
		Available:   s.available,
	}, s.memoryRead)
}

func (s *Set) memoryReadNeeds(args memoryReadArgs) (tools.Needs, error) {
	m, _, err := s.findProgrammable(args.Board)
	if err != nil {
		return tools.Needs{}, err
	}
	if board, ok := m.Peripheral.(Inspectable); ok && !args.Reset {
		region, _, _ := locate(m, args) // the call reports a bad place
		*args.live = args.Symbol != "" || args.Register != "" || region != boards.Flash || board.Answers()
	}
	if *args.live {
		return tools.Needs{All: []tools.Class{tools.Read}}, nil
	}
	return s.linkNeeds(args.Board)
}

func (s *Set) memoryRead(ctx context.Context, args memoryReadArgs) (memoryRead, error) {
	m, _, err := s.findProgrammable(args.Board)
	if err != nil {
		return memoryRead{}, err
	}
	read, err := s.planRead(m, args)
	if err != nil {
		return memoryRead{}, err
	}
	result := memoryRead{Board: m.Name()}
	if !*args.live {
		result.Reset = m.route().Resets
		err = s.withLink(ctx, args.Board, func(link Link) error { return read(ctx, link, &result) })
		return result, err
	}
	board := m.Peripheral.(Inspectable)
	usedToAnswer := board.Answers()
	result.Reset, err = s.withProgram(ctx, m, tools.Read, func() error { return read(ctx, liveMemory{board}, &result) })
	if !hasCode(err, NoAnswer) || usedToAnswer {
		return result, err
	}
	failure := tools.Errorf(NotReadable, "only %s's program can answer that as it runs: %v", m.Name(), err)
	hint := tools.AsError(err).Hint
	if region, _, _ := locate(m, args); region == eepromRegion {
		hint += `; or set "reset", to restart the board and ask its bootloader`
	}
	return result, failure.WithHint("%s", hint)
}

// planRead settles what is meant, before the board is disturbed.
func (s *Set) planRead(m *member, args memoryReadArgs) (reading, error) {
	placed := args.Region != "" || args.Address != nil
	if args.Symbol != "" && (args.Register != "" || placed) || args.Register != "" && placed {
		return nil, tools.Errorf(tools.InvalidArgs, "symbol, register and address each say what to read").WithHint("give only one of them; region goes with address")
	}
	if args.Symbol != "" {
		if err := m.mayRead(boards.Flash, *args.live); err != nil { // where the ELF is checked
			return nil, err
		}
		return s.planSymbol(m, args.Symbol)
	}
	var decode func([]byte) any
	region, span, err := locate(m, args)
	if args.Register != "" {
		region, span, decode, err = s.findRegister(m, args.Register, args.Force)
	}
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, from memoryReader, result *memoryRead) error {
		data := make([]byte, span.Size)
		if err := readInSteps(ctx, from, region, span.Start, data); err != nil {
			return err
		}
		if result.setBytes(region, span.Start, data); decode != nil {
			result.Register = decode(data)
		}
		return nil
	}, m.mayRead(region, *args.live)
}

// mayRead refuses what the board's link is known not to reach.
func (m *member) mayRead(region string, live bool) error {
	why := m.route().Unreadable[region]
	_, debuggable := m.Peripheral.(Debuggable)
	if _, isMemory := m.Board().Chip.Region(region); !isMemory && !debuggable {
		why = "only a debug link reaches them"
	}
	if why == "" || live {
		return nil
	}
	return tools.Errorf(NotReadable, "cannot read %s's %s: %s", m.Name(), region, why).WithHint("%s", liveFix(m))
}

func liveFix(m *member) string {
	if _, inspectable := m.Peripheral.(Inspectable); inspectable {
		return "leave out reset, and a sketch with edgeclaw's library will answer as it runs"
	}
	return "reach the board through its debug probe, or have its program report the value"
}

func readInSteps(ctx context.Context, from memoryReader, region string, address uint32, data []byte) error {
	const step = 1024
	for done := 0; done < len(data); done += step {
		part := data[done:min(done+step, len(data))]
		if err := from.Read(ctx, region, address+uint32(done), part); err != nil {
			return err
		}
		tools.Report(ctx, tools.Progress{Stage: "read", Done: done + len(part), Total: len(data)})
	}
	return nil
}
