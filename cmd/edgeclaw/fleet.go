package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/edgeclaw/edgeclaw/internal/app"
	"github.com/edgeclaw/edgeclaw/internal/fleet"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	listTimeout = 10 * time.Second
	// maxSkew is a difference of clocks that the wait for the other answers cannot explain.
	maxSkew = time.Minute
)

func (c *cli) fleetCommand() *cobra.Command {
	return group("fleet", "Work on many devices at once, through the broker",
		c.fleetListCommand(), c.fleetCallCommand(), c.fleetFlashCommand(), c.fleetResumeCommand(), c.fleetRollbackCommand(),
		c.fleetReportCommand(), c.fleetRolloutsCommand(), c.fleetForgetCommand())
}

// reach is how a command gets to the devices.
type reach struct {
	group   string
	devices []string
	timeout time.Duration
}

func (r *reach) addSelectionFlags(command *cobra.Command) {
	command.Flags().StringVar(&r.group, "group", "", "the devices in the `GROUP`")
	command.Flags().StringSliceVar(&r.devices, "devices", nil, "the devices with these `NAMES`, separated by commas")
}

func (r *reach) addTimeoutFlag(command *cobra.Command, meaning string) {
	bindSecondsFlag(command, &r.timeout, "timeout", meaning+" (default: timeout under [fleet], 60s)")
}

// someDevices keeps an empty shell variable from meaning the whole fleet.
func (r *reach) someDevices() (fleet.Selection, error) {
	if r.group == "" && len(r.devices) == 0 {
		return fleet.Selection{}, usagef("nothing says which devices").WithHint("give --group or --devices; `edgeclaw fleet list` shows them")
	}
	return fleet.Select(r.group, r.devices)
}

func (c *cli) listFleet(ctx context.Context, r *reach) error {
	selection, err := fleet.Select(r.group, r.devices)
	if err != nil {
		return err
	}
	network, _, err := c.joinFleet(ctx, r)
	if err != nil {
		return err
	}
	devices, err := fleet.Survey(ctx, network, selection, r.timeout)
	if err != nil {
		return err
	}
	if c.json {
		return c.printReply(map[string]any{"devices": devices})
	}
	c.printDevices(devices, r.timeout)
	return nil
}

func (c *cli) fleetListCommand() *cobra.Command {
	var r reach
	command := &cobra.Command{
		Use: "list", Short: "Ask the devices for their boards and firmware, and show who is offline", Args: takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error { return c.listFleet(command.Context(), &r) },
	}
	r.addSelectionFlags(command)
	r.timeout = listTimeout
	bindSecondsFlag(command, &r.timeout, "timeout", "how long to wait for answers")
	return command
}

// joinFleet connects to the broker, and fills in the timeout if none was given.
func (c *cli) joinFleet(ctx context.Context, r *reach) (fleet.Broker, *app.Operator, error) {
	if r.timeout != 0 && (r.timeout < time.Second || r.timeout > 24*time.Hour) {
		return fleet.Broker{}, nil, usagef("--timeout cannot be %v", r.timeout).WithHint("use 1s to 24h")
	}
	settings, err := c.loadConfig()
	if err != nil {
		return fleet.Broker{}, nil, err
	}
	r.timeout = cmp.Or(r.timeout, settings.Fleet.Timeout, fleet.DefaultTimeout)
	settings.Fleet.Timeout = r.timeout
	if c.operator, err = app.OpenOperator(ctx, settings, c.terminal.note); err != nil {
		return fleet.Broker{}, nil, err
	}
	return fleet.Broker{Conn: c.operator.Conn}, c.operator, nil
}

