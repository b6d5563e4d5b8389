package arduino

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/line"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/stk500v1"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/stk500v2"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// rounds is how often each speed is tried: clones miss a reset now and then.
	rounds = 3
	// The reset line is coupled through a capacitor, which must first discharge.
	dischargeTime = 50 * time.Millisecond
	pulseTime     = time.Millisecond
	// startTime covers the 65 ms for which an Arduino's fuses hold it in reset.
	startTime = 100 * time.Millisecond
	// syncPatience covers Optiboot's 375 ms of blinking, during which a second
	// request would overrun its UART. It doubles each round, for a slow link.
	syncPatience = 700 * time.Millisecond
)

// bridged is a board behind a USB serial bridge, whose DTR resets it unless a
// host GPIO does.
type bridged struct{ *board }

// Connect resets the board into its bootloader, trying each speed in turn.
func (b bridged) Connect(ctx context.Context, _ peripherals.Purpose) (_ peripherals.Link, err error) {
	defer func() {
		if err != nil {
			b.jack.Yield()
		}
	}()
	var heard []byte
	for attempt := range rounds * len(b.bauds) {
		i := attempt % len(b.bauds)
		baud := b.bauds[i]
		wire, err := b.reset(ctx, baud)
		if err != nil {
			return nil, err
		}
		session, sample, err := b.greet(ctx, wire, syncPatience<<(attempt/len(b.bauds)))
		if err == nil {
			b.bauds = slices.Insert(slices.Delete(b.bauds, i, i+1), 0, baud)
			return &bridgedLink{bootloader: session, board: b, baud: baud}, nil
		}
		if !errors.Is(err, line.ErrSilent) && tools.AsError(err).Code != peripherals.LinkFailed {
			return nil, err
		}
		if len(heard) == 0 || line.IsText(sample) && !line.IsText(heard) {
			heard = sample
		}
	}
	if err = b.explainNoAnswer(heard); b.options.ResetWire != nil && (len(heard) == 0 || line.IsText(heard)) {
		err = tools.AsError(err).WithHint(resetWireHint)
	}
	return nil, err
}

func (b bridged) greet(ctx context.Context, wire *line.Line, patience time.Duration) (_ bootloader, heard []byte, err error) {
	if err := clock.Sleep(ctx, startTime); err != nil {
		return nil, nil, err
	}
	wire.Drain()
	if b.options.Board.Protocol == "stk500v2" {
		return stk500v2.Connect(ctx, wire, patience)
	}
	return stk500v1.Connect(ctx, wire, patience)
}

// reset restarts the chip, and returns its line at baud.
func (b bridged) reset(ctx context.Context, baud int) (*line.Line, error) {
	for {
		wire, fresh, err := b.jack.Take(ctx, baud)
		if err == nil && b.options.ResetWire != nil {
			return wire, b.pulseWire()
		}
		// Even a fresh port needs the pulse: opening makes no edge when the last
		// program left DTR asserted.
		if err != nil || pulse(wire) == nil || fresh {
			return wire, err
		}
		// Either the port has gone, or it has no DTR, as a pty does not. Behind
		// such a port, emulators and network bridges reset on each open.
		_ = b.jack.Close()
	}
}

// pulse ends with the lines released, for boards that wire DTR straight to reset.
func pulse(wire *line.Line) error {
	for _, step := range []struct {
		asserted bool
		hold     time.Duration
	}{{false, dischargeTime}, {true, pulseTime}, {false, 0}} {
		if err := errors.Join(wire.SetDTR(step.asserted), wire.SetRTS(step.asserted)); err != nil {
			return err
		}
		time.Sleep(step.hold) // whatever happens, never leave the chip held in reset
	}
	return nil
}

type bridgedLink struct {
	bootloader
	board bridged
	baud  int
	// outOfStep means that the bootloader could take more bytes for part of a page.
	outOfStep bool
}

func (l *bridgedLink) Identity() peripherals.Identity {
	identity := l.bootloader.Identity()
	identity.Baud = l.baud
	// Then the program starts by the bootloader's time-out.
	if l.baud != l.board.jack.ConsoleBaud || strings.HasPrefix(identity.Bootloader, "ATmegaBOOT") {
		identity.StartDelay = 1500 * time.Millisecond
	}
	return identity
}

func (l *bridgedLink) Read(ctx context.Context, region string, address uint32, data []byte) error {
	return l.note(l.bootloader.Read(ctx, region, address, data))
}

func (l *bridgedLink) Write(ctx context.Context, address uint32, page []byte) error {
	return l.note(l.bootloader.Write(ctx, address, page))
}

func (l *bridgedLink) note(err error) error {
	l.outOfStep = l.outOfStep || err != nil
	return err
}

func (l *bridgedLink) Close(ctx context.Context) error {
	jack := l.board.jack
	defer jack.Yield()
	// A program can print within a millisecond of Leave, too soon to change speed.
	if !l.outOfStep && l.baud == jack.ConsoleBaud && l.Leave(ctx) == nil {
		return nil
	}
	// The bootloader then starts the program by its own time-out, as it also
	// does if the port has gone.
	if wire, err := l.board.reset(ctx, jack.ConsoleBaud); err == nil {
		time.Sleep(startTime)
		wire.Drain()
	}
	return nil
}
