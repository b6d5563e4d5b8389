package peripherals

import (
	"github.com/edgeclaw/edgeclaw/internal/history"
	"github.com/edgeclaw/edgeclaw/tools"
)

// Conflict is the code of a flash whose board is not at the version that it named.
// Its details are the board's [Program].
const Conflict tools.Code = "conflict"

// Program is the newest version in a board's history that was not rolled back. It
// is zero if there is none.
type Program struct {
	Version int    `json:"version"`
	Image   string `json:"image"`
	// Outcome is "flashed", "found" or "unhealthy" when the board is known to hold it.
	Outcome string `json:"outcome"`
	Source  string `json:"source,omitempty"`
}

func programOf(records history.Records) Program {
	record, _ := records.Current()
	if record.Stale() {
		record.Outcome = history.Unknown
	}
	return Program{Version: record.Version, Image: record.Image, Outcome: string(record.Outcome), Source: record.Source}
}

// Program says what the history has for a board, and does not touch the board.
func (s *Set) Program(board string) (Program, error) {
	m, err := s.find(board)
	if err != nil {
		return Program{}, err
	}
	records, err := s.history.Records(m.Name())
	return programOf(records), err
}

// requireVersion runs in the board's turn, so no flash can come between it and the write.
func (j *job) requireVersion(records history.Records, version *int) error {
	program := programOf(records)
	if version == nil || *version == program.Version {
		return nil
	}
	return tools.Errorf(Conflict, "%s is at version %d, not %d, so nothing was written", j.member.Name(), program.Version, *version).
		WithHint("hardware_flash_history shows who flashed it").WithDetails(program)
}
