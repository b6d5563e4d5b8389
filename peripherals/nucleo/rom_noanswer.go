package nucleo

import (
	"context"
	"fmt"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/line"
	"github.com/edgeclaw/edgeclaw/tools"
)

// explainNoAnswer tells silence, text and garbage apart, since each has different
// causes. A program's text is garbage at 8E1, so it listens again as the console.
func (w *romWay) explainNoAnswer(ctx context.Context, wire *line.Line, heard []byte) error {
	_ = wire.SetMode(w.jack.ConsoleBaud, false) // a port that has gone is silent
	wire.Drain()
	if err := clock.Sleep(ctx, time.Second); err != nil {
		return err
	}
	printed := wire.Drain()
	if len(printed) == 0 {
		printed = heard
	}
	enter := "reset the chip with BOOT0 high, or wire boot0 and reset so that edgeclaw can"
	switch {
	case w.pins.choosesBoot():
		enter = `check that boot0 and reset name the lines that reach BOOT0 and NRST, and whether one needs a "!"`
	case w.pins.reset.wired():
		enter = `check that BOOT0 is tied high, that reset names the line that reaches NRST, and whether it needs a "!"`
	}
	what := fmt.Sprintf("no bootloader answered on %s at %d baud", w.finder, w.baud)
	switch {
	case len(printed) == 0:
		return tools.Errorf(peripherals.NoAnswer, "%s: the line was silent", what).
			WithHint("%s; check the power, and that TX and RX are crossed and on a UART that the bootloader uses (ST's AN2606 lists them)", enter)
	case line.IsText(printed):
		return tools.Errorf(peripherals.NoAnswer, "%s: a program kept printing %s", what, names.Quote(string(printed))).
			WithHint("%s", enter)
	}
	return tools.Errorf(peripherals.NoAnswer, "%s: it sent garbage (% x)", what, printed[:min(len(printed), 12)]).
		WithHint("a bootloader keeps the first speed that it hears: %s; check the ground wire, or lower bootloader_baud", enter)
}
