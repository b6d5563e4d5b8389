package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/client"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/tools"
)

func (c *cli) flashCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "flash [BOARD] (FILE | URL | --resident)", Short: "Write a program to a board: back up, verify, and roll back if it fails", Args: takes(0, 2),
		Example: `  edgeclaw peripheral flash uno pump.ino.hex --expect "pump ready"
  edgeclaw peripheral flash uno blink.ino
  edgeclaw peripheral flash --device shed uno blink.hex
  edgeclaw peripheral flash pump https://example.org/pump.elf --sha256 9f86d081...`,
		RunE: func(command *cobra.Command, words []string) error {
			args := flagArguments(command)
			if resident, _ := command.Flags().GetBool("resident"); resident {
				words = append(words, "")
			}
			if err := takes(1, 2)(command, words); err != nil {
				return err
			}
			if err := c.addSource(command.Context(), args, words[len(words)-1]); err != nil {
				return err
			}
			return c.callFlash(command.Context(), "hardware_flash", args.withBoard(words[:len(words)-1]))
		},
	}
	addSafeguardFlags(command)
	addDebugDataFlag(command)
	command.Flags().Bool("resident", false, "flash edgeclaw's own firmware, which the pin tools talk to")
	command.Flags().String("address", "", "the `ADDRESS` at which a raw binary goes (default: the start of flash)")
	command.Flags().String("sha256", "", "the file's `HASH`, which a URL needs")
	command.Flags().Bool("allow-private", false, "let the URL be on the local network")
	command.Flags().String("label", "", "`TEXT` for the history (default: the file's name)")
	return command
}

func (c *cli) addSource(ctx context.Context, args arguments, file string) error {
	if c.device == "" { // the tool gets the whole file
		delete(args, client.DebugData)
	}
	if strings.Contains(file, "://") {
		args["url"] = file
	}
	if file == "" || args["url"] != nil {
		return nil
	}
	data, err := readFirmware(ctx, file)
	if strings.EqualFold(filepath.Ext(file), ".ino") {
		args["code"] = plaintext.Decode(data)
	} else {
		args["data"] = data
	}
	if args["label"] == nil {
		args["label"] = fmt.Sprintf("%.100s", strings.ToValidUTF8(filepath.Base(file), "?"))
	}
	return err
}

func (c *cli) rollbackCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "rollback [BOARD]", Short: "Put an earlier program back", Args: takes(0, 1),
		RunE: func(command *cobra.Command, words []string) error {
			err := c.callFlash(command.Context(), "hardware_rollback", flagArguments(command).withBoard(words))
			number, notOne := strconv.Atoi(strings.Join(words, ""))
			if err != nil && notOne == nil && tools.AsError(err).Code == tools.InvalidArgs {
				return tools.AsError(err).WithHint("for a version, write --version %d", number)
			}
			return err
		},
	}
	addSafeguardFlags(command)
	command.Flags().Int("version", 0, "a `NUMBER` from the history (default: the last good one before the current)")
	command.Flags().Int("undo", 0, "take back the version of this `NUMBER`, if it is still the current one")
	return command
}

func addSafeguardFlags(command *cobra.Command) {
	flags := command.Flags()
	flags.String("expect", "", "a regular expression, `RE`, that the program must print")
	addSecondsFlag(command, "expect-seconds", 10*time.Second, "the `SECONDS` that it has for that")
	flags.Bool("backup", true, "read the old program first; --backup=false is faster")
	flags.Bool("rollback", true, "put the old program back on failure")
	addSecondsFlag(command, "wait-seconds", 0, "wait `SECONDS` for a board that is not there yet")
	flags.Int("if-version", 0, "only if the board is at this `NUMBER` of its history")
	flags.Bool("dry-run", false, "only check, and show the plan")
	flags.Bool("force", false, "pass the checks that say it can")
}

