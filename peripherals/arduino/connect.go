package arduino

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/line"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/stk500v1"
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
)

// Connect resets the board into its bootloader, trying each speed in turn.
func (b *board) Connect(ctx context.Context) (peripherals.Link, error) {
	link, err := b.findBootloader(ctx)
	if err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return link, nil
}

func (b *board) findBootloader(ctx context.Context) (*link, error) {
	var heard []byte
	for attempt := range rounds * len(b.bauds) {
		i := attempt % len(b.bauds)
		baud := b.bauds[i]
		if err := b.reset(ctx, baud); err != nil {
			return nil, err
		}
		bootloader, sample, err := stk500v1.Connect(ctx, b.line)
		if err == nil {
			b.bauds = slices.Insert(slices.Delete(b.bauds, i, i+1), 0, baud)
			return &link{Bootloader: bootloader, board: b, baud: baud}, nil
		}
		if !errors.Is(err, line.ErrSilent) && tools.AsError(err).Code != peripherals.LinkFailed {
			return nil, err
		}
		if len(heard) == 0 || isText(sample) && !isText(heard) {
			heard = sample
		}
	}
	return nil, b.explainNoAnswer(heard)
}

// reset restarts the chip and leaves the line open at baud, with nothing unread.
func (b *board) reset(ctx context.Context, baud int) error {
	if b.line != nil && (b.line.SetBaud(baud) != nil || b.pulse(ctx) != nil) {
		// Either the port has gone, or it has no DTR, as a pty does not. Behind
		// such a port, emulators and network bridges reset on each open.
		_ = b.Close()
	}
	if b.line == nil {
		port, err := b.open(ctx, b.options.Path, baud)
		if err != nil {
			return err
		}
		b.line = line.New(port, b.options.Path)
		// Opening makes no edge when the last program left DTR asserted.
		_ = b.pulse(ctx) // a port that has gone fails at the first write
	}
	if err := line.Pause(ctx, startTime); err != nil {
		return err
	}
	b.line.Drain()
	return nil
}

// pulse ends with the lines released, for boards that wire DTR straight to reset.
func (b *board) pulse(ctx context.Context) error {
	for _, step := range []struct {
		asserted bool
		hold     time.Duration
	}{{false, dischargeTime}, {true, pulseTime}, {false, 0}} {
		if err := b.line.SetModemLines(step.asserted); err != nil {
			return err
		}
		_ = line.Pause(ctx, step.hold) // never leave the chip held in reset
	}
	return nil
}

type link struct {
	*stk500v1.Bootloader
	board *board
	baud  int
}

func (l *link) Identity() peripherals.Identity {
	identity := l.Bootloader.Identity()
	identity.Baud = l.baud
	return identity
}

func (l *link) Close(ctx context.Context) error {
	// A bootloader that misses this starts the program by its own time-out.
	_ = l.Leave(ctx)
	return l.board.Close()
}
