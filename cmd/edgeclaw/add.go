package main

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/edgeclaw/edgeclaw/internal/app"
	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/tools"
)

func (c *cli) addCommand() *cobra.Command {
	var wanted addition
	settings := pflag.NewFlagSet("settings", pflag.ContinueOnError)
	settings.SortFlags = false
	command := &cobra.Command{
		Use: "add [BOARD] [PATH]", Short: "Add a board to the config", Args: takes(0, 2),
		Long: "Add a board to the config. BOARD is its kind, and PATH its serial port.\n" +
			"What is left out is taken from what is plugged in, if that leaves no doubt.",
		Example: `  edgeclaw peripheral add
  edgeclaw peripheral add arduino-nano /dev/ttyUSB0 --name pump --baud 9600
  edgeclaw peripheral add nucleo-f401re --gdb 127.0.0.1:3333`,
		RunE: func(_ *cobra.Command, words []string) error {
			if len(words) == 1 && strings.Contains(words[0], "/") {
				words = []string{"", words[0]}
			}
			words = append(words, "", "")
			wanted.board, wanted.path = words[0], words[1]
			wanted.settings = givenSettings(settings)
			return c.editConfig(wanted.apply)
		},
	}
	command.Flags().StringVar(&wanted.name, "name", "", "the `NAME` to call it by (default: its kind)")
	command.Flags().StringVar(&wanted.serial, "serial", "", "find it by this USB serial `NUMBER`")
	command.Flags().StringVar(&wanted.usbPort, "usb-port", "", "find it by the `SOCKET` that it is in, such as 1-1.2")
	settings.Int("baud", 0, "the `SPEED` at which its program prints (default 115200)")
	settings.Int("bootloader-baud", 0, "its bootloader's `SPEED` (default: from the catalogue)")
	settings.String("identify", "", "a `PATTERN` that its console must match before it is flashed")
	settings.String("way", "", "the `WAY` into a Nucleo: gdb (the default), drive or uart")
	settings.String("gdb", "", "the `HOST:PORT` of a GDB server that is already running")
	settings.String("drive", "", "the `FOLDER` where its ST-Link's drive is mounted")
	settings.String("boot0", "", "the modem `LINE` wired to BOOT0, for the way uart")
	settings.String("reset", "", "the modem `LINE` wired to NRST, for the way uart")
	command.Flags().AddFlagSet(settings)
	return command
}

// givenSettings turns the flags that were given into keys of the same names.
func givenSettings(flags *pflag.FlagSet) (settings []config.Setting) {
	flags.VisitAll(func(flag *pflag.Flag) {
		setting := config.Setting{Key: strings.ReplaceAll(flag.Name, "-", "_"), Value: flag.Value.String()}
		if number, err := flags.GetInt(flag.Name); err == nil {
			setting.Value = number
		} else if flag.Name == "drive" {
			setting.Value = absolute(flag.Value.String())
		}
		if flag.Changed {
			settings = append(settings, setting)
		}
	})
	return settings
}

// absolute is needed because a path in the config starts from the config's folder.
func absolute(path string) string {
	if whole, err := filepath.Abs(path); err == nil && path != "" && !strings.HasPrefix(path, "~/") {
		return whole
	}
	return path
}

func (a addition) apply(draft *config.Draft) (edit, error) {
	catalogue, err := app.Catalogue(draft.Home)
	if err != nil {
		return edit{}, err
	}
	entry, notes, err := a.entry(draft.Config, catalogue)
	if err != nil {
		return edit{}, err
	}
	if err = draft.AddBoard(entry); err == nil {
		err = app.CheckBoards(draft.Config)
	}
	if err != nil {
		return edit{}, refusedEntry(err)
	}
	if !draft.Peripherals.Enabled {
		notes = append(notes, "no board is used until you set enabled = true under [peripherals]")
	}
	result := edit{Entry: map[string]any{}, Notes: notes, text: "Added to " + draft.Path + ":"}
	for _, setting := range entry {
		result.Entry[setting.Key] = setting.Value
		result.text += "\n  " + setting.String()
	}
	result.Name = fmt.Sprint(result.Entry["name"])
	return result, nil
}

// refusedEntry says that nothing was written, as a fault may name a line that is
// only in the draft.
func refusedEntry(err error) error {
	failure := *tools.AsError(err)
	if failure.Code == config.BadConfig {
		failure.Message = "nothing was added, as the config would not load: " + failure.Message
	}
	return &failure
}

func (c *cli) removeCommand() *cobra.Command {
	return &cobra.Command{
		Use: "remove NAME", Short: "Remove a board from the config", Args: takes(1, 1),
		RunE: func(command *cobra.Command, words []string) error {
			notes := c.unfinishedNotes(command.Context(), words[0])
			return c.editConfig(func(draft *config.Draft) (edit, error) {
				board, err := draft.RemoveBoard(words[0])
				if err != nil {
					return edit{}, err
				}
				if i := slices.IndexFunc(draft.Cron, func(job config.Job) bool { return strings.EqualFold(fmt.Sprint(job.Args["board"]), board.Name) }); i >= 0 {
					return edit{}, usagef("the job %q in %s uses %s", draft.Cron[i].Name, draft.Path, board.Name).WithHint("change or remove that [[cron]] entry first")
				}
				return edit{Name: board.Name, Notes: notes, text: fmt.Sprintf("Removed %s from %s.", board.Name, draft.Path)}, nil
			})
		},
	}
}

// unfinishedNotes says nothing when the config does not load, since removing a
// board may be the way to mend it.
func (c *cli) unfinishedNotes(ctx context.Context, name string) []string {
	var list struct{ Boards []listedBoard }
	_ = c.query(ctx, "peripheral_list", nil, &list)
	if slices.ContainsFunc(list.Boards, func(b listedBoard) bool { return b.Unfinished && strings.EqualFold(b.Name, name) }) {
		return []string{"it has an unfinished flash, and may run no program until it is added again under this name"}
	}
	return nil
}
