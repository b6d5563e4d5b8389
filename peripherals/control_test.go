package peripherals_test

import (
	"context"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/flashtest"
	"github.com/edgeclaw/edgeclaw/peripherals/nucleo"
	"github.com/edgeclaw/edgeclaw/peripherals/sim"
	"github.com/edgeclaw/edgeclaw/tools"
)

func catalogued(t *testing.T, id string) boards.Board {
	entry, err := boards.Builtin().Board(id)
	testenv.Must(t, err)
	return entry
}

func hostWithOnly(t *testing.T, board peripherals.Peripheral, settings peripherals.Settings) *flashtest.Host {
	host := flashtest.NewHost(t, peripherals.Options{})
	testenv.Must(t, host.Add(board, settings))
	return host
}

// probedNucleo is configured as one board, and may be another.
func probedNucleo(t *testing.T, configured, actual string, settings peripherals.Settings) *flashtest.Host {
	entry := catalogued(t, actual)
	chip, err := sim.New(sim.Options{Board: entry, Image: sim.Program(entry, "old", 1000)})
	testenv.Must(t, err)
	t.Cleanup(func() { chip.Close() })
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Must(t, err)
	chip.ServeGDB(listener)
	board, err := nucleo.New(nucleo.Options{Name: "pump", Board: catalogued(t, configured), GDB: listener.Addr().String()})
	testenv.Must(t, err)
	return hostWithOnly(t, board, settings)
}

func nucleoByDrive(t *testing.T) *flashtest.Host {
	board, err := nucleo.New(nucleo.Options{Name: "pump", Board: catalogued(t, "nucleo-f401re"), Way: "drive", Drive: t.TempDir()})
	testenv.Must(t, err)
	return hostWithOnly(t, board, peripherals.Settings{})
}

// memoryless is like the host, or a UART.
type memoryless struct{}

func (memoryless) Name() string        { return "pi" }
func (memoryless) Board() boards.Board { return boards.Board{ID: "host", Name: "this host"} }
func (memoryless) Close() error        { return nil }

// overwritingUno runs a program whose RAM is always all 7s.
type overwritingUno struct {
	peripherals.Inspectable
	entry boards.Board
}

func (overwritingUno) Name() string             { return "uno" }
func (u overwritingUno) Board() boards.Board    { return u.entry }
func (overwritingUno) Close() error             { return nil }
func (overwritingUno) Answers() bool            { return true }
func (overwritingUno) Route() peripherals.Route { return peripherals.Route{Resets: true} }

func (overwritingUno) Connect(context.Context, peripherals.Purpose) (peripherals.Link, error) {
	return nil, io.ErrClosedPipe
}
func (overwritingUno) Listen(context.Context, io.Writer) (<-chan struct{}, error) { return nil, nil }
func (overwritingUno) WriteLive(context.Context, uint32, []byte) error            { return nil }

func (overwritingUno) ReadLive(_ context.Context, _ string, _ uint32, data []byte) error {
	copy(data, strings.Repeat("\x07", len(data)))
	return nil
}

func TestRAMIsWrittenAndReadBack(t *testing.T) {
	host := probedNucleo(t, "nucleo-l476rg", "nucleo-l476rg", peripherals.Settings{})
	args := flashtest.Args{"address": "0x10007ffe", "hex": "E8 03"}
	flashtest.WantError(t, host.CallAs(t.Context(), tools.MQTT, "hardware_memory_write", args), tools.Denied, "actuate")
	flashtest.WantResult(t, host.Call("hardware_memory_write", args), `"region":"sram2"`, `"was":"0000"`, `"hex":"e803"`)
	flashtest.WantResult(t, host.Call("hardware_memory_write", flashtest.Args{"address": "0x10007fff", "hex": "01"}), `"was":"03"`)

	host = hostWithOnly(t, overwritingUno{entry: catalogued(t, "arduino-uno")}, peripherals.Settings{})
	flashtest.WantResult(t, host.Call("hardware_memory_write", flashtest.Args{"address": 0x100, "hex": "01"}), `"hex":"07"`, "changed these bytes again")
	flashtest.WantError(t, host.Call("hardware_memory_write", flashtest.Args{"address": 0x25, "hex": "01"}), tools.InvalidArgs, "it has sram 0x100-0x8ff;")
}

func TestNothingButRAMIsWritten(t *testing.T) {
	host := probedNucleo(t, "nucleo-f401re", "nucleo-f411re", peripherals.Settings{})
	for _, test := range []struct {
		address, hex string
		code         tools.Code
		want         string
	}{
		{"0x08000000", "00", tools.InvalidArgs, "not within pump's RAM"},
		{"0x40020000", "00", tools.InvalidArgs, "sram 0x20000000-0x20017fff"},
		{"0x20017fff", "0000", tools.InvalidArgs, "not within"},
		{"0xffffffff", "0000", tools.InvalidArgs, "not within"},
		{"0x20000000", "0x03e8", tools.InvalidArgs, "lowest byte first"},
		{"0x20000000", "123", tools.InvalidArgs, "two digits"},
		{"0x20000000", " ", tools.InvalidArgs, "1 to 256"},
		{"0x20000000", strings.Repeat("00", 257), tools.InvalidArgs, "1 to 256"},
		{"0x20000000", "00", peripherals.WrongChip, "431"},
	} {
		flashtest.WantError(t, host.Call("hardware_memory_write", flashtest.Args{"address": test.address, "hex": test.hex}), test.code, test.want)
	}
}

func TestWhatCannotBeResetOrWrittenSaysWhy(t *testing.T) {
	write := flashtest.Args{"address": "0x20000000", "hex": "00"}
	drive, pi := nucleoByDrive(t), hostWithOnly(t, memoryless{}, peripherals.Settings{})
	flashtest.WantError(t, drive.CallAs(t.Context(), tools.MQTT, "hardware_reset", nil), tools.Denied, "actuate")
	flashtest.WantError(t, drive.Call("hardware_reset", nil), tools.Unavailable, "only by flashing")
	flashtest.WantError(t, drive.Call("hardware_memory_write", write), tools.Unavailable, `way = "gdb"`)
	flashtest.WantError(t, pi.Call("hardware_reset", nil), tools.Unavailable, "no board has")
	flashtest.WantError(t, pi.Call("hardware_memory_write", write), tools.Unavailable, "no board has")
}
