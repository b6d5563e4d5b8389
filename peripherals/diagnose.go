package peripherals

import (
	"context"

	"github.com/edgeclaw/edgeclaw/tools"
)

func (s *Set) inspectTools() []*tools.Tool { return nil }

type inspectState struct{}

// diagnosis is what a core is doing.
type diagnosis struct {
	// State is "running", "sleeping", "fault" or "locked_up".
	State string `json:"state"`
	// Summary is all the rest in a sentence.
	Summary string `json:"summary"`
}

func (d *diagnosis) crashed() bool { return d.State == "fault" || d.State == "locked_up" }

// diagnoseHeld is for a caller that has the board's turn. It fails with
// [tools.Unavailable] for a board with no debug link.
func (s *Set) diagnoseHeld(ctx context.Context, m *member) (*diagnosis, error) {
	core, ok := m.Peripheral.(Debuggable)
	if !ok {
		return nil, tools.Errorf(tools.Unavailable, "%s has no debug link", m.Name())
	}
	fault, err := core.Fault(ctx)
	if fault == "" {
		return &diagnosis{State: "running", Summary: "the core is running"}, err
	}
	return &diagnosis{State: "fault", Summary: fault}, err
}
