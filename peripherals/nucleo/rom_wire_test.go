package nucleo

import (
	"bytes"
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/flashtest"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/line"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/simulator"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/usb"
)

type romWire func(active bool) error

func (w romWire) Set(active bool) error { return w(active) }

// romHeaderUART has no modem lines.
type romHeaderUART struct{ line.Port }

func (romHeaderUART) SetDTR(bool) error { return errors.ErrUnsupported }
func (romHeaderUART) SetRTS(bool) error { return errors.ErrUnsupported }

func TestROMOnAHeaderUARTWithTwoGPIOs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		entry, chip := romChip(t, "nucleo-f030r8", "old")
		// As a process that was killed in the middle of a flash would leave them.
		boot0, held := true, true
		var pins *simulator.BootCable
		apply := func() error { return errors.Join(pins.SetDTR(!boot0), pins.SetRTS(held)) }
		folder := t.TempDir()
		board, err := newBoard(Options{
			Name: "pump", Board: entry, Way: "uart", Place: peripherals.Place{Path: testenv.Write(t, folder, "port", "")},
			Boot0Wire: romWire(func(active bool) error { boot0 = active; return apply() }),
			ResetWire: romWire(func(active bool) error { held = active; return apply() }),
		}, usb.Bus{Root: folder}, func(_ context.Context, _ string, baud int) (line.Port, error) {
			pins = chip.PlugBootCable(baud)
			return romHeaderUART{pins}, nil
		})
		testenv.Must(t, err)
		host := flashtest.NewHost(t, peripherals.Options{})
		testenv.Must(t, host.Add(board, peripherals.Settings{}))
		host.BeDaemon()
		if synctest.Wait(); boot0 || held {
			t.Error("the daemon did not let the chip run")
		}
		good := simulator.Program(entry, "good", 900)
		flashtest.WantResult(t, host.Call("hardware_flash", flashtest.Args{"data": good.IntelHex(), "expect": "good"}), `"health":"ok"`)
		flashtest.WantError(t, host.Call("hardware_flash", flashtest.Args{"data": simulator.Program(entry, simulator.Crash, 900).IntelHex(), "expect": "good"}),
			peripherals.Unhealthy, `"outcome":"rolled_back"`)
		if synctest.Wait(); boot0 || held || !bytes.HasPrefix(chip.Flash(), good.Segments[0].Data) {
			t.Errorf("the good program is not running: BOOT0 %v, in reset %v", boot0, held)
		}
	})
}
