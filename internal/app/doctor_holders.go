package app

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/doctor"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/discovery"
	"github.com/edgeclaw/edgeclaw/tools"
)

// AddPortHolders looks again, as the person who asks, at the ports that a report passed.
// The system daemon's user cannot see their programs, such as a forgotten minicom.
// boards is the result of peripheral_list, and daemon the pid that gave it.
func AddPortHolders(report *doctor.Report, boards json.RawMessage, daemon int) {
	var list struct {
		Boards []struct {
			Name string
			peripherals.Route
		}
	}
	_ = json.Unmarshal(boards, &list) // with no list, the report stands
	for _, board := range list.Boards {
		i := slices.IndexFunc(report.Findings, func(f doctor.Finding) bool { return f.Check == "board "+board.Name && f.Status == doctor.OK })
		if i < 0 || board.Port == "" {
			continue
		}
		switch held := heldByOther(board.Name, board.Port, daemon); {
		case held == nil:
		case portIsOnlyConsole(board.Route):
			report.Findings[i] = doctor.Explain("board "+board.Name, doctor.Warning, held)
		default:
			report.Findings[i], report.Healthy = doctor.Explain("board "+board.Name, doctor.Fault, held), false
		}
	}
}

// heldByOther passes over the daemon, which holds its ports by right.
func heldByOther(board, port string, daemon int) (held error) {
	var sights []discovery.PortCheck
	_ = config.AsCaller(func() error { // if that fails, nothing more is seen
		sights = discovery.CheckPorts(discovery.Options{Configured: map[string]peripherals.Place{board: {Path: port}}})
		return nil
	})
	for _, sight := range sights {
		if sight.Configured == board && sight.Obstacle != nil && tools.AsError(sight.Obstacle).Code == peripherals.PortBusy &&
			!strings.Contains(sight.Obstacle.Error(), fmt.Sprintf("(pid %d)", daemon)) {
			return sight.Obstacle
		}
	}
	return nil
}
