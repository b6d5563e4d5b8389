package arduino

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/usbtree"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/flashtest"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/line"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/simulator"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/usb"
	"github.com/edgeclaw/edgeclaw/tools"
)

type object = flashtest.Args

var wantResult, wantError = flashtest.WantResult, flashtest.WantError

func entry(t testing.TB, id string) boards.Board {
	board, err := boards.Builtin().Board(id)
	testenv.Must(t, err)
	return board
}

// setup is a board in the config, and what is at the end of its cable.
type setup struct {
	name, id string // by default "uno" and "arduino-uno"
	actual   simulator.Options
	// old is the text of the program that it starts with, if any.
	old                  string
	baud, bootloaderBaud int
	// wire, unless nil, stands between the two.
	wire     func(*simulator.Cable) line.Port
	settings peripherals.Settings
}

// plugged is a simulated board in a made-up USB socket.
type plugged struct {
	*simulator.Board
	entry boards.Board
	tree  *usbtree.Tree
}

const socket = "1-1.2"

func powerUp(t *testing.T, options simulator.Options) plugged {
	p := plugged{entry: options.Board, tree: usbtree.New(t)}
	// A Leonardo's bootloader comes up under another name than its sketch.
	options.OnUSB = func(id string) {
		if p.tree.Unplug(socket); id != "" {
			name := map[bool]string{true: "ttyACM1", false: "ttyACM0"}[slices.Contains(options.Board.BootloaderUSB, id)]
			p.tree.Plug(usbtree.Device{ID: id, Position: socket, Ports: map[string]string{name: ""}})
		}
	}
	if options.Board.Protocol != "avr109" {
		options.OnUSB("2341:0043")
	}
	var err error
	p.Board, err = simulator.New(options)
	testenv.Must(t, err)
	t.Cleanup(func() { p.Close() })
	return p
}

func (p plugged) peripheral(t *testing.T, options Options, open line.Opener) peripherals.Peripheral {
	options.Place.USBPort = socket
	board, err := newBoard(options, usb.Bus{Root: p.tree.Root}, open)
	testenv.Must(t, err)
	return board
}

func (p plugged) program(text string, size int) boards.Image {
	return simulator.Program(p.entry, text, size)
}

func (p plugged) holds(image boards.Image) bool {
	return bytes.HasPrefix(p.Flash(), image.Segments[0].Data)
}

type rig struct {
	*flashtest.Host
	t *testing.T
}

// simulate runs a test on the simulated clock.
func simulate(t *testing.T, test func(t *testing.T, r rig)) {
	synctest.Test(t, func(t *testing.T) { test(t, rig{flashtest.NewHost(t, peripherals.Options{}), t}) })
}

func (r rig) plug(s setup) plugged {
	configured := entry(r.t, cmp.Or(s.id, "arduino-uno"))
	if s.actual.Board.ID == "" {
		s.actual.Board = configured
	}
	if s.old != "" {
		s.actual.Image = simulator.Program(configured, s.old, 2000)
	}
	p := powerUp(r.t, s.actual)
	time.Sleep(time.Second)
	r.attach(p, s)
	return p
}

func (r rig) attach(p plugged, s setup) {
	options := Options{Name: cmp.Or(s.name, "uno"), Board: entry(r.t, cmp.Or(s.id, "arduino-uno")), Baud: s.baud, BootloaderBaud: s.bootloaderBaud}
	testenv.Must(r.t, r.Add(p.peripheral(r.t, options, func(_ context.Context, _ string, baud int) (line.Port, error) {
		if s.wire != nil {
			return s.wire(p.Plug(baud)), nil
		}
		return p.Plug(baud), nil
	}), s.settings))
}

func (r rig) flash(image boards.Image, args object) tools.Reply {
	all := object{"data": image.IntelHex()}
	maps.Copy(all, args)
	return r.Call("hardware_flash", all)
}

// meddler changes what is sent to the board.
type meddler struct {
	*simulator.Cable
	change func([]byte) []byte
}

func (m meddler) Write(data []byte) (int, error) {
	_, err := m.Cable.Write(m.change(bytes.Clone(data)))
	return len(data), err
}

func meddle(change func([]byte) []byte) func(*simulator.Cable) line.Port {
	return func(cable *simulator.Cable) line.Port { return meddler{cable, change} }
}
