package arduino

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/avr109"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// touchBaud asks a running sketch to restart into the bootloader.
	touchBaud = 1200
	// touchTime covers the 120 ms until the restart, in which an opening of the port calls it off.
	touchTime = 250 * time.Millisecond
	// touchAgain is for a sketch that was still starting, and so did not hear.
	touchAgain = 3 * time.Second
	// usbPatience is as long as Caterina waits, and ample for a port to come back.
	usbPatience = 8 * time.Second
	usbPoll     = 100 * time.Millisecond
	// exitTime covers the half second for which Caterina lingers.
	exitTime = 600 * time.Millisecond
)

// native is a board whose chip runs its own USB port, which therefore goes away
// at each reset and comes back, perhaps under another name.
type native struct{ *board }

func newNative(b *board) (peripherals.Programmable, error) {
	if b.jack.ConsoleBaud == touchBaud {
		return nil, tools.Errorf(tools.InvalidArgs, "baud cannot be %d, which restarts an %s", touchBaud, b.options.Board.Name).
			WithHint("leave it out: USB has no speed to agree on")
	}
	b.finder.Twins = slices.Concat(b.options.Board.USB, b.options.Board.BootloaderUSB)
	return nativeProgram{native{b}}, nil
}

func (b native) Route() peripherals.Route {
	route := b.board.Route()
	route.ParkErased = true
	route.Lacks = map[peripherals.Protection]string{
		peripherals.Rollback:    "a sketch that kills USB can be rolled back only after a reset, by a wired reset line or the button",
		peripherals.HealthCheck: "what the sketch prints before its port is back is lost, unless it waits with while (!Serial);",
	}
	if b.options.ResetWire != nil {
		delete(route.Lacks, peripherals.Rollback)
		route.Present = true // with no port it may still be there, and a reset will tell
	}
	if b.options.Place.USBPort == "" {
		route.Warn = func(boards.Image) []string {
			return []string{"usb_port is not set, so after a power cut the board may not be found in its bootloader, which has another name"}
		}
	}
	return route
}

// Present reports whether its port is there now.
func (b native) Present() bool { return b.board.Route().Present }

// inBootloader asks USB. known is false for a port that is not on USB.
func (b native) inBootloader() (yes, known bool) {
	device, err := b.finder.Device()
	return slices.Contains(b.options.Board.BootloaderUSB, device.ID), err == nil
}

func (b native) Connect(ctx context.Context, _ peripherals.Purpose) (peripherals.Link, error) {
	if b.options.ResetWire != nil {
		if err := b.resetByWire(ctx); err != nil {
			return nil, err
		}
	} else if waiting, _ := b.inBootloader(); !waiting {
		if err := b.touch(ctx); err != nil {
			return nil, err
		}
	}
	again := time.After(touchAgain)
	var session *avr109.Bootloader
	cause := errors.New("the sketch did not react")
	answered := poll(ctx, func() bool {
		select {
		case <-again:
			if b.options.ResetWire == nil && b.runsSketch() {
				_ = b.touch(ctx) // the port may have gone just now
			}
		default:
		}
		if waiting, known := b.inBootloader(); known && !waiting {
			return false
		}
		session, cause = b.greet(ctx)
		return cause == nil
	})
	if answered {
		return &nativeLink{session, b}, nil
	}
	if code := tools.AsError(cause).Code; ctx.Err() != nil || code == peripherals.PortBusy || code == peripherals.PortDenied {
		return nil, cmp.Or(ctx.Err(), cause)
	}
	if b.options.ResetWire != nil {
		return nil, tools.Errorf(peripherals.NoAnswer, "no bootloader answered after a pulse on the reset line: %v", cause).WithHint(resetWireHint)
	}
	return nil, tools.Errorf(peripherals.NoAnswer, "no bootloader answered after the 1200-baud touch: %v", cause).
		WithHint(`flash with "wait_seconds" set while someone presses reset, and check that ModemManager is not running`)
}

func (b native) touch(ctx context.Context) error {
	wire, _, err := b.jack.Take(ctx, touchBaud)
	if err != nil {
		return err
	}
	_ = wire.SetDTR(false) // closing drops it too
	// Held open, the old port would keep its name from the new one.
	_ = b.jack.Close()
	return clock.Sleep(ctx, touchTime)
}

func (b native) greet(ctx context.Context) (*avr109.Bootloader, error) {
	wire, _, err := b.jack.Take(ctx, b.bauds[0])
	if err != nil {
		return nil, err
	}
	var session *avr109.Bootloader
	if err = avr109.Unstick(ctx, wire, int(b.options.Board.Flash().Erase[0].Size)); err == nil {
		session, err = avr109.Connect(ctx, wire)
	}
	if err != nil {
		_ = b.jack.Close() // the next try opens it afresh
	}
	return session, err
}

// Fault is the one fault that shows from outside, and the one that matters most.
func (b native) Fault(ctx context.Context) (string, error) {
	if poll(ctx, b.runsSketch) {
		return "", nil
	}
	return "it did not come back on USB", ctx.Err()
}

func (b native) runsSketch() bool {
	waiting, _ := b.inBootloader()
	_, missing := b.finder.Port()
	return !waiting && missing == nil
}

// poll reports whether holds became true in time.
func poll(ctx context.Context, holds func() bool) bool {
	for deadline := time.Now().Add(usbPatience); !holds(); {
		if time.Now().After(deadline) || clock.Sleep(ctx, usbPoll) != nil {
			return false
		}
	}
	return true
}

type nativeLink struct {
	bootloader
	board native
}

func (l *nativeLink) Close(ctx context.Context) error {
	// One that was cut off in the middle of a command has no time-out.
	err := l.Leave(ctx)
	_ = l.board.jack.Close()
	// Whoever comes next must not take the restart for an unplugging.
	if err == nil {
		time.Sleep(exitTime)
		poll(ctx, l.board.runsSketch)
	}
	return err
}
