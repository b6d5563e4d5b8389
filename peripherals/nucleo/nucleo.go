// Package nucleo reaches an STM32 board in one of three ways: through a GDB
// server, through its ST-Link's USB drive, or through the chip's ROM bootloader.
package nucleo

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/line"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/usb"
	"github.com/edgeclaw/edgeclaw/tools"
)

// Options describe one board.
type Options struct {
	Name  string
	Board boards.Board
	// Place finds the board's ST-Link or serial port, and so its console. It may
	// be empty when GDB or Drive is set, or only one ST-Link is plugged in.
	Place peripherals.Place
	// Baud is the speed at which its program prints. The default is 115200.
	Baud int
	// Way is "gdb", the default, or "drive" or "uart".
	Way string
	// GDB is a running server's HOST:PORT. Without it, OpenOCD is started for each use.
	GDB string
	// Drive is where the ST-Link's drive is mounted. By default that is looked up.
	Drive string
	// BootloaderBaud is the speed for the ROM bootloader. The default is 115200.
	BootloaderBaud int
	// Boot0 and Reset name the modem lines that are wired to BOOT0 and NRST, for
	// the way "uart": "dtr" or "rts", with "!" before one that works inverted.
	Boot0, Reset string
	// Boot0Wire and ResetWire, unless nil, take the place of those modem lines.
	Boot0Wire, ResetWire peripherals.Wire
}

// board is what the three ways share.
type board struct {
	options Options
	finder  *usb.Finder
	jack    *line.Jack
}

// New returns the board as a peripheral. It does not touch the board.
func New(options Options) (peripherals.Programmable, error) {
	return newBoard(options, usb.Bus{}, line.Open)
}

func newBoard(options Options, bus usb.Bus, open line.Opener) (peripherals.Programmable, error) {
	if options.Board.Protocol != "stm32" {
		return nil, fmt.Errorf("%s is not an STM32 board", options.Board.Name)
	}
	b := &board{options: options, finder: &usb.Finder{Bus: bus, Place: options.Place}}
	b.jack = &line.Jack{Find: b.finder.Port, Open: open, ConsoleBaud: cmp.Or(options.Baud, 115200)}
	if key := wiredKey(options); key != "" && slices.Contains([]string{"", "gdb", "drive"}, options.Way) {
		return nil, tools.Errorf(tools.InvalidArgs, `%s is only for way = "uart"`, key).WithHint("take it out: an ST-Link resets the chip itself")
	}
	switch options.Way {
	case "", "gdb":
		return newDebugWay(b)
	case "drive":
		return newDriveWay(b)
	case "uart":
		return newROMWay(b)
	}
	return nil, tools.Errorf(tools.InvalidArgs, "way cannot be %s", names.Quote(options.Way)).
		WithHint("%s", names.Suggest(options.Way, []string{"gdb", "drive", "uart"}))
}

func (b *board) Name() string { return b.options.Name }

func (b *board) Board() boards.Board { return b.options.Board }

func (b *board) Listen(ctx context.Context, out io.Writer) (<-chan struct{}, error) {
	if b.options.Place == (peripherals.Place{}) {
		return nil, tools.Errorf(tools.Unavailable, "%s has no console", b.options.Name).
			WithHint("set its serial or path in config.toml")
	}
	return b.jack.Listen(ctx, out)
}

func (b *board) Send(ctx context.Context, data []byte) error { return b.jack.Send(ctx, data) }

func (b *board) Close() error { return b.jack.Close() }

// ConsolePort is the board's serial port, or "". A route's port may be a GDB server.
func (b *board) ConsolePort() string {
	port, _ := b.finder.Port()
	return port
}
