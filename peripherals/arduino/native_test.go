package arduino

import (
	"context"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/usbtree"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/line"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/simulator"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/usb"
)

// In a container, USB may not say whether the port is the sketch's or the bootloader's.
func TestTheTouchIsLeftToWorkAndRepeatedIfUnheard(t *testing.T) {
	for _, onUSB := range []bool{true, false} {
		for _, unheard := range []int{0, 1} {
			simulate(t, func(t *testing.T, _ rig) {
				leonardo := entry(t, "arduino-leonardo")
				p := powerUp(t, simulator.Options{Board: leonardo, Image: simulator.Program(leonardo, "old", 2000)})
				time.Sleep(time.Second)
				place, bus := peripherals.Place{USBPort: socket}, usb.Bus{Root: p.tree.Root}
				if !onUSB {
					place, bus = peripherals.Place{Path: testenv.Write(t, t.TempDir(), "port", "")}, usb.Bus{Root: usbtree.New(t).Root}
				}
				touches := 0
				board, err := newBoard(Options{Name: "leo", Board: leonardo, Place: place}, bus, func(_ context.Context, _ string, baud int) (line.Port, error) {
					if baud == touchBaud {
						if touches++; touches <= unheard {
							baud = 9600
						}
					}
					return p.Plug(baud), nil
				})
				testenv.Must(t, err)
				link, err := board.Connect(t.Context(), peripherals.ForReading)
				if err != nil || touches != unheard+1 {
					t.Fatalf("on USB %v, with %d unheard: %d touches, and %v", onUSB, unheard, touches, err)
				}
				testenv.Must(t, link.Close(t.Context()))
			})
		}
	}
}