func readFirmware(ctx context.Context, path string) ([]byte, error) {
	data, err := untilDone(ctx, func() ([]byte, error) {
		// Opening a serial port would reset its board.
		if info, err := os.Stat(path); err == nil && info.Mode()&fs.ModeDevice != 0 {
			return nil, fmt.Errorf("%s is a device, and the board's port comes from config.toml", path)
		}
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		return io.ReadAll(io.LimitReader(file, boards.MaxImageFile+1))
	})
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(err, fs.ErrNotExist) && filepath.Ext(path) == "":
		return nil, usagef("there is no file %s", names.Quote(path)).
			WithHint("the firmware file is the last word, after any board's name; turn a switch off with =, as in --backup=false")
	case err != nil:
		return nil, usagef("cannot read the firmware: %v", err).
			WithHint("give a compiled file; the Arduino IDE makes one with Sketch > Export Compiled Binary")
	case len(data) > boards.MaxImageFile:
		return nil, tools.Errorf(peripherals.BadImage, "%s is larger than the limit of %d bytes", path, boards.MaxImageFile).
			WithHint("check that it is a firmware file")
	}
	return data, nil
}

type flashReport struct {
	Board, Image, Format, Way, Health, Console string
	Version, Restores, Undoes, Bytes           int
	UnitsWritten                               int  `json:"units_written"`
	BackedUp                                   bool `json:"backed_up"`
	Verified                                   bool
	Plan                                       *struct {
		Units  int
		Ranges []string
		Reset  bool
	}
	Answered    peripherals.Identity
	LeftOut     []string `json:"left_out"`
	Warnings    []string
	Unprotected map[string]string
}

// callFlash shows a person the report of a flash that failed, too.
func (c *cli) callFlash(ctx context.Context, tool string, args arguments) error {
	err := call(ctx, c, tool, args, c.printFlash)
	var report flashReport
	failure, ok := errors.AsType[*tools.Error](err)
	if ok && !c.json && json.Unmarshal(failure.Details, &report) == nil && report.Board != "" {
		failure.Details = nil
		for _, warning := range report.Warnings {
			c.terminal.note("warning: " + warning)
		}
		if report.Console != "" {
			c.terminal.note("the new program printed:\n" + strings.TrimSpace(report.Console))
		}
	}
	return err
}

func (c *cli) printFlash(report flashReport) {
	var rows table
	source := fmt.Sprint("version ", report.Restores)
	if report.Restores == 0 {
		source = "its backup"
	}
	rows.add("  image", fmt.Sprintf("%.12s, %d bytes, from %s", report.Image, report.Bytes, cmp.Or(report.Format, source)))
	rows.add("  board", fmt.Sprintf("%s, by %s", describeIdentity(report.Answered), report.Way))
	done := "backed up, " + map[bool]string{true: "verified", false: "NOT verified"}[report.Verified]
	if !report.BackedUp {
		done = "not " + done
	}
	if report.Health == "ok" {
		done += ", healthy"
	}
	switch {
	case report.Plan != nil:
		fmt.Fprintf(&c.out, "Dry run for %s: nothing was written.\n", report.Board)
		rows.add("  would write", fmt.Sprintf("what differs in %s (erase units: %d)", strings.Join(report.Plan.Ranges, ", "), report.Plan.Units))
		defer c.noteReset(report.Board, report.Plan.Reset)
	case report.UnitsWritten == 0:
		fmt.Fprintf(&c.out, "%s already holds this image, as version %d: %s.\n", report.Board, report.Version, strings.TrimPrefix(done, "backed up, "))
	case report.Restores != 0:
		fmt.Fprintf(&c.out, "Rolled %s back to version %d, as version %d: %s.\n", report.Board, report.Restores, report.Version, done)
		rows.add("  writes", report.UnitsWritten)
	case report.Undoes != 0:
		fmt.Fprintf(&c.out, "Took version %d of %s back, as version %d: %s.\n", report.Undoes, report.Board, report.Version, done)
		rows.add("  writes", report.UnitsWritten)
	default:
		fmt.Fprintf(&c.out, "Flashed %s, as version %d: %s.\n", report.Board, report.Version, done)
		rows.add("  writes", report.UnitsWritten)
	}
	for _, part := range report.LeftOut {
		rows.add("  left out", part)
	}
	for _, warning := range report.Warnings {
		rows.add("  warning", warning)
	}
	for _, protection := range slices.Sorted(maps.Keys(report.Unprotected)) {
		rows.add("  unprotected", strings.ReplaceAll(protection, "_", " ")+": "+report.Unprotected[protection])
	}
	c.printTable(rows)
}
