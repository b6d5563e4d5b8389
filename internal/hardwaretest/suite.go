package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/discovery"
)

// suite is one run on one board.
type suite struct {
	edgeclaw
	out   io.Writer
	board boards.Board
	route peripherals.Route
	// original is the whole program area, as it was found.
	original []byte
	// overwritten holds from the first write until the original is back.
	overwritten bool
	rows        []row
}

// step is one check. It returns what the report should say of it.
type step struct {
	name string
	run  func(context.Context) (note string, err error)
}

// notHere is a step that does not apply to this board.
type notHere string

func (n notHere) Error() string { return string(n) }

type row struct {
	verdict, name, note string
	took                time.Duration
}

func (r row) String() string {
	return strings.TrimSpace(fmt.Sprintf("%-7s %-26s %5.1f s  %s", r.verdict, r.name, r.took.Seconds(), r.note))
}

// findBoard opens no port.
func (s *suite) findBoard(description []string) (err error) {
	if err := s.run(nil, append([]string{"peripheral", "add"}, description...)...); err != nil {
		return err
	}
	var list struct {
		Boards []struct {
			Board string
			peripherals.Route
		}
	}
	if err := s.run(&list, "peripheral", "list"); err != nil {
		return err
	}
	if len(list.Boards) != 1 {
		return fmt.Errorf("edgeclaw lists %d boards in place of one", len(list.Boards))
	}
	if s.route = list.Boards[0].Route; !s.route.Present {
		return fmt.Errorf("nothing is at %s", cmp.Or(s.route.Port, "the place that was named"))
	}
	s.board, err = boards.Builtin().Board(list.Boards[0].Board)
	return err
}

// play stops at the first failure, since each step starts from what the last one left.
func (s *suite) play(ctx context.Context) {
	fmt.Fprintln(s.out)
	steps := []step{
		{"identify", s.identify},
		{"save the board's program", s.save},
		{"flash and read back", s.flashFirst},
		{"flash the same again", s.flashAgain},
		{"change a byte, roll back", s.changeAndRollBack},
		{"undo a bad program", s.undoBadProgram},
		{"kill the daemon mid-write", s.killMidWrite},
		{"run a program", s.runProgram},
		{"write and read RAM", s.writeRAM},
		{"drive the LED", s.driveLED},
	}
	for _, step := range steps {
		if s.take(ctx, step); s.failed() {
			break
		}
	}
	s.stopDaemon(os.Interrupt)
	if s.overwritten {
		s.take(context.WithoutCancel(ctx), step{"restore the program", s.restore})
	}
}

func (s *suite) take(ctx context.Context, step step) {
	fmt.Fprintln(s.out, step.name, "...")
	began := time.Now()
	note, err := step.run(ctx)
	result := row{"ok", step.name, note, time.Since(began)}
	switch why, skipped := errors.AsType[notHere](err); {
	case ctx.Err() != nil:
		result.verdict, result.note = "FAILED", "it was interrupted"
	case skipped:
		result.verdict, result.note = "skipped", string(why)
	case err != nil:
		result.verdict, result.note = "FAILED", err.Error()
	}
	s.rows = append(s.rows, result)
}

func (s *suite) failed() bool {
	return slices.ContainsFunc(s.rows, func(r row) bool { return r.verdict == "FAILED" })
}

// report leaves out serial numbers and the board's program.
func (s *suite) report() {
	version, _ := s.command("version").Output()
	model, _ := os.ReadFile("/proc/device-tree/model")
	fmt.Fprintf(s.out, "\n--- The report: we would be glad to have it, whatever it says ---\n%s\n", strings.TrimSpace(string(version)))
	fmt.Fprintln(s.out, strings.TrimSpace("host: "+runtime.GOOS+"/"+runtime.GOARCH+" "+strings.Trim(string(model), "\x00")))
	fmt.Fprintf(s.out, "board: %s by %s, USB id %s\n", s.board.ID, s.route.Way, cmp.Or(s.usbID(), "unknown"))
	for _, row := range s.rows {
		fmt.Fprintln(s.out, row)
	}
	if s.failed() {
		fmt.Fprintln(s.out, "--- FAILED ---")
	} else {
		fmt.Fprintln(s.out, "--- PASSED, and the board holds its own program again ---")
	}
}

func (s *suite) usbID() string {
	var found discovery.Result
	_ = s.run(&found, "hardware", "discover") // a host may have no USB
	for _, device := range found.Devices {
		if device.Configured != "" {
			return device.USBID
		}
	}
	return ""
}
