// Package arduino reaches an Arduino through its serial bootloader, with no
// outside program, and its pins and live memory through the resident firmware.
package arduino

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/line"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/resident"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/usb"
	"github.com/edgeclaw/edgeclaw/tools"
)

// Options describe one board on one port.
type Options struct {
	Name  string
	Board boards.Board
	Place peripherals.Place
	// Baud is the speed at which its program prints. The default is 115200.
	Baud int
	// BootloaderBaud replaces the catalogue's speeds, for a custom bootloader.
	BootloaderBaud int
	// ResetWire, unless nil, resets the board in place of DTR or the 1200-baud touch.
	ResetWire peripherals.Wire
}

// board is what every Arduino has, however it gets into its bootloader.
type board struct {
	options Options
	finder  *usb.Finder
	jack    *line.Jack
	program *resident.Client
	programAbilities
	// bauds has the speed that last worked first.
	bauds []int
}

// bootloader is a session in one of the protocols.
type bootloader interface {
	Identity() peripherals.Identity
	Read(ctx context.Context, region string, address uint32, data []byte) error
	Write(ctx context.Context, address uint32, page []byte) error
	Leave(ctx context.Context) error
}

// New returns the board as a peripheral. It does not open the port, since that
// would reset the board.
func New(options Options) (peripherals.Programmable, error) {
	return newBoard(options, usb.Bus{}, line.Open)
}

func newBoard(options Options, bus usb.Bus, open line.Opener) (peripherals.Programmable, error) {
	if options.Place == (peripherals.Place{}) {
		return nil, tools.Errorf(tools.InvalidArgs, "%s has no path, serial or usb_port", options.Name).
			WithHint("`edgeclaw hardware discover` shows them")
	}
	b := &board{options: options, finder: &usb.Finder{Bus: bus, Place: options.Place}, bauds: slices.Clone(options.Board.Bauds)}
	b.jack = &line.Jack{Find: b.finder.Port, Open: open, ConsoleBaud: cmp.Or(options.Baud, 115200)}
	b.attachProgram()
	if options.BootloaderBaud != 0 {
		b.bauds = []int{options.BootloaderBaud}
	}
	switch options.Board.Protocol {
	case "stk500v1", "stk500v2":
		return bridgedProgram{bridged{b}}, nil
	case "avr109":
		return newNative(b)
	}
	return nil, fmt.Errorf("%s speaks %q, which is no Arduino bootloader's protocol", options.Board.Name, options.Board.Protocol)
}

func (b *board) Name() string { return b.options.Name }

func (b *board) Board() boards.Board { return b.options.Board }

func (b *board) Send(ctx context.Context, data []byte) error { return b.jack.Send(ctx, data) }

func (b *board) Close() error { return b.jack.Close() }

func (b *board) Route() peripherals.Route {
	port, err := b.finder.Port()
	route := peripherals.Route{Way: b.options.Board.Protocol, Port: cmp.Or(port, b.options.Place.Path), Present: err == nil, Resets: true}
	route.Unreadable = map[string]string{"sram": "a bootloader has no command for it, and entering one wipes the program's state"}
	switch route.Way {
	case "stk500v1":
		route.NoChecksum, route.TimesOut = true, true
	case "stk500v2":
		route.Sequential, route.TimesOut, route.Warn = true, true, warnOfMonitor
		// The bootloader takes itself for 16 KiB, twice its size, and erases no further.
		const notErased = 16 << 10
		route.Unerasable = boards.Span{Start: b.options.Board.Flash().Size - notErased, Size: notErased}
	}
	return route
}

func warnOfMonitor(image boards.Image) []string {
	for _, segment := range image.Segments {
		if at := bytes.Index(segment.Data, []byte("!!!")); at >= 0 {
			return []string{fmt.Sprintf(`the image has "!!!" at 0x%x: older Mega bootloaders take that as a call for their monitor, and stall`,
				segment.Address+uint32(at))}
		}
	}
	return nil
}
