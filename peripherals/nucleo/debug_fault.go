package nucleo

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/gdb"
)

// A Cortex-M's system registers.
const (
	registerCPUID = 0xe000ed00
	registerICSR  = 0xe000ed04
	registerCFSR  = 0xe000ed28
	registerHFSR  = 0xe000ed2c
)

func (w *debugWay) Fault(ctx context.Context) (string, error) {
	session, err := w.open(ctx, peripherals.ForReading)
	if err != nil {
		return "", err
	}
	fault, err := session.fault(ctx)
	if gdb.Refused(err) {
		err = session.notAnswering(err.Error())
	}
	return fault, cmp.Or(err, session.Close(ctx))
}

func (s *debugSession) fault(ctx context.Context) (string, error) {
	// A chip that reads as all zeros would look healthy.
	if answers, err := s.coreAnswers(ctx); err != nil {
		return "", err
	} else if !answers {
		return "", s.notAnswering("its core cannot be read")
	}
	registers, err := s.client.Registers(ctx)
	if err != nil {
		return "", err
	}
	icsr, err := s.word(ctx, registerICSR)
	if err != nil {
		return "", err
	}
	handler := map[uint32]string{3: "HardFault", 4: "MemManage", 5: "BusFault", 6: "UsageFault", 7: "SecureFault"}[icsr&0x1ff]
	var state string
	// Halting clears the lockup flag, but the program counter stays at an address
	// kept for it: 0xeffffffe or 0xfffffffe.
	switch pc := registers[15]; {
	case pc|0x10000001 == 0xffffffff:
		state = "the core is locked up"
	case handler != "":
		state = "the core is in its " + handler + " handler"
	default:
		return "", nil
	}
	if core := s.way.options.Board.Chip.Core; strings.HasPrefix(core, "Cortex-M0") || core == "Cortex-M23" {
		return state, nil // it keeps no cause
	}
	cfsr, err := s.word(ctx, registerCFSR)
	if err != nil {
		return "", err
	}
	hfsr, err := s.word(ctx, registerHFSR)
	if err != nil {
		return "", err
	}
	return state + faultCauses(cfsr, hfsr), nil
}

func faultCauses(cfsr, hfsr uint32) string {
	var causes []string
	for _, cause := range []struct {
		bits uint32
		name string
	}{
		{cfsr & (1 << 0), "code run where that is forbidden"},
		{cfsr & (1 << 1), "forbidden memory access"},
		{cfsr & (1<<3 | 1<<4 | 1<<5 | 1<<11 | 1<<12 | 1<<13), "bad stack"},
		{cfsr & (1 << 8), "bus error fetching code"},
		{cfsr & (1<<9 | 1<<10), "bus error on data"},
		{cfsr & (1 << 16), "undefined instruction"},
		{cfsr & (1 << 17), "jump to an address that is not Thumb code"},
		{cfsr & (1 << 18), "bad return from an exception"},
		{cfsr & (1 << 19), "floating point with the FPU off"},
		{cfsr & (1 << 20), "stack overflow"},
		{cfsr & (1 << 24), "unaligned access"},
		{cfsr & (1 << 25), "division by zero"},
		{hfsr & (1 << 1), "unreadable vector table"},
		{hfsr & (1 << 31), "breakpoint with no debugger"},
	} {
		if cause.bits != 0 {
			causes = append(causes, cause.name)
		}
	}
	values := fmt.Sprintf(" (CFSR 0x%08x, HFSR 0x%08x)", cfsr, hfsr)
	if len(causes) == 0 {
		return values
	}
	return ": " + strings.Join(causes, ", ") + values
}
