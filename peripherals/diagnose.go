package peripherals

import (
	"cmp"
	"context"

	"github.com/edgeclaw/edgeclaw/peripherals/internal/cortexm"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/symbols"
	"github.com/edgeclaw/edgeclaw/tools"
)

// HaltedCore is a [CoreLink] that also shows a Cortex-M's own registers.
type HaltedCore interface {
	CoreLink
	// CoreRegisters returns r0 to r15.
	CoreRegisters(ctx context.Context) ([16]uint32, error)
	// ProcessStack returns the PSP. If it fails with [NotReadable], the link is still good.
	ProcessStack(ctx context.Context) (uint32, error)
}

const haveDebugLink = "debug link to a Cortex-M"

// The states of a core.
const coreRuns, coreSleeps, coreFaulted, coreLockedUp = "running", "sleeping", "fault", "locked_up"

// diagnosis is what a core is doing.
type diagnosis struct {
	Board string `json:"board"`
	State string `json:"state"`
	// Summary is the gist of the rest.
	Summary string `json:"summary"`
	// Handler is the exception that it is handling.
	Handler string `json:"handler,omitempty"`
	// Where is the instruction that faulted, or else the one that the core is at.
	Where        *codePlace      `json:"where,omitempty"`
	Causes       []cortexm.Cause `json:"causes,omitempty"`
	FaultAddress *tools.Address  `json:"fault_address,omitempty"`
	CFSR         string          `json:"cfsr,omitempty"`
	HFSR         string          `json:"hfsr,omitempty"`
	Frame        *exceptionFrame `json:"frame,omitempty"`
	// Backtrace starts at Where, and goes on with its callers.
	Backtrace []codePlace `json:"backtrace,omitempty"`
	ELF       string      `json:"elf,omitempty"`
	// Notes say what could not be found out, and why.
	Notes []string `json:"notes,omitempty"`
}

type codePlace struct {
	PC tools.Address `json:"pc"`
	symbols.Location
	// InterruptedBy is the exception whose handler comes before it in the backtrace.
	InterruptedBy string `json:"interrupted_by,omitempty"`
}

// exceptionFrame is what the core saved as it faulted.
type exceptionFrame struct {
	Stack     string                   `json:"stack"` // "main" or "process"
	Address   tools.Address            `json:"address"`
	FPU       bool                     `json:"fpu"`
	Registers map[string]tools.Address `json:"registers"`
}

func (d *diagnosis) crashed() bool { return d.State == coreFaulted || d.State == coreLockedUp }

func (s *Set) inspectTools() []*tools.Tool {
	return []*tools.Tool{tools.New(tools.Spec[boardArgument]{
		Name:        "hardware_diagnose",
		Description: "Say whether a Cortex-M runs, sleeps or has crashed, why, and in which function and line.",
		Risk:        []tools.Class{tools.Read},
		Timeout:     queuedTimeout,
		Available:   availableIf[Debuggable](s, "a "+haveDebugLink),
	}, s.diagnose)}
}

// diagnose leaves an interrupted flash as it is: that may be the answer.
func (s *Set) diagnose(ctx context.Context, args boardArgument) (*diagnosis, error) {
	m, _, err := findAble[Debuggable](s, args.Board, haveDebugLink)
	if err != nil {
		return nil, err
	}
	release, err := m.take(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	defer m.wakeWatcher()
	return s.diagnoseHeld(ctx, m)
}

// diagnoseHeld is for a caller that has the board's turn, and no link open. It fails
// with [tools.Unavailable] for a board with no debug link.
func (s *Set) diagnoseHeld(ctx context.Context, m *member) (*diagnosis, error) {
	board, debuggable := m.Peripheral.(Debuggable)
	if !debuggable {
		return nil, tools.Errorf(tools.Unavailable, "%s has no %s", m.Name(), haveDebugLink).WithHint("reach it through its debug probe")
	}
	if target, ok := m.Peripheral.(Programmable); ok && !target.Route().Resets {
		if found, err := s.examine(ctx, m, target); found != nil || err != nil {
			return found, err
		}
	}
	fault, err := board.Fault(ctx)
	if err != nil {
		return nil, err
	}
	found := &diagnosis{Board: m.Name(), State: coreRuns, Summary: cmp.Or(fault, "the core is in no fault")}
	if fault != "" {
		found.State = coreFaulted
	}
	return found, nil
}

// examine returns nothing if the link shows no registers. The ELF is parsed before
// the core is halted, and names are looked up once it runs again.
func (s *Set) examine(ctx context.Context, m *member, target Programmable) (*diagnosis, error) {
	e := &examination{member: m, blocks: map[uint32][]byte{}}
	e.programs, e.noProgram = s.programs(m)
	link := &session{set: s, member: m, target: target, purpose: ForReading, anyChip: true}
	if err := link.open(ctx); err != nil {
		return nil, err
	}
	defer link.close(ctx)
	if e.core, _ = link.link.(HaltedCore); e.core == nil {
		return nil, link.close(ctx)
	}
	if err := cmp.Or(e.look(ctx), link.close(ctx)); err != nil {
		return nil, err
	}
	return e.report(), nil
}
