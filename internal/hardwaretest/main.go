// Hardwaretest runs the board suite on a real board, through a real edgeclaw daemon,
// and then puts the board's own program back. docs/boards.md says how to run it.
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
)

const warning = `This test OVERWRITES the board's program, several times, and blinks its LED.
First it saves the program, and at the end it writes that back and compares every byte.
Disconnect whatever the board's pins control, and leave it plugged in until the report.
`

// options are what the person chose.
type options struct {
	// program is the edgeclaw under test, and parent where its folder is made.
	program, parent string
	// board is the arguments of `edgeclaw peripheral add`.
	board []string
	yes   bool
}

func main() {
	var o options
	flag.StringVar(&o.program, "edgeclaw", "edgeclaw", "the program to test")
	flag.StringVar(&o.parent, "in", ".", "the folder in which the board's program is saved")
	flag.BoolVar(&o.yes, "yes", false, "overwrite the board without asking")
	flag.Parse()
	o.board = flag.Args()
	// Signals stay caught until the end, so that a second one cannot stop the restoring.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	err := run(ctx, o, os.Stdin, os.Stdout)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "hardware-test:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options, in io.Reader, out io.Writer) error {
	// Not a temporary folder: the saved program must outlast a power cut.
	parent, err := filepath.Abs(o.parent)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(parent, 0o755); err != nil {
		return err
	}
	home, err := os.MkdirTemp(parent, "hardware-test-")
	if err != nil {
		return err
	}
	s := &suite{edgeclaw: edgeclaw{program: o.program, home: home}, out: out}
	defer func() {
		if !s.overwritten {
			os.RemoveAll(home)
		}
	}()
	if err := s.command("version").Run(); err != nil {
		return fmt.Errorf("cannot run the edgeclaw to test: %w\nSet EDGECLAW to one, or leave it out to test a fresh build", err)
	}
	if err := s.findBoard(o.board); err != nil {
		return fmt.Errorf("there is no board to test: %w\nPlug one in, or name it: make hardware-test BOARD=arduino-uno PORT=/dev/ttyACM0", err)
	}
	fmt.Fprintf(out, "The board: %s, at %s.\n%s", s.board.Name, s.route.Port, warning)
	if !o.yes && !agrees(ctx, in, out) {
		return errors.New("the board was not touched; answer yes, or give YES=1")
	}
	s.play(ctx)
	s.report()
	switch {
	case s.overwritten:
		return fmt.Errorf("THE BOARD'S OWN PROGRAM IS NOT BACK. Once the board is in reach, run:\n  %s", s.restoreCommand())
	case s.failed():
		return errors.New("it did not pass; the board holds its own program")
	}
	return nil
}

func agrees(ctx context.Context, in io.Reader, out io.Writer) bool {
	fmt.Fprint(out, "Type yes to go on: ")
	answered := make(chan string, 1)
	go func() { // a read cannot be cancelled, so this may end with the process
		line, _ := bufio.NewReader(in).ReadString('\n')
		answered <- line
	}()
	var line string
	select {
	case line = <-answered:
	case <-ctx.Done():
	}
	if !strings.HasSuffix(line, "\n") { // no Enter has ended the question's line
		fmt.Fprintln(out)
	}
	return strings.EqualFold(strings.TrimSpace(line), "yes")
}
