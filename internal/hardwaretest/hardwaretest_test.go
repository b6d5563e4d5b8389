package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/arm"
	"github.com/edgeclaw/edgeclaw/internal/testenv/avr"
	"github.com/edgeclaw/edgeclaw/peripherals/sim"
)

// Each test names its own board, or a kind that is never on USB, so that none can
// reach a real one that happens to be plugged in.

func build(t *testing.T) string {
	if !testenv.Thorough() {
		t.Skip("make sweep runs it")
	}
	program := filepath.Join(t.TempDir(), "edgeclaw")
	command := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s -w", "-o", program, "./cmd/edgeclaw")
	command.Dir = testenv.Root(t)
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return program
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	text = strings.Join(strings.Fields(text), " ")
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s\nlacks %q", text, part)
		}
	}
}

func simulated(t *testing.T, id string) (chip *sim.Board, entry boards.Board) {
	entry, err := boards.Builtin().Board(id)
	testenv.Must(t, err)
	chip, err = sim.New(sim.Options{Board: entry, Image: sim.Program(entry, "mine", 3000)})
	testenv.Must(t, err)
	t.Cleanup(func() { chip.Close() })
	return chip, entry
}

// watcher is an output that acts when a step begins.
type watcher struct {
	strings.Builder
	step string
	act  func()
}

func (w *watcher) Write(text []byte) (int, error) {
	if w.step != "" && bytes.HasPrefix(text, []byte(w.step+" ...")) {
		w.act()
	}
	return w.Builder.Write(text)
}

func TestTheProgramsSuitEveryBoardAndSpanSeveralEraseUnits(t *testing.T) {
	for _, entry := range boards.Builtin().Boards() {
		s := &suite{board: entry, original: bytes.Repeat([]byte{boards.Erased}, int(entry.MaxProgram))}
		if s.ownsUSB() && s.hasRoomBesideSketch() {
			t.Errorf("a blank %s would be given a program with no USB", entry.ID)
		}
		sim.Program(entry, "mine", 3000).Overlay(entry.Flash().Start, s.original)
		image := s.image(s.testProgram(1))
		if err := cmp.Or(image.Fits(entry), entry.Doubt(image)); err != nil || !image.Touches(entry.Units()[1]) {
			t.Errorf("%s: %v, %d bytes", entry.ID, err, image.Size())
		}
		if keeps := bytes.HasPrefix(s.testProgram(1), s.original[:3000]); keeps != (entry.Protocol == "avr109") {
			t.Errorf("%s keeps its own sketch: %v", entry.ID, keeps)
		}
	}
}

func TestAMissingEdgeclawIsNotBlamedOnTheBoard(t *testing.T) {
	o := options{program: filepath.Join(t.TempDir(), "edgeclaw"), parent: t.TempDir(), board: []string{arm.ID}}
	err := run(t.Context(), o, strings.NewReader(""), &watcher{})
	wantText(t, fmt.Sprint(err), "cannot run the edgeclaw to test", o.program, "EDGECLAW")
}

