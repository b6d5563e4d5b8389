package peripherals_test

import (
	"context"
	"io"
	"net"
	"testing"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/flashtest"
	"github.com/edgeclaw/edgeclaw/peripherals/nucleo"
	"github.com/edgeclaw/edgeclaw/peripherals/sim"
	"github.com/edgeclaw/edgeclaw/tools"
)

// fadingUno has a program that answers only until it is first asked whether it does.
type fadingUno struct {
	peripherals.Inspectable
	entry        boards.Board
	asked, links int
}

func (u *fadingUno) Name() string             { return "uno" }
func (u *fadingUno) Board() boards.Board      { return u.entry }
func (u *fadingUno) Close() error             { return nil }
func (u *fadingUno) Answers() bool            { u.asked++; return u.asked == 1 }
func (u *fadingUno) Route() peripherals.Route { return peripherals.Route{Present: true, Resets: true} }

func (u *fadingUno) Listen(context.Context, io.Writer) (<-chan struct{}, error) { return nil, nil }

func (u *fadingUno) ReadLive(context.Context, string, uint32, []byte) error {
	return tools.Errorf(peripherals.NoAnswer, "silence").WithHint("add the library")
}

func (u *fadingUno) Connect(context.Context, peripherals.Purpose) (peripherals.Link, error) {
	u.links++
	return nil, io.EOF
}

func TestTheRightToReadNeverResetsABoardThatStopsAnswering(t *testing.T) {
	entry, err := boards.Builtin().Board("arduino-uno")
	testenv.Must(t, err)
	uno, host := &fadingUno{entry: entry}, flashtest.NewHost(t, peripherals.Options{})
	testenv.Must(t, host.Add(uno, peripherals.Settings{}))
	flashtest.WantError(t, readRemotely(t, host, flashtest.Args{"region": "flash"}), peripherals.NotReadable, "add the library")
	flashtest.WantError(t, readRemotely(t, host, flashtest.Args{"region": "flash"}), tools.Denied, "actuate")
	flashtest.WantError(t, readRemotely(t, host, flashtest.Args{"region": "eeprom"}), peripherals.NotReadable, `set "reset"`)
	flashtest.WantError(t, host.Call("hardware_diagnose", nil), tools.Unavailable, "debug link")
	if uno.links != 0 {
		t.Errorf("it was reset %d times", uno.links)
	}
}

// QEMU aborts at a lockup, and has no Cortex-M0 of ours.
func TestALockupAndACoreWithNoFaultRegistersAreDiagnosed(t *testing.T) {
	for id, says := range map[string]string{
		"nucleo-f401re": `"state":"locked_up","summary":"the core is locked up: undefined instruction`,
		"nucleo-f030r8": `"state":"fault","summary":"the core is in its HardFault handler","handler":"HardFault","notes"`,
	} {
		entry, err := boards.Builtin().Board(id)
		testenv.Must(t, err)
		options := sim.Options{Board: entry}
		if entry.Chip.Core != "Cortex-M4" {
			options.Image = sim.Program(entry, sim.Crash, 0)
		}
		chip, err := sim.New(options)
		testenv.Must(t, err)
		t.Cleanup(func() { chip.Close() })
		server, err := net.Listen("tcp", "127.0.0.1:0")
		testenv.Must(t, err)
		chip.ServeGDB(server)
		board, err := nucleo.New(nucleo.Options{Name: "pump", Board: entry, GDB: server.Addr().String()})
		testenv.Must(t, err)
		host := flashtest.NewHost(t, peripherals.Options{})
		testenv.Must(t, host.Add(board, peripherals.Settings{}))
		flashtest.WantResult(t, host.Call("hardware_diagnose", nil), says)
	}
}
