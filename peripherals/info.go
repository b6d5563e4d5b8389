package peripherals

import (
	"context"
	"time"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/tools"
)

// queuedTimeout leaves room to wait behind a flash of the same board.
const queuedTimeout = 10 * time.Minute

type boardInfoArgs struct {
	boardArgument
	Probe bool `json:"probe,omitempty" jsonschema:"also ask the chip, which restarts an Arduino"`
}

type boardInfo struct {
	Board     string         `json:"board"`
	Catalogue catalogueFacts `json:"catalogue"`
	Route     *Route         `json:"route,omitempty"`
	Answered  *Identity      `json:"answered,omitempty"`
	Reset     bool           `json:"reset,omitempty"`
}

type catalogueFacts struct {
	ID         string   `json:"id"`
	Name       string   `json:"name"`
	Chip       string   `json:"chip"`
	Core       string   `json:"core"`
	Signature  string   `json:"signature,omitempty"`
	FlashSize  uint32   `json:"flash_size"`
	MaxProgram uint32   `json:"max_program"`
	USB        []string `json:"usb,omitempty"`
}

func (s *Set) boardInfoTool() *tools.Tool {
	return tools.New(tools.Spec[boardInfoArgs]{
		Name:        "hardware_board_info",
		Description: "Describe a board: its chip, sizes and port.",
		Risk:        []tools.Class{tools.Read, tools.Actuate},
		Needs: func(args boardInfoArgs) (tools.Needs, error) {
			if args.Probe {
				return s.linkNeeds(args.Board)
			}
			_, err := s.find(args.Board)
			return tools.Needs{All: []tools.Class{tools.Read}}, err
		},
		Timeout:   queuedTimeout,
		Available: s.available,
	}, s.boardInfo)
}

func (s *Set) boardInfo(ctx context.Context, args boardInfoArgs) (boardInfo, error) {
	m, err := s.find(args.Board)
	if err != nil {
		return boardInfo{}, err
	}
	board := m.Board()
	info := boardInfo{Board: m.Name(), Catalogue: catalogueFacts{
		ID: board.ID, Name: board.Name, Chip: board.Chip.Name, Core: board.Chip.Core, Signature: board.Chip.Signature,
		FlashSize: board.Flash().Size, MaxProgram: board.MaxProgram, USB: board.USB,
	}}
	if target, ok := m.Peripheral.(Programmable); ok {
		info.Route = new(target.Route())
	}
	if !args.Probe {
		return info, nil
	}
	err = s.withLink(ctx, args.Board, func(link Link) error {
		info.Answered, info.Reset = new(s.identify(link)), info.Route.Resets
		return nil
	})
	return info, err
}

type memoryMap struct {
	Board string `json:"board"`
	Chip  string `json:"chip"`
	// Source says that no figure here was read from the board.
	Source  string      `json:"source"`
	Regions []mapRegion `json:"regions"`
}

type mapRegion struct {
	mapSpan
	Erase []boards.EraseRun `json:"erase_units,omitempty"`
	Parts []mapSpan         `json:"parts,omitempty"`
}

type mapSpan struct {
	Name  string        `json:"name"`
	Start tools.Address `json:"start"`
	Size  uint32        `json:"size"`
}

func (s *Set) memoryMapTool() *tools.Tool {
	return tools.New(tools.Spec[boardArgument]{
		Name:        "hardware_memory_map",
		Description: "List a board's memory regions.",
		Risk:        []tools.Class{tools.Read},
		Available:   s.available,
	}, s.memoryMap)
}

func (s *Set) memoryMap(_ context.Context, args boardArgument) (memoryMap, error) {
	m, err := s.find(args.Board)
	if err != nil {
		return memoryMap{}, err
	}
	board := m.Board()
	result := memoryMap{Board: m.Name(), Chip: board.Chip.Name, Source: "catalogue"}
	for _, region := range board.Chip.Regions {
		entry := mapRegion{mapSpan: mapSpan{region.Name, tools.Address(region.Start), region.Size}, Erase: region.Erase}
		if region.Name == boards.Flash && board.MaxProgram < region.Size {
			entry.Parts = []mapSpan{
				{"program", entry.Start, board.MaxProgram},
				{"bootloader", entry.Start + tools.Address(board.MaxProgram), region.Size - board.MaxProgram},
			}
		}
		result.Regions = append(result.Regions, entry)
	}
	return result, nil
}
