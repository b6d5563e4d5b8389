// Package uart reaches any device on a header UART or an RS-485 adapter. It has a
// console and nothing else, and uses no modem line.
package uart

import (
	"cmp"
	"context"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/line"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/usb"
	"github.com/edgeclaw/edgeclaw/tools"
)

// Options describe one device on one port.
type Options struct {
	Name  string
	Place peripherals.Place
	// Baud is one of Linux's standard speeds. The default is 115200.
	Baud int
	// Format is data bits, parity and stop bits. The default is "8N1".
	Format string
}

type device struct {
	options Options
	finder  *usb.Finder
	jack    *line.Jack
	// port is the one that the jack opened last.
	port port
}

type port interface {
	line.Port
	// send returns once the driver has all of data, or ctx ends.
	send(ctx context.Context, data []byte) error
}

// New returns the device as a peripheral. It does not open the port.
func New(options Options) (peripherals.Sender, error) { return newDevice(options, usb.Bus{}) }

func newDevice(options Options, bus usb.Bus) (peripherals.Sender, error) {
	options.Baud, options.Format = cmp.Or(options.Baud, 115200), cmp.Or(strings.ToUpper(strings.TrimSpace(options.Format)), "8N1")
	if err := options.check(); err != nil {
		return nil, err
	}
	d := &device{options: options, finder: &usb.Finder{Bus: bus, Place: options.Place}}
	d.jack = &line.Jack{Find: d.finder.Port, ConsoleBaud: options.Baud, Open: func(ctx context.Context, path string, _ int) (_ line.Port, err error) {
		d.port, err = open(ctx, path, options)
		return d.port, err
	}}
	return d, nil
}

func (o Options) check() error {
	bauds := []int{
		300, 600, 1200, 1800, 2400, 4800, 9600, 19200, 38400, 57600, 115200, 230400, 460800, 500000, 576000, 921600,
		1000000, 1152000, 1500000, 2000000, 2500000, 3000000, 3500000, 4000000,
	}
	switch at, standard := slices.BinarySearch(bauds, o.Baud); {
	case o.Place == peripherals.Place{}:
		return tools.Errorf(tools.InvalidArgs, "%s has no path, serial or usb_port", o.Name).
			WithHint(`a Raspberry Pi's header is path = "/dev/serial0"; ` + "`edgeclaw hardware discover` shows USB adapters")
	case !standard:
		at = min(max(at, 1), len(bauds)-1)
		return tools.Errorf(tools.InvalidArgs, "baud cannot be %d on a uart", o.Baud).WithHint("it takes the standard speeds, such as %d and %d", bauds[at-1], bauds[at])
	case !regexp.MustCompile(`^[5-8][NEO][12]$`).MatchString(o.Format):
		return tools.Errorf(tools.InvalidArgs, "format cannot be %s", names.Quote(o.Format)).
			WithHint(`write data bits (5 to 8), parity (N, E or O) and stop bits (1 or 2), as in "8E1"`)
	}
	return nil
}

func (d *device) Name() string { return d.options.Name }

func (d *device) Board() boards.Board { return boards.Board{ID: "uart", Name: "serial device"} }

// Present reports whether the port is there. Nothing shows whether the device is.
func (d *device) Present() bool {
	_, err := d.finder.Port()
	return err == nil
}

func (d *device) Listen(ctx context.Context, out io.Writer) (<-chan struct{}, error) {
	return d.jack.Listen(ctx, out)
}

func (d *device) Send(ctx context.Context, data []byte) error {
	if d.port == nil {
		return d.jack.Send(ctx, data) // which says that the console is not open
	}
	return d.port.send(ctx, data)
}

func (d *device) Close() error { return d.jack.Close() }

// ConsolePort is the port's path as it is now, or "".
func (d *device) ConsolePort() string {
	port, _ := d.finder.Port()
	return port
}
