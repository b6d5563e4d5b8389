package arduino

import (
	"cmp"
	"context"
	"time"

	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/tools"
)

// wireResetTime empties any capacitor on RESET.
const wireResetTime = 10 * time.Millisecond

const resetWireHint = `check that reset in config.toml names the GPIO that reaches RESET, whether it needs a "!", and that the board has power`

// pulseWire takes no context: the chip must never stay in reset.
func (b *board) pulseWire() error {
	held := b.options.ResetWire.Set(true)
	time.Sleep(wireResetTime)
	return cmp.Or(held, b.options.ResetWire.Set(false))
}

// resetByWire works when the sketch has killed USB. It is used when USB works too,
// so that a wrong wire shows before a rollback depends on it.
func (b native) resetByWire(ctx context.Context) error {
	// A board that another program is using must not be reset under it.
	if _, _, err := b.jack.Take(ctx, b.jack.ConsoleBaud); err != nil {
		if code := tools.AsError(err).Code; code != peripherals.PortMissing && code != peripherals.LinkFailed {
			return err
		}
	}
	_ = b.jack.Close() // held open, the old port would keep its name from the new one
	return b.pulseWire()
}
