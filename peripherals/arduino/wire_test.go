package arduino

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/line"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/simulator"
	"github.com/edgeclaw/edgeclaw/tools"
)

// resetLine is a host GPIO on RESET, unless it is loose.
type resetLine struct {
	board       *simulator.Board
	held, loose bool
	pulses      int
	// fault fails the line, and portFault the opening of the port.
	fault, portFault error
}

func (w *resetLine) Set(active bool) error {
	if w.held && !active && !w.loose && w.fault == nil {
		w.pulses++
		w.board.Reset()
	}
	w.held = active
	return w.fault
}

// threeWires is a port with no modem lines, which stays connected while it is closed.
type threeWires struct{ *simulator.Cable }

func (threeWires) SetDTR(bool) error { return errors.ErrUnsupported }
func (threeWires) SetRTS(bool) error { return errors.ErrUnsupported }

func plugWithResetLine(r rig, id, old string) (plugged, *resetLine) {
	board := entry(r.t, id)
	p := powerUp(r.t, simulator.Options{Board: board, Image: simulator.Program(board, old, 2000)})
	wire := &resetLine{board: p.Board}
	open := func(_ context.Context, _ string, baud int) (line.Port, error) {
		if wire.portFault != nil {
			return nil, wire.portFault
		}
		cable := p.Plug(baud)
		if board.Protocol != "avr109" {
			p.PowerCycle() // out of the bootloader that Plug has started
		}
		return threeWires{cable}, nil
	}
	time.Sleep(time.Second)
	testenv.Must(r.t, r.Add(p.peripheral(r.t, Options{Name: "pump", Board: board, ResetWire: wire}, open), peripherals.Settings{}))
	r.t.Cleanup(func() {
		if wire.held {
			r.t.Error("the board was left in reset")
		}
	})
	return p, wire
}

func TestAResetLineTakesThePlaceOfDTRAndTheTouch(t *testing.T) {
	for _, id := range []string{"arduino-uno", "arduino-mega", "arduino-leonardo"} {
		t.Run(id, func(t *testing.T) {
			simulate(t, func(t *testing.T, r rig) {
				board, wire := plugWithResetLine(r, id, "old")
				wire.loose = true
				wantError(t, r.flash(board.program("new", 1000), nil), peripherals.NoAnswer, "names the GPIO", "nothing was written")
				wire.loose, wire.fault = false, tools.Errorf(peripherals.PortBusy, "GPIO17 is in use").WithHint("stop that")
				wantError(t, r.flash(board.program("new", 1000), nil), peripherals.PortBusy, "GPIO17")
				wire.fault = nil
				wantResult(t, r.flash(board.program("new", 1000), object{"expect": "new"}), `"verified":true`, `"health":"ok"`)
				wantError(t, r.flash(board.program("bad", 1000), object{"expect": "good"}), peripherals.Unhealthy, `"outcome":"rolled_back"`)
				if !board.holds(board.program("new", 1000)) {
					t.Error("the good program is not back")
				}
			})
		})
	}
}

func TestAResetLineRescuesALeonardoWithNobodyThere(t *testing.T) {
	const id = "arduino-leonardo"
	t.Run("from a new sketch that kills USB", func(t *testing.T) {
		simulate(t, func(t *testing.T, r rig) {
			board, _ := plugWithResetLine(r, id, "old")
			r.BeDaemon()
			reply := r.flash(board.program(simulator.Crash, 1000), nil)
			wantError(t, reply, peripherals.Unhealthy, "did not come back on USB", `"outcome":"rolled_back"`)
			if !board.holds(board.program("old", 2000)) || strings.Contains(string(reply.Error.Details), "only after a reset") {
				t.Errorf("got %s", reply.Error.Details)
			}
		})
	})
	t.Run("from one that it had already, but only when asked", func(t *testing.T) {
		simulate(t, func(t *testing.T, r rig) {
			board, wire := plugWithResetLine(r, id, simulator.Crash)
			r.BeDaemon()
			time.Sleep(time.Hour)
			wantResult(t, r.flash(board.program("new", 1000), object{"wait_seconds": 5}), `"health":"ok"`)
			if wire.pulses != 1 {
				t.Errorf("it was reset %d times", wire.pulses)
			}
		})
	})
	t.Run("but not from under another program", func(t *testing.T) {
		simulate(t, func(t *testing.T, r rig) {
			board, wire := plugWithResetLine(r, id, "old")
			wire.portFault = tools.Errorf(peripherals.PortBusy, "it is in use by avrdude").WithHint("close that first")
			if wantError(t, r.flash(board.program("new", 1000), nil), peripherals.PortBusy); wire.pulses != 0 {
				t.Error("it was reset")
			}
		})
	})
}