func TestSweepOfWhatGoesWrong(t *testing.T) {
	program := build(t)
	for name, test := range map[string]struct {
		answer, at, way string
		unplug          bool
		want            []string
	}{
		"no answer":          {want: []string{"OVERWRITES", "was not touched"}},
		"a mere y":           {answer: "y\n", want: []string{"was not touched"}},
		"a way with no read": {answer: "yes\n", way: "drive", want: []string{"FAILED save", "holds its own program"}},
		"Ctrl-C":             {answer: " YES\r\n", at: "flash the same again", want: []string{"it was interrupted", "ok restore", "holds its own program"}},
		"a pulled cable":     {answer: "yes\n", at: "flash the same again", unplug: true, want: []string{"FAILED restore", "IS NOT BACK", "original.hex' --force"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			chip, entry := simulated(t, "nucleo-f030r8")
			before, o := chip.Flash(), options{program: program, parent: t.TempDir()}
			if test.way == "drive" {
				drive := t.TempDir()
				testenv.Must(t, chip.ServeDrive(drive))
				o.board = []string{entry.ID, "--way", "drive", "--drive", drive}
			} else {
				server, err := net.Listen("tcp", "127.0.0.1:0")
				testenv.Must(t, err)
				chip.ServeGDB(server)
				o.board = []string{entry.ID, "--gdb", server.Addr().String()}
			}
			ctx, interrupt := context.WithCancel(t.Context())
			defer interrupt()
			out := &watcher{step: test.at, act: interrupt}
			if test.unplug {
				out.act = func() { chip.Close() }
			}
			err := run(ctx, o, strings.NewReader(test.answer), out)
			wantText(t, fmt.Sprintln(out, err), test.want...)

			left, _ := filepath.Glob(filepath.Join(o.parent, "*", "original.hex"))
			now := chip.Flash()
			if test.unplug && len(left) == 1 {
				saved, err := entry.Load(testenv.Read(t, left[0]), nil)
				testenv.Must(t, err)
				now = saved.Segments[0].Data
			}
			if !bytes.Equal(now, before) || test.unplug != (left != nil) || (test.at == "") != (chip.Stats().UnitWrites == 0) {
				t.Errorf("its program is kept: %v; files left: %v; %+v", bytes.Equal(now, before), left, chip.Stats())
			}
		})
	}
	for name, board := range map[string][]string{"none on USB": {arm.ID}, "none on its port": {"arduino-uno", filepath.Join(t.TempDir(), "port")}} {
		t.Run(name, func(t *testing.T) {
			err := run(t.Context(), options{program: program, parent: t.TempDir(), board: board}, strings.NewReader(""), &watcher{})
			wantText(t, fmt.Sprint(err), "there is no board to test", "BOARD=")
		})
	}
}

func TestSweepOfTheMakeTarget(t *testing.T) {
	program := build(t)
	passes := func(t *testing.T, skipped int, variables ...string) {
		t.Helper()
		command := exec.CommandContext(t.Context(), testenv.Program(t, "make", "make"), append(variables, "hardware-test", "YES=1", "EDGECLAW="+program)...)
		command.Dir, command.Env = testenv.Root(t), append(os.Environ(), "MAKEFLAGS=")
		output, err := command.CombinedOutput()
		if t.Logf("%s", output); err != nil || bytes.Count(output, []byte("\nskipped ")) != skipped {
			t.Fatalf("%v; want %d steps skipped", err, skipped)
		}
		wantText(t, string(output), "OVERWRITES", "ok restore the program", "PASSED")
	}
	t.Run("Optiboot in simavr", func(t *testing.T) {
		t.Parallel()
		uno := avr.Start(t, avr.Uno(), testenv.Read(t, avr.Uno().Compile(t, avr.Printing("mine")).Bin)...)
		before := uno.Flash()
		passes(t, 0, "BOARD="+uno.ID, "PORT="+uno.Port)
		if uno.AwaitConsole("mine 1"); !bytes.Equal(uno.Flash(), before) {
			t.Error("the flash is not as it was")
		}
	})
	t.Run("QEMU", func(t *testing.T) {
		t.Parallel()
		chip := arm.Start(t, arm.Compile(t, arm.Printing("mine")))
		chip.AwaitConsole("mine 1")
		passes(t, 1, "BOARD="+arm.ID, "GDB="+chip.GDB)
		printed := len(chip.Console())
		chip.Until("its own program to run again", func() bool { return strings.Contains(chip.Console()[printed:], "mine") })
	})
	t.Run("a simulated Leonardo", func(t *testing.T) {
		t.Parallel()
		entry, err := boards.Builtin().Board("arduino-leonardo")
		testenv.Must(t, err)
		sketch, err := entry.Load(testenv.Read(t, avr.Leonardo().Compile(t, avr.Printing("mine")).Hex), nil)
		testenv.Must(t, err)
		chip, err := sim.New(sim.Options{Board: entry, Image: sketch.Image})
		testenv.Must(t, err)
		defer chip.Close()
		before, port := chip.Flash(), filepath.Join(t.TempDir(), "port")
		testenv.Must(t, chip.ServePTY(port))
		if passes(t, 3, "BOARD="+entry.ID, "PORT="+port); !bytes.Equal(chip.Flash(), before) {
			t.Error("the flash is not as it was")
		}
	})
}