func (c *cli) printDevices(devices []fleet.Device, waited time.Duration) {
	if len(devices) == 0 {
		fmt.Fprintln(&c.out, "No device is known. One appears once `edgeclaw run` has reached this broker.")
		return
	}
	rows, offline := table{{"DEVICE", "STATE", "VERSION", "GROUPS", "BOARD", "KIND", "FIRMWARE", "NOTE"}}, 0
	for _, device := range devices {
		state, note := "online", device.Note
		if !device.Online {
			state, offline = "offline", offline+1
		}
		if skew := time.Until(device.Time); !device.Time.IsZero() && (skew > maxSkew || -skew > maxSkew+waited) {
			note = fmt.Sprint("its clock is off by ", skew.Round(time.Second))
		}
		cells := []any{device.Name, state, cmp.Or(device.Version, "-"), cmp.Or(strings.Join(device.Groups, ","), "-")}
		if len(device.Boards) == 0 {
			rows.add(append(cells, "-", "-", "-", note)...)
		}
		for _, board := range device.Boards {
			notes := []string{note}
			if !board.Present {
				notes = append(notes, "not plugged in")
			}
			if !slices.Contains([]string{"", "flashed", "found"}, board.Outcome) {
				notes = append(notes, "its last flash: "+board.Outcome)
			}
			rows.add(append(cells, board.Name, board.Kind, fmt.Sprintf("%.12s", cmp.Or(board.Image, "-")), strings.TrimPrefix(strings.Join(notes, "; "), "; "))...)
			note = ""
		}
	}
	c.printTable(rows)
	fmt.Fprintf(&c.out, "%d online, %d offline.\n", len(devices)-offline, offline)
	if offline > 0 {
		fmt.Fprintln(&c.out, "To drop a retired device from this list: edgeclaw fleet forget NAME")
	}
}

func (c *cli) fleetCallCommand() *cobra.Command {
	var r reach
	command := &cobra.Command{
		Use: "call (--group GROUP | --devices NAMES) TOOL [JSON | key=value... | -]", Short: "Call one tool on many devices", Args: takes(1, -1),
		Example: `  edgeclaw fleet call --group farm analog_read board=uno pin=A0`,
		RunE: func(command *cobra.Command, words []string) error {
			ctx := command.Context()
			selection, err := r.someDevices()
			if err != nil {
				return err
			}
			args, err := parseArguments(ctx, words[1:])
			if err != nil {
				return err
			}
			network, _, err := c.joinFleet(ctx, &r)
			if err != nil {
				return err
			}
			all, err := fleet.Call(ctx, network, selection, words[0], args, r.timeout)
			if err != nil {
				return err
			}
			return c.printAnswers(all)
		},
	}
	r.addSelectionFlags(command)
	r.addTimeoutFlag(command, "how long to wait before the call is cancelled")
	return command
}

func (c *cli) printAnswers(all fleet.Answers) error {
	failures, hinted := 0, map[tools.Code]bool{}
	var hints []string
	for _, answer := range all.Answers {
		if answer.OK {
			continue
		}
		// One for each code, since a thousand devices fail for few reasons.
		if failures++; answer.Error.Hint != "" && !hinted[answer.Error.Code] {
			hinted[answer.Error.Code] = true
			hints = append(hints, oneLine(fmt.Sprintf("Hint from %s: %s", answer.Device, answer.Error.Hint)))
		}
	}
	if c.json {
		_ = c.printReply(all) // c.out has the error
	} else {
		c.printTable(tabulate(all.Answers))
		fmt.Fprintf(&c.out, "%d ok, %d failed, %d silent.\n", len(all.Answers)-failures, failures, len(all.Silent))
		if len(all.Silent) > 0 {
			fmt.Fprintln(&c.out, "No answer from:", strings.Join(all.Silent, ", "))
		}
		for _, hint := range hints {
			fmt.Fprintln(&c.out, hint)
		}
	}
	if failures+len(all.Silent) > 0 {
		return exitStatus(exitFailed)
	}
	return nil
}

func (c *cli) fleetForgetCommand() *cobra.Command {
	return &cobra.Command{
		Use: "forget DEVICE...", Short: "Drop the retained status of devices that are retired", Args: takes(1, -1),
		RunE: func(command *cobra.Command, words []string) error {
			selection, err := fleet.Select("", words)
			if err != nil {
				return err
			}
			network, _, err := c.joinFleet(command.Context(), &reach{timeout: listTimeout})
			if err != nil {
				return err
			}
			if err := network.Forget(command.Context(), selection, listTimeout); err != nil {
				return err
			}
			if c.json {
				return c.printReply(map[string]any{"forgotten": selection.Devices})
			}
			fmt.Fprintln(&c.out, "Forgot", strings.Join(selection.Devices, ", ")+".")
			return nil
		},
	}
}
