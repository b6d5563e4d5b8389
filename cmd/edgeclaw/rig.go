package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/edgeclaw/edgeclaw/internal/channel/socket"
	"github.com/edgeclaw/edgeclaw/internal/tty"
	"github.com/edgeclaw/edgeclaw/tools"
)

func (c *cli) testCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "test [BOARD] FILE --pass RE", Short: "Flash a test program, show its log, and exit with its verdict", Args: takes(1, 2),
		Long: "Flash a test program, show its log, and exit with its verdict.\n\n" +
			"Exit status: 0 passed, 1 could not be run, 2 bad usage, 3 failed or faulted, 4 timed out.",
		Example: `  edgeclaw peripheral test pump tests.elf --pass '^OK$' --fail ':FAIL' --timeout 2m`,
		RunE: func(command *cobra.Command, words []string) error {
			args, file := flagArguments(command).withBoard(words[:len(words)-1]), words[len(words)-1]
			if args["pass"] == nil {
				return usagef("--pass is missing").WithHint("give a regular expression for the line that ends a good run")
			}
			args["timeout_seconds"] = args["timeout"]
			delete(args, "timeout")
			if err := c.addSource(command.Context(), args, file); err != nil {
				return err
			}
			return c.runTest(command.Context(), args)
		},
	}
	addDebugDataFlag(command)
	flags := command.Flags()
	flags.String("pass", "", "a regular expression, `RE`, for the line that passes the test")
	flags.String("fail", "", "one, `RE`, for a line that fails it")
	addSecondsFlag(command, "timeout", time.Minute, "the `TIME` that it has from the reset, such as 90s or 5m")
	flags.String("address", "", "the `ADDRESS` at which a raw binary goes (default: the start of flash)")
	flags.Bool("backup", true, "read the old program first; --backup=false is faster")
	flags.Bool("rollback", true, "put the old program back unless the test passes")
	flags.Bool("force", false, "pass the checks that say it can")
	return command
}

type testReport struct {
	Board, Verdict string
	Seconds        float64
	Lines          int
	LostBytes      int `json:"lost_bytes"`
	Flash          struct{ Warnings []string }
}

func (c *cli) runTest(ctx context.Context, args arguments) error {
	var log io.Writer = &c.out
	if c.json {
		log = os.Stderr
	}
	shown := 0
	var result json.RawMessage
	err := c.query(tools.WithProgress(ctx, func(progress tools.Progress) {
		if progress.Stage != socket.LogStage {
			c.terminal.progress(progress)
			return
		}
		c.terminal.clearProgress()
		fmt.Fprint(log, tty.Printable(progress.Note))
		shown += strings.Count(progress.Note, "\n")
	}), "hardware_test", args, &result)
	c.terminal.clearProgress()
	failure, failed := errors.AsType[*tools.Error](err)
	switch {
	case c.json && err == nil:
		return c.printJSON(tools.Reply{OK: true, Result: result})
	case c.json:
		return err
	case failed:
		result, failure.Details = failure.Details, nil
	}
	var report testReport
	_ = json.Unmarshal(result, &report) // a test that did not run has none
	for _, warning := range report.Flash.Warnings {
		c.terminal.note("warning: " + warning)
	}
	if report.LostBytes > 0 {
		c.terminal.note(fmt.Sprintf("warning: %d bytes of the log are missing, because it was not read for too long", report.LostBytes))
	} else if shown < report.Lines {
		c.terminal.note(fmt.Sprintf("warning: %d of the log's %d lines did not arrive; the verdict went by them all", report.Lines-shown, report.Lines))
	}
	if err == nil {
		c.terminal.note(fmt.Sprintf("the test passed on %s in %.1f s", report.Board, report.Seconds))
	} else if report.Verdict != "" && report.Lines > 0 && shown >= report.Lines {
		failure.Hint = "" // it quotes the log
	}
	return err
}
