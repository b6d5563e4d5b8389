package nucleo

import (
	"context"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/gdb"
	"github.com/edgeclaw/edgeclaw/tools"
)

var _ peripherals.HaltedCore = (*debugLink)(nil)

func (l *debugLink) WriteMemory(ctx context.Context, address uint32, data []byte) error {
	span := boards.Span{Start: address, Size: uint32(len(data))}
	// An emulator would take it, and the history would not know.
	if span.Overlaps(l.board.Flash().Span()) {
		return tools.Errorf(peripherals.WriteRefused, "%v is flash", span).WithHint("hardware_flash writes that")
	}
	err := l.client.Write(ctx, address, data)
	if !gdb.Refused(err) {
		return err
	}
	return l.blame(ctx, tools.Errorf(peripherals.WriteRefused, "%v cannot be written: %v", span, err).
		WithHint("check that a %s has RAM or a register there", l.board.Name))
}
