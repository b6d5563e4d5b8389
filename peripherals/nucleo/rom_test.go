package nucleo

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/line"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/simulator"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/usb"
	"github.com/edgeclaw/edgeclaw/tools"
)

// romConsole keeps what a program prints.
type romConsole struct {
	mu   sync.Mutex
	text strings.Builder
}

func (c *romConsole) Write(data []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.text.Write(data)
}

// take returns what was printed since it was last called.
func (c *romConsole) take() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.text.Reset()
	return c.text.String()
}

// romChip is a simulated Nucleo that prints text.
func romChip(t *testing.T, id, text string) (boards.Board, *simulator.Board) {
	entry, err := boards.Builtin().Board(id)
	testenv.Must(t, err)
	chip, err := simulator.New(simulator.Options{Board: entry, Image: simulator.Program(entry, text, 900)})
	testenv.Must(t, err)
	t.Cleanup(func() { chip.Close() })
	return entry, chip
}

func romWantError(t *testing.T, err error, code tools.Code, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want %s", code)
	}
	got := tools.AsError(err)
	if got.Code != code || got.Hint == "" {
		t.Errorf("got %+v, want %s with a hint", *got, code)
	}
	for _, part := range parts {
		if !strings.Contains(got.Message+"; "+got.Hint, part) {
			t.Errorf("%+v lacks %q", *got, part)
		}
	}
}

// romRig is a board at the end of a cable whose lines reach the pins that the
// test says. It notes whether the host uses parity.
type romRig struct {
	line.Port
	t       *testing.T
	chip    *simulator.Board
	way     peripherals.Programmable
	console romConsole
	wired   string
	even    bool
	// budget is how many more bytes reach the chip.
	budget atomic.Int64
}

// newROMRig takes "", "reset" (with BOOT0 tied high) or "both" as wired.
func newROMRig(t *testing.T, text, wired string, options Options) *romRig {
	r := &romRig{t: t, wired: wired}
	r.budget.Store(1 << 40)
	options.Board, r.chip = romChip(t, "nucleo-f030r8", text)
	options.Way, options.Place.Path = "uart", t.TempDir()
	if wired != "" {
		options.Reset = cmp.Or(options.Reset, "RTS")
	}
	if wired == "both" {
		options.Boot0 = cmp.Or(options.Boot0, "!dtr")
	}
	synctest.Wait()
	var err error
	r.way, err = newBoard(options, usb.Bus{Root: t.TempDir()}, func(_ context.Context, _ string, baud int) (line.Port, error) {
		if r.Port = r.chip.Plug(baud); wired == "both" {
			r.Port = r.chip.PlugBootCable(baud)
		}
		return r, nil
	})
	testenv.Must(t, err)
	t.Cleanup(func() { r.way.Close() })
	_, err = r.way.(peripherals.Talker).Listen(t.Context(), &r.console)
	testenv.Must(t, err)
	return r
}

func (r *romRig) SetMode(baud int, even bool) error {
	r.even = even
	return r.Port.SetMode(baud, even)
}

func (r *romRig) SetRTS(asserted bool) error {
	if r.wired == "reset" && asserted {
		r.chip.EnterBootloader()
	}
	return r.Port.SetRTS(asserted)
}

func (r *romRig) Write(data []byte) (int, error) {
	if !r.even {
		r.t.Errorf("sent % x with no parity", data)
	}
	lost := min(int64(len(data)), max(0, -r.budget.Add(-int64(len(data)))))
	_, err := r.Port.Write(data[:len(data)-int(lost)])
	return len(data), err
}

func (r *romRig) connect(purpose peripherals.Purpose) peripherals.Link {
	r.t.Helper()
	link, err := r.way.Connect(r.t.Context(), purpose)
	testenv.Must(r.t, err)
	return link
}

// closeAndHear returns all that the console gets, up to a program's second line.
func (r *romRig) closeAndHear(link peripherals.Link) string {
	r.t.Helper()
	r.console.take()
	testenv.Must(r.t, link.Close(r.t.Context()))
	time.Sleep(100 * time.Millisecond)
	if r.even {
		r.t.Error("the console was left with parity")
	}
	return r.console.take()
}

// romFirstUnit is the first erase unit of a board that prints text.
func romFirstUnit(entry boards.Board, text string) (uint32, []byte) {
	unit := entry.Units()[0]
	data := bytes.Repeat([]byte{boards.Erased}, int(unit.Size))
	simulator.Program(entry, text, 900).Overlay(unit.Start, data)
	return unit.Start, data
}

func (r *romRig) write(link peripherals.Link, text string) error {
	address, data := romFirstUnit(r.way.Board(), text)
	return link.Write(r.t.Context(), address, data)
}

func TestROMFlashGivesTheConsoleTheFirstLineAndNothingElse(t *testing.T) {
	for name, c := range map[string]struct {
		wired     string
		baud      int
		rollsBack bool
	}{
		"both lines, at another speed": {"both", 57600, true},
		"reset, and BOOT0 tied high":   {"reset", 0, true},
		"no lines":                     {"", 0, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newROMRig(t, "old", c.wired, Options{BootloaderBaud: c.baud})
				time.Sleep(time.Second)
				if got := r.console.take(); !strings.Contains(got, "old") {
					t.Errorf("with the port open, the program printed %q", got)
				}
				route := r.way.Route()
				if (route.Lacks[peripherals.Rollback] == "") != c.rollsBack || route.Resets != c.rollsBack || route.NoChecksum || !route.Present {
					t.Errorf("the route is %+v", route)
				}
				for _, text := range []string{"new", "newer"} {
					if !c.rollsBack {
						r.chip.EnterBootloader()
					}
					link := r.connect(peripherals.ForFlashing)
					testenv.Must(t, r.write(link, text))
					if got := r.closeAndHear(link); got != text+"\r\n" {
						t.Errorf("the console got %q", got)
					}
				}
			})
		})
	}
}

