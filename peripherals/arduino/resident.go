package arduino

import (
	"context"
	"io"
	"slices"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/line"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/resident"
	"github.com/edgeclaw/edgeclaw/tools"
)

// programAbilities are what a board can do by asking its running program.
type programAbilities interface {
	Pin(spelling string) (string, error)
	Capabilities(ctx context.Context) (peripherals.Capabilities, error)
	ReadPin(ctx context.Context, pin string) (bool, error)
	WritePin(ctx context.Context, pin string, high bool, fallback peripherals.Fallback) (bool, error)
	ReadAnalog(ctx context.Context, pin string) (value, full int, err error)
	WritePWM(ctx context.Context, pin string, duty float64, fallback peripherals.Fallback) (bool, error)
	Answers() bool
	ReadLive(ctx context.Context, region string, address uint32, data []byte) error
	WriteLive(ctx context.Context, address uint32, data []byte) error
	FlashCRC(ctx context.Context, span boards.Span) (uint32, error)
}

var (
	_ peripherals.Analog      = (*board)(nil)
	_ peripherals.Inspectable = (*board)(nil)
)

// attachProgram gives the board its client, which hears of every opening of the port.
func (b *board) attachProgram() {
	b.program = resident.New(b.options.Board, b.sendRequest)
	b.programAbilities = b.program
	open := b.jack.Open
	b.jack.Open = func(ctx context.Context, path string, baud int) (line.Port, error) {
		port, err := open(ctx, path, baud)
		b.program.Opened(b.options.Board.Protocol != "avr109")
		return port, err
	}
}

func (b *board) Listen(ctx context.Context, out io.Writer) (<-chan struct{}, error) {
	return b.program.Listen(ctx, out, b.jack.Listen)
}

// sendRequest never talks to Caterina, which erases the program at any "e".
func (b *board) sendRequest(data []byte) error {
	if ids := b.options.Board.BootloaderUSB; len(ids) > 0 {
		if device, err := b.finder.Device(); err == nil && slices.Contains(ids, device.ID) {
			return tools.Errorf(peripherals.NoAnswer, "%s is in its bootloader", b.Name()).
				WithHint("try again in ten seconds; if it stays there, flash a program")
		}
	}
	return b.jack.Send(context.Background(), data) // it has its own time limit
}

// These are the two kinds of board, with a program that every link makes a stranger.
type (
	bridgedProgram struct{ bridged }
	nativeProgram  struct{ native }
)

func (b bridgedProgram) Connect(ctx context.Context, purpose peripherals.Purpose) (peripherals.Link, error) {
	link, err := b.bridged.Connect(ctx, purpose)
	if b.program.Forget(); err != nil {
		b.program.Booting()
		return nil, err
	}
	return bootingLink{link, b.program}, nil
}

func (b nativeProgram) Connect(ctx context.Context, purpose peripherals.Purpose) (peripherals.Link, error) {
	defer b.program.Forget()
	return b.native.Connect(ctx, purpose)
}

// bootingLink is a link whose bootloader may linger after it is closed.
type bootingLink struct {
	peripherals.Link
	program *resident.Client
}

func (l bootingLink) Close(ctx context.Context) error {
	defer l.program.Booting()
	return l.Link.Close(ctx)
}
