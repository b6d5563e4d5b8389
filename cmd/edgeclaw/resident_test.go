package main

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/testenv/avr"
)

func TestSweepATimedOutputFallsBackAfterTheDaemonIsKilled(t *testing.T) {
	onlyInSweep(t)
	t.Parallel()
	board := avr.Start(t, avr.Uno())
	h := newHost(t, `[[peripherals.boards]]
board = "arduino-uno"
path = %q
pins = { pump = "D7", soil = "A0" }
`, board.Port)
	daemon := h.daemon()
	h.run("peripheral", "flash", "--resident", "--backup=false")
	resets := board.Resets()
	board.SetVoltage(0, 1000)
	if reading := h.run("call", "analog_read", "pin=soil"); !strings.Contains(reading, `"value": 204`) {
		t.Errorf("one volt reads as %s", reading)
	}

	if written := h.run("call", "gpio_write", "pin=pump", "value=1", "for_ms=3000"); !strings.Contains(written, `"timed_by": "board"`) {
		t.Errorf("the board should keep the time: %s", written)
	}
	daemon.Stop(syscall.SIGKILL)
	board.AwaitPin("D7", avr.High)
	if held := board.AwaitPin("D7", avr.Low); (held-3*time.Second).Abs() > 3*time.Millisecond || board.Resets() != resets {
		t.Errorf("the pump ran for %v, with %d resets", held, board.Resets()-resets)
	}
}
