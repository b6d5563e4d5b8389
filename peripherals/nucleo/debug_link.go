package nucleo

import (
	"context"
	"fmt"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/gdb"
	"github.com/edgeclaw/edgeclaw/tools"
)

// debugLink is a session with a chip that has answered.
type debugLink struct {
	*debugSession
	board    boards.Board
	identity peripherals.Identity
	flash    gdb.FlashMap
}

func (l *debugLink) Identity() peripherals.Identity { return l.identity }

func hasIdentity(chip boards.Chip) bool { return chip.Signature != "" && chip.IDRegister != 0 }

// prepareToFlash resets before it asks anything, since a program that sleeps or
// takes the debug pins for itself keeps the chip from answering.
func (l *debugLink) prepareToFlash(ctx context.Context) (err error) {
	for _, reset := range [][]string{l.dialect.reset, l.dialect.hardReset, l.dialect.hardReset} {
		if err = l.monitor(ctx, reset...); gdb.Refused(err) {
			err = l.notAnswering("it cannot be reset: " + err.Error())
		} else if err == nil {
			err = l.identify(ctx)
		}
		if err == nil || tools.AsError(err).Code != peripherals.NoAnswer {
			break
		}
	}
	if err != nil {
		return err
	}
	if l.flash, err = l.client.FlashMap(ctx); gdb.Refused(err) {
		return l.notAnswering("its flash is unknown: " + err.Error())
	}
	return err
}

func (l *debugLink) identify(ctx context.Context) error {
	const deviceBits = 0xfff
	chip := l.board.Chip
	if !hasIdentity(chip) {
		return nil
	}
	code, err := l.word(ctx, chip.IDRegister)
	switch device := code & deviceBits; {
	case gdb.Refused(err):
		return l.notAnswering("its id cannot be read: " + err.Error())
	case err != nil:
		return err
	case device == 0 || device == deviceBits:
		return l.notAnswering(fmt.Sprintf("its id reads as %#x", code))
	default:
		l.identity.Signature = fmt.Sprintf("%03x", device)
	}
	// Another chip keeps its size elsewhere, and a protected one may keep it secret.
	if chip.FlashSizeRegister == 0 || !chip.Accepts(l.identity.Signature) {
		return nil
	}
	word, err := l.word(ctx, chip.FlashSizeRegister&^3)
	if kilobytes := uint16(word >> (chip.FlashSizeRegister % 4 * 8)); err == nil && kilobytes != 0xffff {
		l.identity.FlashSize = uint32(kilobytes) << 10
	}
	if gdb.Refused(err) {
		return nil
	}
	return err
}

func (s *debugSession) notAnswering(symptom string) error {
	fix := "its program may be asleep, and only a flash resets it; otherwise check"
	if s.restart {
		fix = "a server that you start must connect under reset (OpenOCD: reset_config srst_only srst_nogate connect_assert_srst); also check"
	}
	return s.openOCD.explain(tools.Errorf(peripherals.NoAnswer, "the target is not answering: %s", symptom).
		WithHint("%s its power, the ST-Link's jumpers, and that it is a %s", fix, s.way.options.Board.Name))
}