func TestROMReadLeavesTheChipAsItWasFound(t *testing.T) {
	for wired, want := range map[string]string{"both": "old\r\n", "reset": "old\r\n", "": ""} {
		t.Run(cmp.Or(wired, "none"), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newROMRig(t, "old", wired, Options{})
				r.chip.EnterBootloader()
				for _, address := range []uint32{0x08000000, 0x20000000, 0x08000100} { // the second is refused
					link, got := r.connect(peripherals.ForReading), make([]byte, 300)
					if err := link.Read(t.Context(), boards.Flash, address, got); address == 0x20000000 {
						romWantError(t, err, peripherals.NotReadable)
					} else if !bytes.HasPrefix(r.chip.Flash()[address&0xffff:], got) {
						t.Errorf("read % x: %v", got, err)
					}
					if heard := r.closeAndHear(link); heard != want {
						t.Errorf("the console got %q", heard)
					}
				}
			})
		})
	}
}

func TestROMCutAnywhereInAWriteIsFinishedByANewLink(t *testing.T) {
	for _, wired := range []string{"both", "reset", ""} {
		for _, cut := range []int64{0, 1, 2, 3, 5, 6, 10, 26, 30, 33, 100, 400, 950} {
			t.Run(fmt.Sprint(wired, cut), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					r := newROMRig(t, "old", wired, Options{})
					r.chip.EnterBootloader()
					link := r.connect(peripherals.ForFlashing)
					r.budget.Store(cut)
					romWantError(t, r.write(link, "new"), peripherals.LinkFailed)
					_ = link.Close(t.Context()) // the wire is still cut
					r.budget.Store(1 << 40)
					link = r.connect(peripherals.ForFlashing)
					testenv.Must(t, r.write(link, "new"))
					if got := r.closeAndHear(link); got != "new\r\n" || r.chip.Stats().DamagedRuns > 0 {
						t.Errorf("the console got %q; %+v", got, r.chip.Stats())
					}
				})
			})
		}
	}
}

func TestROMWithNoLinesStaysInReachWhileThereIsNoProgram(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newROMRig(t, "old", "", Options{})
		r.chip.EnterBootloader()
		link := r.connect(peripherals.ForFlashing)
		testenv.Must(t, link.Write(t.Context(), 0x08000000, bytes.Repeat([]byte{boards.Erased}, 1024)))
		testenv.Must(t, link.Close(t.Context()))
		if got := r.connect(peripherals.ForFlashing).Identity(); got.Signature != "440" || got.Baud != 115200 {
			t.Errorf("it is %+v", got)
		}
	})
}

func TestROMDoesNotClaimAStartThatWasNotConfirmed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newROMRig(t, "old", "", Options{})
		r.chip.EnterBootloader()
		link := r.connect(peripherals.ForFlashing)
		r.budget.Store(2*9 + 2 + 2) // two readings of the vectors, Get ID, and Go
		romWantError(t, link.Close(t.Context()), peripherals.LinkFailed, "did not confirm")
	})
}

func TestROMThatDoesNotAnswerIsDiagnosed(t *testing.T) {
	for name, c := range map[string]struct {
		text, wired string
		options     Options
		parts       []string
	}{
		"silence":             {"", "", Options{}, []string{"silent", "BOOT0 high", "crossed"}},
		"a running program":   {"pump on", "", Options{BootloaderBaud: 57600}, []string{`"pump on\r\n`, "BOOT0 high"}},
		"garbage":             {"pump on", "", Options{Baud: 9600, BootloaderBaud: 9600}, []string{"garbage (86 ae", "bootloader_baud"}},
		"BOOT0 the wrong way": {"pump on", "both", Options{Boot0: "dtr"}, []string{"pump on", `"!"`}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newROMRig(t, c.text, c.wired, c.options)
				_, err := r.way.Connect(t.Context(), peripherals.ForFlashing)
				if romWantError(t, err, peripherals.NoAnswer, c.parts...); r.even {
					t.Error("the console was left with parity")
				}
			})
		})
	}
}

func TestROMCancelledConnectRestartsTheProgram(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newROMRig(t, "old", "both", Options{})
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		defer cancel()
		_, err := r.way.Connect(ctx, peripherals.ForFlashing)
		synctest.Wait()
		r.console.take()
		time.Sleep(time.Second)
		if got := r.console.take(); !errors.Is(err, context.DeadlineExceeded) || !strings.HasPrefix(got, "old\r\n") {
			t.Errorf("%v, and then %q", err, got)
		}
	})
}

func TestROMRefusesBadOptions(t *testing.T) {
	entry, _ := romChip(t, "nucleo-f030r8", "")
	port := peripherals.Place{Path: filepath.Join(t.TempDir(), "port")}
	for part, options := range map[string]Options{
		`boot0 cannot be "cts"`: {Place: port, Boot0: "cts"},
		`reset cannot be "!"`:   {Place: port, Reset: "!"},
		"both dtr":              {Place: port, Boot0: "!dtr", Reset: " DTR"},
		"bootloader_baud":       {Place: port, BootloaderBaud: -1},
		"needs a serial port":   {},
	} {
		options.Board, options.Way = entry, "uart"
		_, err := New(options)
		romWantError(t, err, tools.InvalidArgs, part)
	}
}
