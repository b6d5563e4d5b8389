package peripherals

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/history"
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
	// Firmware is from the history, so it misses what another program has flashed.
	Firmware *history.Entry `json:"firmware,omitempty"`
	Answered *chipAnswer    `json:"answered,omitempty"`
	// Mismatches are where the answer and the catalogue disagree.
	Mismatches []string `json:"mismatches,omitempty"`
	Reset      bool     `json:"reset,omitempty"`
}

type chipAnswer struct {
	Identity
	// IDCode is an STM32's whole DBGMCU_IDCODE, which has its revision too.
	IDCode string `json:"id_code,omitempty"`
	// UniqueID is 12 bytes in the order of their addresses.
	UniqueID string `json:"unique_id,omitempty"`
}

type catalogueFacts struct {
	ID         string   `json:"id"`
	Name       string   `json:"name"`
	Chip       string   `json:"chip,omitempty"`
	Core       string   `json:"core,omitempty"`
	Signature  string   `json:"signature,omitempty"`
	FlashSize  uint32   `json:"flash_size,omitempty"`
	MaxProgram uint32   `json:"max_program,omitempty"`
	USB        []string `json:"usb,omitempty"`
}

func (s *Set) boardInfoTool() *tools.Tool {
	return tools.New(tools.Spec[boardInfoArgs]{
		Name:        "hardware_board_info",
		Description: "Describe a board: its chip, sizes, port and firmware.",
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
	if args.Probe {
		err = s.withLink(ctx, m.Name(), func(link Link) error {
			info.Answered, info.Reset = s.askChip(ctx, link, board.Chip), info.Route.Resets
			info.Mismatches = mismatches(board, info.Answered.Identity)
			return nil
		})
	}
	// After the link, which may have finished an interrupted flash.
	info.Firmware = s.currentFirmware(m)
	return info, err
}

// currentFirmware is nil when the history does not know, or cannot be read.
func (s *Set) currentFirmware(m *member) *history.Entry {
	records, _ := s.history.Records(m.Name())
	if record, known := records.Current(); known && record.Chip == m.Board().Chip.ID {
		return &record.Entry
	}
	return nil
}

// askChip leaves out what the chip keeps to itself, as a protected one does.
func (s *Set) askChip(ctx context.Context, link Link, chip boards.Chip) *chipAnswer {
	answer := &chipAnswer{Identity: s.identify(link)}
	if answer.Signature == "" {
		return answer
	}
	var code [4]byte
	if _, isCore := link.(CoreLink); isCore && chip.IDRegister != 0 && link.Read(ctx, coreRegisters, chip.IDRegister, code[:]) == nil {
		answer.IDCode = fmt.Sprintf("0x%08x", binary.LittleEndian.Uint32(code[:]))
	}
	// Another chip has something else at that address.
	var id [12]byte
	if chip.UniqueIDRegister != 0 && chip.Accepts(answer.Signature) && link.Read(ctx, coreRegisters, chip.UniqueIDRegister, id[:]) == nil &&
		slices.Min(id[:]) != slices.Max(id[:]) {
		answer.UniqueID = hex.EncodeToString(id[:])
	}
	return answer
}

func mismatches(board boards.Board, answer Identity) (found []string) {
	if chip := board.Chip; answer.Signature != "" && chip.Signature != "" && !chip.Accepts(answer.Signature) {
		found = append(found, fmt.Sprintf("the chip answered %s, and an %s is %s", answer.Signature, chip.Name, chip.Signature))
	}
	if size := board.Flash().Size; answer.FlashSize != 0 && answer.FlashSize != size {
		found = append(found, fmt.Sprintf("the chip has %d KiB of flash, and the catalogue %d", answer.FlashSize>>10, size>>10))
	}
	return found
}
