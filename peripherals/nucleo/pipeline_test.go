package nucleo

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"net"
	"testing"
	"testing/synctest"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/flashtest"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/line"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/simulator"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/usb"
	"github.com/edgeclaw/edgeclaw/tools"
)

// wired is a bench with a board that is reached in the way "gdb" or "uart".
func wired(t *testing.T, id, way string, adjust ...func(*simulator.Options)) flashtest.Bench {
	entry := debugEntry(t, id)
	build := func(t *testing.T, old boards.Image, wire *flashtest.Wire) (*simulator.Board, func() peripherals.Peripheral) {
		simulated := simulator.Options{Board: entry, Image: old}
		for _, change := range adjust {
			change(&simulated)
		}
		chip, err := simulator.New(simulated)
		testenv.Must(t, err)
		t.Cleanup(func() { chip.Close() })
		server := &debugRig{conns: make(chan net.Conn), closed: make(chan struct{})}
		chip.ServeGDB(debugListener{server})
		folder := t.TempDir()
		options := Options{Name: "pump", Board: entry, Way: way, Place: peripherals.Place{Path: testenv.Write(t, folder, "port", "")}}
		plug := func(baud int) line.Port { return chip.PlugBootCable(baud) }
		if options.Boot0, options.Reset = "!dtr", "rts"; way == "gdb" {
			options.Boot0, options.Reset, options.GDB = "", "", "127.0.0.1:1"
			plug = func(baud int) line.Port { return chip.Plug(baud) }
		}
		return chip, func() peripherals.Peripheral {
			board, err := newBoard(options, usb.Bus{Root: folder}, wire.Opener(plug))
			testenv.Must(t, err)
			if debug, ok := board.(*debugWay); ok {
				debug.dial = func(context.Context, string, string) (net.Conn, error) {
					return wire.Dial(func() (net.Conn, error) {
						near, far := net.Pipe()
						server.conns <- far
						return near, nil
					})
				}
			}
			return board
		}
	}
	return flashtest.Bench{Board: entry, Size: 1500, FaultRate: 3000, Build: build}
}

func bothWires(t *testing.T, test func(t *testing.T, way string)) {
	for _, way := range []string{"gdb", "uart"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			test(t, way)
		})
	}
}

func TestSweepOfTroubleAtEveryStep(t *testing.T) {
	bothWires(t, func(t *testing.T, way string) { wired(t, "nucleo-f103rb", way).Sweep(t) })
}

// A GDB server is behind TCP, so only a UART has noise that reaches the pipeline.
func TestSweepOfNoisyWires(t *testing.T) {
	t.Parallel()
	wired(t, "nucleo-f103rb", "uart").Noise(t)
}

func withBoard(t *testing.T, bench flashtest.Bench, old boards.Image, test func(*testing.T, *flashtest.Host, *simulator.Board)) {
	synctest.Test(t, func(t *testing.T) {
		chip, connect := bench.Build(t, old, &flashtest.Wire{})
		host := flashtest.NewHost(t, peripherals.Options{})
		testenv.Must(t, host.Add(connect(), peripherals.Settings{}))
		test(t, host, chip)
	})
}

func TestEveryNucleoKeepsWhatSharesASectorWithTheImage(t *testing.T) {
	bothWires(t, func(t *testing.T, way string) {
		for _, entry := range boards.Builtin().Boards() {
			if entry.OpenOCD == "" {
				continue
			}
			old, image := simulator.Program(entry, "old", 3000), simulator.Program(entry, "new", 2100)
			old.Segments = append(old.Segments, boards.Segment{Address: entry.Flash().Start + 3050, Data: []byte("calibration")})
			withBoard(t, wired(t, entry.ID, way), old, func(t *testing.T, host *flashtest.Host, chip *simulator.Board) {
				want := chip.Flash()
				image.Overlay(entry.Flash().Start, want)
				reply := host.Call("nucleo_flash", flashtest.Args{"data": image.Segments[0].Data, "expect": "new", "backup": way == "gdb"})
				flashtest.WantResult(t, reply, `"format":"raw binary"`, `"health":"ok"`, entry.Chip.Name)
				if !bytes.Equal(chip.Flash(), want) {
					t.Errorf("%s does not hold exactly the new image over the old", entry.ID)
				}
			})
		}
	})
}

func TestAProgramThatFaultsIsRolledBackWithNoExpect(t *testing.T) {
	bench := wired(t, "nucleo-f401re", "gdb")
	withBoard(t, bench, simulator.Program(bench.Board, "old", 20000), func(t *testing.T, host *flashtest.Host, chip *simulator.Board) {
		old := chip.Flash()
		reply := host.Call("hardware_flash", flashtest.Args{"data": simulator.Program(bench.Board, simulator.Crash, 40000).IntelHex()})
		flashtest.WantError(t, reply, peripherals.Unhealthy, "HardFault", "rolled back")
		if !bytes.Equal(chip.Flash(), old) {
			t.Error("the board does not hold exactly what it did")
		}
	})
}

func TestAUsersBootloaderIsLeftAlone(t *testing.T) {
	bench := wired(t, "nucleo-f401re", "gdb")
	behind := bench.Board
	behind.Chip.Regions = []boards.Region{{Name: boards.Flash, Start: 0x08008000}, {Name: "sram", Start: 0x20000000, Size: 1024}}
	program := simulator.Program(behind, "new", 100).Segments[0].Data
	withBoard(t, bench, simulator.Program(bench.Board, "bootloader", 2000), func(t *testing.T, host *flashtest.Host, chip *simulator.Board) {
		flashtest.WantError(t, host.Call("hardware_flash", flashtest.Args{"data": program}), peripherals.BadImage, "reset vector")
		flashtest.WantResult(t, host.Call("hardware_flash", flashtest.Args{"data": program, "address": "0x08008000"}), `"units_written":1`)
		if !bytes.HasPrefix(chip.Flash()[0x8000:], program) {
			t.Error("the program is not at its address")
		}
	})
}

func TestANucleoIsRefusedBeforeAnySectorIsErased(t *testing.T) {
	entry := debugEntry(t, "nucleo-f401re")
	good, forBiggerChip := simulator.Program(entry, "new", 1000).Segments[0].Data, simulator.Program(entry, "new", 1000).Segments[0].Data
	binary.LittleEndian.PutUint32(forBiggerChip, 0x20020000)
	bothWires(t, func(t *testing.T, way string) {
		for _, test := range []struct {
			actual    string
			protected bool
			image     []byte
			code      tools.Code
			cause     string
		}{
			{image: forBiggerChip, code: peripherals.BadImage, cause: "stack"},
			{image: simulator.Program(debugEntry(t, "arduino-uno"), "", 500).Segments[0].Data, code: peripherals.BadImage, cause: "AVR"},
			{image: good, actual: "nucleo-f411re", code: peripherals.WrongChip, cause: "STM32F411"},
			{image: good, protected: true, code: peripherals.NotReadable, cause: "protect"},
		} {
			bench := wired(t, entry.ID, way, func(options *simulator.Options) {
				options.Board, options.ReadProtected = debugEntry(t, cmp.Or(test.actual, entry.ID)), test.protected
			})
			withBoard(t, bench, simulator.Program(entry, "old", 500), func(t *testing.T, host *flashtest.Host, chip *simulator.Board) {
				old := chip.Flash()
				flashtest.WantError(t, host.Call("hardware_flash", flashtest.Args{"data": test.image}), test.code, test.cause)
				if !bytes.Equal(chip.Flash(), old) {
					t.Error("the flash has changed")
				}
			})
		}
	})
}
