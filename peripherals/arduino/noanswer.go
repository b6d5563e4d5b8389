package arduino

import (
	"fmt"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/line"
	"github.com/edgeclaw/edgeclaw/tools"
)

// explainNoAnswer tells silence, text and garbage apart, since each has
// different causes.
func (b *board) explainNoAnswer(heard []byte) error {
	speeds := strings.ReplaceAll(strings.Trim(fmt.Sprint(b.bauds), "[]"), " ", " or ")
	what := fmt.Sprintf("no bootloader answered on %s at %s baud", b.Route().Port, speeds)
	switch {
	case len(heard) == 0:
		return tools.Errorf(peripherals.NoAnswer, "%s: the line was silent", what).
			WithHint("check that this port is the %s, that it has power and a bootloader, and that nothing is wired to its RX, TX or RESET", b.options.Board.Name)
	case line.IsText(heard):
		return tools.Errorf(peripherals.NoAnswer, "%s: a program kept printing %s", what, names.Quote(string(heard))).
			WithHint("the board did not reset: check that DTR reaches RESET and that no capacitor or cut trace disables auto-reset")
	}
	return tools.Errorf(peripherals.NoAnswer, "%s: it sent garbage (% x)", what, heard[:min(len(heard), 12)]).
		WithHint("the speed is probably wrong: check that board = %q in config.toml is right, or set bootloader_baud", b.options.Board.ID)
}
