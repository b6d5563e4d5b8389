package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/app"
	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/fleet"
	"github.com/edgeclaw/edgeclaw/internal/transfer"
	"github.com/edgeclaw/edgeclaw/internal/tty"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/tools"
)

const silenceHelp = "how long a device may be silent"

// newRollout is the command line of fleet flash.
type newRollout struct {
	reach
	plan                  fleet.Plan
	address               string
	patience              time.Duration
	noExpect, dryRun, yes bool
}

func (c *cli) fleetFlashCommand() *cobra.Command {
	n := newRollout{patience: 10 * time.Second}
	command := &cobra.Command{
		Use: "flash FILE (--group GROUP | --devices NAMES) (--board NAME | --kind KIND) --expect RE", Args: takes(1, 1),
		Short: "Roll firmware out in stages: a canary, then waves, and a halt if boards fail",
		Example: `  edgeclaw fleet flash pump.hex --group farm --board pump --expect "pump ready" --dry-run
  edgeclaw fleet flash pump.hex --group farm --kind arduino-uno --expect "pump ready" --wave 25 --max-failures 2% --rollback-on-halt`,
		RunE: func(command *cobra.Command, words []string) error {
			return c.flashFleet(command.Context(), &n, words[0])
		},
	}
	n.addSelectionFlags(command)
	n.addTimeoutFlag(command, silenceHelp)
	flags, plan := command.Flags(), &n.plan
	flags.StringVar(&plan.Board, "board", "", "the boards with this `NAME`")
	flags.StringVar(&plan.Kind, "kind", "", "the boards of this `KIND`, such as arduino-uno")
	flags.StringVar(&plan.Expect, "expect", "", "a regular expression, `RE`, that the program must print")
	bindSecondsFlag(command, &n.patience, "expect-seconds", "the `SECONDS` that it has for that")
	flags.BoolVar(&n.noExpect, "no-expect", false, "go without that check")
	flags.IntVar(&plan.Canary, "canary", 1, "the `NUMBER` of boards that must take the image before the first wave")
	flags.IntVar(&plan.Wave, "wave", 10, "the `NUMBER` of boards in a wave")
	flags.StringVar(&plan.MaxFailures, "max-failures", "0", "halt past this `NUMBER` of failed boards, or a share such as 5%")
	flags.BoolVar(&plan.RollbackOnHalt, "rollback-on-halt", false, "at a halt, roll back the boards that are done")
	flags.StringVar(&plan.ID, "name", "", "the rollout's `NAME` (default: the date and time)")
	flags.StringVar(&n.address, "address", "", "the `ADDRESS` at which a raw binary goes (default: the start of flash)")
	flags.BoolVar(&plan.DebugData, "debug-data", false, "send an ELF file whole, so that variables can be read by name")
	flags.BoolVar(&n.dryRun, "dry-run", false, "only ask the devices, and show the plan")
	flags.BoolVarP(&n.yes, "yes", "y", false, "do not ask before starting")
	return command
}

// check completes the plan as far as the command line can.
func (n *newRollout) check(path string) (fleet.Selection, error) {
	plan := &n.plan
	plan.Created, plan.File = time.Now().Truncate(time.Millisecond), strings.ToValidUTF8(filepath.Base(path), "?")
	plan.ID, plan.Kind = cmp.Or(plan.ID, plan.Created.Format("20060102-150405")), strings.ToLower(plan.Kind)
	plan.ExpectSeconds = n.patience.Seconds()
	selection, err := n.someDevices()
	if plan.Group = selection.Group; n.address != "" {
		var address tools.Address
		if err := address.UnmarshalJSON([]byte(n.address)); err != nil {
			return selection, usagef("--address: %v", err).WithHint("write it as 0x8004000")
		}
		plan.Address = &address
	}
	switch {
	case err != nil:
		return selection, err
	case plan.Expect == "" && !n.noExpect:
		return selection, usagef("with no health check, a program that does nothing would pass the canary and reach every board").
			WithHint("give --expect with a word that the program prints, or else --no-expect")
	case plan.Expect != "" && n.noExpect:
		return selection, usagef("--expect and --no-expect are both given").WithHint("keep one of them")
	case strings.EqualFold(filepath.Ext(path), ".ino") || strings.Contains(path, "://"):
		return selection, usagef("a rollout takes a compiled file on this host, so that every board gets the same bytes").
			WithHint("download or compile it first; the Arduino IDE has Sketch > Export Compiled Binary")
	}
	return selection, plan.Check()
}

