// Package arduino reaches an Arduino through its serial bootloader, with no
// outside program.
package arduino

import (
	"fmt"
	"os"
	"slices"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/line"
)

// Options describe one board on one port.
type Options struct {
	Name  string
	Board boards.Board
	// Path is the serial port, or a link to it such as one in /dev/serial/by-id.
	Path string
	// BootloaderBaud replaces the catalogue's speeds, for a custom bootloader.
	BootloaderBaud int
}

type board struct {
	options Options
	open    line.Opener
	// bauds has the speed that last worked first.
	bauds []int
	line  *line.Line
}

// New returns the board as a peripheral. It does not open the port, since that
// would reset the board.
func New(options Options) (peripherals.Programmable, error) { return newBoard(options, line.Open) }

func newBoard(options Options, open line.Opener) (*board, error) {
	if options.Board.Protocol != "stk500v1" {
		return nil, fmt.Errorf("%s speaks %q, which is no Arduino bootloader's protocol", options.Board.Name, options.Board.Protocol)
	}
	b := &board{options: options, open: open, bauds: slices.Clone(options.Board.Bauds)}
	if options.BootloaderBaud != 0 {
		b.bauds = []int{options.BootloaderBaud}
	}
	return b, nil
}

func (b *board) Name() string { return b.options.Name }

func (b *board) Board() boards.Board { return b.options.Board }

func (b *board) Route() peripherals.Route {
	_, err := os.Stat(b.options.Path)
	return peripherals.Route{
		Way: b.options.Board.Protocol, Port: b.options.Path, Present: err == nil, Resets: true,
		Unreadable: map[string]string{"sram": "a bootloader has no command for it, and entering one wipes the program's state"},
	}
}

func (b *board) Close() error {
	if b.line == nil {
		return nil
	}
	defer func() { b.line = nil }()
	return b.line.Close()
}
