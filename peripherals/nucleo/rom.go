package nucleo

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/an3155"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/line"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// The bootloader cannot measure a speed below romMinBaud.
	romMinBaud = 1200
	romMaxBaud = 4_000_000
	// romResets is how often the chip is reset before it is given up on. Each time
	// it gets romStartTime longer: some bootloaders first look for a crystal.
	romResets    = 3
	romStartTime = 200 * time.Millisecond
)

// romWay goes through the chip's ROM bootloader, on the console's own port.
type romWay struct {
	*board
	baud int
	pins romPins
}

func newROMWay(b *board) (peripherals.Programmable, error) {
	pins, err := parseROMPins(b.options)
	if err != nil {
		return nil, err
	}
	w := &romWay{board: b, baud: cmp.Or(b.options.BootloaderBaud, 115200), pins: pins}
	if w.baud < romMinBaud || w.baud > romMaxBaud {
		return nil, tools.Errorf(tools.InvalidArgs, "bootloader_baud cannot be %d", w.baud).
			WithHint("use %d to %d; ST promises up to 115200", romMinBaud, romMaxBaud)
	}
	if b.options.Place == (peripherals.Place{}) {
		return nil, tools.Errorf(tools.InvalidArgs, `way = "uart" needs a serial port`).
			WithHint("set the board's path, serial or usb_port in config.toml")
	}
	open := b.jack.Open
	b.jack.Open = func(ctx context.Context, path string, baud int) (line.Port, error) {
		port, err := open(ctx, path, baud)
		if err == nil {
			// Opening asserts both lines, which may hold the chip in reset.
			_ = pins.rest(port) // Connect reports a port that has no such lines
		}
		return port, err
	}
	return w, nil
}

func (w *romWay) Route() peripherals.Route {
	port, err := w.finder.Port()
	route := peripherals.Route{Way: "uart", Port: cmp.Or(port, w.options.Place.Path), Present: err == nil, Resets: w.pins.reset.wired()}
	if !w.pins.reset.wired() {
		route.ParkErased = true
		route.Lacks = map[peripherals.Protection]string{
			peripherals.Rollback: "no reset line is wired, so once the new program runs, or the power has failed, someone must put the chip back in its bootloader",
		}
	}
	return route
}

func (w *romWay) Connect(ctx context.Context, purpose peripherals.Purpose) (peripherals.Link, error) {
	wire, _, err := w.jack.Take(ctx, w.baud)
	if err != nil {
		return nil, err
	}
	link := &romLink{way: w, wire: wire, purpose: purpose}
	if err := link.enter(ctx); err != nil {
		_ = link.release() // the first failure says more
		return nil, err
	}
	return link, nil
}

type romLink struct {
	way        *romWay
	wire       *line.Line
	purpose    peripherals.Purpose
	bootloader *an3155.Bootloader
	failed     bool
	closed     bool
}

// enter resets the chip into its bootloader, or finds it there.
func (l *romLink) enter(ctx context.Context) error {
	w := l.way
	if err := l.wire.SetMode(w.baud, true); err != nil {
		return tools.Errorf(peripherals.LinkFailed, "cannot set %s to %d baud with even parity: %v", w.finder, w.baud, err).
			WithHint("the bootloader needs parity, which a Raspberry Pi's mini UART (ttyS0) lacks: use ttyAMA0 or a USB adapter")
	}
	if err := w.pins.boot0.set(l.wire, true); err != nil {
		return err
	}
	options := an3155.Options{Board: w.options.Board, Baud: w.baud, JustReset: w.pins.reset.wired()}
	for round := 1; ; round++ {
		if options.JustReset {
			if err := w.pins.pulseReset(l.wire, func() { l.wire.Drain() }); err != nil {
				return err
			}
			if err := clock.Sleep(ctx, time.Duration(round)*romStartTime); err != nil {
				return err
			}
		}
		bootloader, heard, err := an3155.Connect(ctx, l.wire, options)
		if !errors.Is(err, line.ErrSilent) {
			l.bootloader = bootloader
			return err
		}
		if !options.JustReset || round == romResets {
			return w.explainNoAnswer(ctx, l.wire, heard)
		}
	}
}

func (l *romLink) Identity() peripherals.Identity { return l.bootloader.Identity() }

func (l *romLink) Read(ctx context.Context, _ string, address uint32, data []byte) error {
	return l.note(l.bootloader.Read(ctx, address, data))
}

func (l *romLink) Write(ctx context.Context, address uint32, data []byte) error {
	return l.note(l.bootloader.Write(ctx, address, data))
}

func (l *romLink) note(err error) error {
	l.failed = l.failed || err != nil
	return err
}

// Close starts the program: by a reset if both lines are wired, else by Go. With
// no reset line there is no way back, so then it does so only to end a good flash.
func (l *romLink) Close(ctx context.Context) error {
	if l.closed {
		return nil
	}
	l.closed = true
	pins := l.way.pins
	if pins.choosesBoot() {
		return l.release()
	}
	var err error
	switch {
	case pins.reset.wired() && l.failed:
		if err = l.enter(ctx); err == nil {
			err = l.start(ctx)
		}
	case pins.reset.wired(), l.purpose == peripherals.ForFlashing && !l.failed:
		err = l.start(ctx)
	default:
		l.bootloader.Settle(context.WithoutCancel(ctx))
	}
	return cmp.Or(err, l.release())
}

func (l *romLink) start(ctx context.Context) error {
	err := l.bootloader.Start(ctx)
	if err != nil {
		l.bootloader.Settle(context.WithoutCancel(ctx))
	}
	return err
}

// release lowers BOOT0 and gives the port back. If a reset then starts the
// program, the console has the port before the chip wakes.
func (l *romLink) release() error {
	pins, jack := l.way.pins, l.way.jack
	if !pins.choosesBoot() {
		jack.Yield()
		return pins.boot0.set(l.wire, false)
	}
	lowered := pins.boot0.set(l.wire, false)
	return cmp.Or(lowered, pins.pulseReset(l.wire, func() {
		l.wire.Drain()
		jack.Yield()
	}))
}
