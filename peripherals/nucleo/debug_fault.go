package nucleo

import (
	"cmp"
	"context"

	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/cortexm"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/gdb"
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
	registers, err := s.CoreRegisters(ctx)
	if err != nil {
		return "", err
	}
	status, err := cortexm.Look(s.way.options.Board.Chip.Core, registers, func(address uint32) (uint32, error) { return s.word(ctx, address) })
	if err != nil {
		return "", err
	}
	return status.Fault(), nil
}
