package arduino

import (
	"testing"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/flashtest"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/line"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/simulator"
)

func bench(t *testing.T, id string) flashtest.Bench {
	board := entry(t, id)
	if board.Protocol == "stk500v1" {
		board.MaxProgram = 2048 // all of it is read, and more would only repeat the same steps
	}
	return flashtest.Bench{
		Board: board, Size: 900, FaultRate: 1500,
		Build: func(t *testing.T, old boards.Image, wire *flashtest.Wire) (*simulator.Board, func() peripherals.Peripheral) {
			p := powerUp(t, simulator.Options{Board: board, Image: old})
			open := wire.Opener(func(baud int) line.Port { return p.Plug(baud) })
			return p.Board, func() peripherals.Peripheral { return p.peripheral(t, Options{Name: "board", Board: board}, open) }
		},
	}
}

func TestSweepOfTroubleAtEveryStep(t *testing.T) {
	for _, id := range []string{"arduino-uno", "arduino-nano-old", "arduino-mega", "arduino-leonardo"} {
		t.Run(id, func(t *testing.T) {
			t.Parallel()
			bench(t, id).Sweep(t)
		})
	}
}

// A Leonardo has no wire but USB, which checks and repeats its packets.
func TestSweepOfNoisyWires(t *testing.T) {
	for _, id := range []string{"arduino-uno", "arduino-nano-old", "arduino-mega"} {
		t.Run(id, func(t *testing.T) {
			t.Parallel()
			bench(t, id).Noise(t)
		})
	}
}