func (c *cli) flashFleet(ctx context.Context, n *newRollout, path string) error {
	selection, err := n.check(path)
	if err != nil {
		return err
	}
	shelf, home, err := findShelf()
	if err != nil {
		return err
	}
	file, err := readFirmware(ctx, path)
	if err = cmp.Or(err, shelf.Unused(n.plan.ID)); err != nil {
		return err
	}
	network, operator, err := c.joinFleet(ctx, &n.reach)
	if err != nil {
		return err
	}
	devices, err := fleet.Survey(ctx, network, selection, n.timeout)
	if err != nil {
		return err
	}
	plan := n.plan
	if plan.Kind, err = plan.FindKind(devices); err != nil {
		return err
	}
	if plan.Image, err = imageFor(home, plan, file); err != nil {
		return err
	}
	entries, err := plan.Lay(devices)
	if err != nil {
		return err
	}
	preview := fleet.Preview(plan, entries)
	if n.dryRun && c.json {
		return c.printReply(preview)
	}
	if n.dryRun {
		fmt.Fprintln(&c.out, describePlan(preview))
		c.printBoards(preview.Boards)
		fmt.Fprintln(&c.out, "Dry run: nothing was sent or written.")
		return nil
	}
	means := c.rolloutMeans(network, n.timeout)
	if means.Stage, err = stager(operator, plan, file); err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, describePlan(preview))
	if c.terminal.canAsk && !n.yes && !c.confirm(ctx, "Start?") {
		return tools.Errorf(tools.Cancelled, "the rollout was not started").WithHint("--dry-run lists every board")
	}
	rollout, err := shelf.Create(plan, file, entries)
	if err != nil {
		return err
	}
	defer rollout.Close()
	means.Surveyed = devices
	return c.endRollout(rollout, rollout.Run(ctx, means, false))
}

func (c *cli) confirm(ctx context.Context, question string) bool {
	fmt.Fprint(os.Stderr, question, " [y/N] ")
	select {
	case answer := <-c.terminal.lines():
		return tty.IsYes(answer)
	case <-ctx.Done():
		return false
	}
}

// imageFor makes the checks that each device would, and returns the image's hash.
func imageFor(home config.Home, plan fleet.Plan, file []byte) (string, error) {
	catalogue, err := app.Catalogue(home)
	if err != nil {
		return "", err
	}
	board, err := catalogue.Board(plan.Kind)
	if fault, ok := errors.AsType[*boards.Error](err); ok {
		return "", usagef("%s", fault.Cause).WithHint("%s; a kind of your own needs its catalogue file in %s here too", strings.TrimSuffix(fault.Fix, "?"), home.Boards())
	}
	firmware, err := board.Load(file, (*uint32)(plan.Address))
	if err == nil {
		err = board.Doubt(firmware.Image)
	}
	if fault, ok := errors.AsType[*boards.Error](err); ok {
		return "", tools.Errorf(peripherals.BadImage, "%s is not for %s: %s", plan.File, plan.Kind, fault.Cause).WithHint("%s", fault.Fix)
	}
	return firmware.Hash(), err
}

func stager(operator *app.Operator, plan fleet.Plan, file []byte) (fleet.Stage, error) {
	firmware, err := transfer.Prepare(file, transfer.Options{Debug: plan.DebugData, Cache: operator.Cache})
	return func(ctx context.Context, device, board string) (map[string]any, error) {
		call := func(ctx context.Context, request tools.Request) tools.Reply {
			return operator.Call(ctx, device, request)
		}
		sent, err := firmware.Send(ctx, call, transfer.Target{Board: board, Address: plan.Address, ChunkBytes: operator.ChunkBytes, InFlight: operator.InFlight})
		return sent.Args, err
	}, err
}

func (c *cli) rolloutMeans(network fleet.Network, timeout time.Duration) fleet.Means {
	return fleet.Means{Network: network, Timeout: timeout, Tell: func(text string) { c.terminal.note(oneLine(text)) }}
}

func describePlan(preview fleet.Report) string {
	ready := 0
	for _, board := range preview.Boards {
		if board.Reason == fleet.Waiting {
			ready++
		}
	}
	canaries := min(preview.Canary, ready)
	check := fmt.Sprintf("each must print %q within %v s", preview.Expect, preview.ExpectSeconds)
	if preview.Expect == "" {
		check = "NONE: a program that does nothing will count as updated"
	}
	halt := fmt.Sprintf("if a canary fails, or more than %d in all", preview.Tolerated(len(preview.Boards)))
	if preview.RollbackOnHalt {
		halt += "; then roll back those that are done"
	}
	return tty.Printable(fmt.Sprintf("Rollout %s\n  image   %.12s, from %s, for %s\n  boards  %d to flash, %d out of reach or refused, %d skipped\n"+
		"  stages  %d as canary, then %d in waves of %d\n  check   %s\n  halt    %s",
		preview.ID, preview.Image, preview.File, preview.Kind, ready, preview.Counts[fleet.Pending]-ready, preview.Counts[fleet.Skipped],
		canaries, ready-canaries, preview.Wave, check, halt))
}
