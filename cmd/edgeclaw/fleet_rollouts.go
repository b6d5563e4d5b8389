package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/fleet"
	"github.com/edgeclaw/edgeclaw/internal/tty"
)

func findShelf() (fleet.Shelf, config.Home, error) {
	home, err := config.FindHome()
	if err == nil {
		err = home.CheckWritable()
	}
	return fleet.Shelf(filepath.Join(string(home), "rollouts")), home, err
}

func (c *cli) fleetResumeCommand() *cobra.Command {
	var accept bool
	command := c.rolloutCommand("resume", "Take up a rollout where it stopped, and look for its pending boards",
		func(ctx context.Context, rollout *fleet.Rollout, means fleet.Means) error {
			if !rollout.Report().Phase.Backwards() {
				file, err := rollout.Firmware()
				if err != nil {
					return err
				}
				if means.Stage, err = stager(c.operator, rollout.Plan, file); err != nil {
					return err
				}
			}
			return c.endRollout(rollout, rollout.Run(ctx, means, accept))
		})
	command.Flags().BoolVar(&accept, "continue", false, "go on past a halt, and count failures from zero")
	return command
}

func (c *cli) fleetRollbackCommand() *cobra.Command {
	return c.rolloutCommand("rollback", "Return a rollout's boards to what each held before",
		func(ctx context.Context, rollout *fleet.Rollout, means fleet.Means) error {
			err := c.endRollout(rollout, rollout.RollBack(ctx, means))
			if _, reported := errors.AsType[exitStatus](err); reported && rollout.Report().Phase == fleet.Reverted {
				return nil
			}
			return err
		})
}

// rolloutCommand is a command that holds a stored rollout and the broker.
func (c *cli) rolloutCommand(name, short string, work func(context.Context, *fleet.Rollout, fleet.Means) error) *cobra.Command {
	var r reach
	command := &cobra.Command{
		Use: name + " ROLLOUT", Short: short, Args: takes(1, 1),
		RunE: func(command *cobra.Command, words []string) error {
			shelf, _, err := findShelf()
			if err != nil {
				return err
			}
			rollout, err := shelf.Open(words[0])
			if err != nil {
				return err
			}
			defer rollout.Close()
			network, _, err := c.joinFleet(command.Context(), &r)
			if err != nil {
				return err
			}
			return work(command.Context(), rollout, c.rolloutMeans(network, r.timeout))
		},
	}
	r.addTimeoutFlag(command, silenceHelp)
	return command
}

// endRollout reports, and fails unless every board is updated or skipped.
func (c *cli) endRollout(rollout *fleet.Rollout, err error) error {
	if err != nil && !errors.Is(err, context.Canceled) {
		return fmt.Errorf("the rollout %s has stopped: %w", rollout.Plan.ID, err)
	}
	report := rollout.Report()
	good := report.Phase == fleet.Done && report.Counts[fleet.Updated]+report.Counts[fleet.Skipped] == len(report.Boards)
	if !c.json { // the others have just been named, or have not changed
		report.Boards = slices.DeleteFunc(report.Boards, func(b fleet.Result) bool {
			return b.Reason == fleet.Waiting || b.State == fleet.Updated && !report.Phase.Backwards()
		})
	}
	if err := c.printReport(report); err != nil || good {
		return err
	}
	return exitStatus(exitFailed)
}

func (c *cli) fleetReportCommand() *cobra.Command {
	return &cobra.Command{
		Use: "report ROLLOUT", Short: "Show what became of each board in a rollout", Args: takes(1, 1),
		RunE: func(_ *cobra.Command, words []string) error {
			shelf, _, err := findShelf()
			if err != nil {
				return err
			}
			report, err := shelf.Report(words[0])
			if err != nil {
				return err
			}
			return c.printReport(report)
		},
	}
}

func (c *cli) printReport(report fleet.Report) error {
	if c.json {
		return c.printReply(report)
	}
	c.printBoards(report.Boards)
	phase := spoken(report.Phase)
	if report.Reason != "" {
		phase += " (" + report.Reason + ")"
	}
	fmt.Fprintln(&c.out, tty.Printable(fmt.Sprintf("Rollout %s of %s is %s: %s.", report.ID, report.File, phase, describeCounts(report))))
	switch report.Phase {
	case fleet.Halted:
		fmt.Fprintf(&c.out, "To go on despite that: edgeclaw fleet resume %[1]s --continue\nTo go back:            edgeclaw fleet rollback %[1]s\n", report.ID)
	case fleet.Incomplete:
		fmt.Fprintln(&c.out, "To take it up again: edgeclaw fleet resume", report.ID)
	case fleet.RollingBack:
		fmt.Fprintln(&c.out, "To try the rest again: edgeclaw fleet rollback", report.ID)
	}
	return nil
}

func (c *cli) printBoards(results []fleet.Result) {
	if len(results) == 0 {
		return
	}
	rows := table{{"DEVICE", "BOARD", "STATE", "REASON"}}
	for _, result := range results {
		rows.add(result.Device, cmp.Or(result.Board, "-"), spoken(result.State), result.Reason)
	}
	c.printTable(rows)
}

func spoken[T ~string](word T) string { return strings.ReplaceAll(string(word), "_", " ") }

func describeCounts(report fleet.Report) string {
	var counts []string
	for _, state := range fleet.States() {
		if count := report.Counts[state]; count > 0 {
			counts = append(counts, fmt.Sprint(count, " ", spoken(state)))
		}
	}
	return strings.Join(counts, ", ")
}

func (c *cli) fleetRolloutsCommand() *cobra.Command {
	return &cobra.Command{
		Use: "rollouts", Short: "List the rollouts that were begun from this host", Args: takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			shelf, _, err := findShelf()
			if err != nil {
				return err
			}
			reports := shelf.List()
			if c.json {
				return c.printReply(map[string]any{"rollouts": reports})
			}
			rows := table{{"ROLLOUT", "BEGUN", "FILE", "IMAGE", "PHASE", "BOARDS"}}
			for _, report := range reports {
				if report.Phase == "" {
					rows.add(report.ID, "-", "-", "-", "unreadable", report.Reason)
				} else {
					rows.add(report.ID, localTime(report.Created), report.File, fmt.Sprintf("%.12s", report.Image), spoken(report.Phase), describeCounts(report))
				}
			}
			if len(reports) == 0 {
				rows = table{{"No rollouts. `edgeclaw fleet flash` begins one."}}
			}
			c.printTable(rows)
			return nil
		},
	}
}
