package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/edgeclaw/edgeclaw/internal/service/state"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/internal/tty"
	"github.com/edgeclaw/edgeclaw/tools"
)

func (c *cli) stateCommand() *cobra.Command {
	backup := &cobra.Command{
		Use: "backup FILE", Short: "Copy the state to a file, even while the daemon runs", Args: takes(1, 1),
		RunE: func(command *cobra.Command, words []string) error {
			return c.writeState(command, "state_backup", words[0])
		},
	}
	export := &cobra.Command{
		Use: "export [FILE]", Short: "Print the whole state as JSON, or write that to a file", Args: takes(0, 1),
		RunE: func(command *cobra.Command, words []string) error {
			if len(words) == 0 || words[0] == "-" {
				return c.printState(command.Context())
			}
			return c.writeState(command, "state_export", words[0])
		},
	}
	for _, command := range []*cobra.Command{backup, export} {
		command.Flags().Bool("force", false, "replace FILE if it is there")
	}
	return group("state", "Back up, restore and check the state",
		&cobra.Command{Use: "status", Short: "Show what takes the room, the snapshots and any trouble", Args: takes(0, 0), RunE: c.stateStatus},
		backup, export,
		&cobra.Command{Use: "restore FILE", Short: "Put a backup in the state's place, and keep the present file aside", Args: takes(1, 1), RunE: c.restoreState},
		&cobra.Command{Use: "check [FILE]", Short: "Look for damage in the state, or in a backup", Args: takes(0, 1), RunE: c.checkState},
		&cobra.Command{Use: "compact", Short: "Give unused space back to the disk", Args: takes(0, 0), RunE: func(command *cobra.Command, _ []string) error {
			return call(command.Context(), c, "state_compact", nil, func(sizes state.Compacted) {
				fmt.Fprintf(&c.out, "Compacted from %s to %s.\n", roughSize(sizes.Before), roughSize(sizes.After))
			})
		}},
		&cobra.Command{Use: "dismiss", Short: "End the warnings about state that was lost", Args: takes(0, 0), RunE: func(command *cobra.Command, _ []string) error {
			return call(command.Context(), c, "state_dismiss", nil, func(struct{}) { fmt.Fprintln(&c.out, "Dismissed.") })
		}},
	)
}

func (c *cli) stateStatus(command *cobra.Command, _ []string) error {
	return call(command.Context(), c, "state_status", nil, func(status state.Status) {
		rows := table{{"BUCKET", "RECORDS", "SIZE"}}
		for _, bucket := range status.Buckets {
			rows.add(bucket.Name, bucket.Records, roughSize(int64(bucket.Bytes)))
		}
		c.printTable(rows)
		fmt.Fprintf(&c.out, "\nThe file takes %s with its reserve, and the disk has %s free.\n", roughSize(status.Bytes), roughSize(status.DiskFree))
		for _, snapshot := range status.Snapshots {
			fmt.Fprintf(&c.out, "Snapshot: %s, of %s\n", snapshot.Path, localTime(snapshot.Time))
		}
		for _, path := range status.SetAside {
			fmt.Fprintln(&c.out, "Set aside:", path)
		}
		for _, trouble := range status.Trouble {
			fmt.Fprintln(&c.out, "Trouble:", tty.Printable(trouble))
		}
	})
}

func (c *cli) writeState(command *cobra.Command, tool, path string) (err error) {
	if path == "" || path == "-" {
		return usagef("a file's name is needed").WithHint("usage: %s", command.UseLine())
	}
	args := flagArguments(command)
	if args["path"], err = filepath.Abs(path); err != nil {
		return err
	}
	if err := c.connect(); err != nil {
		return err
	}
	if outOfReach(c.client.Home, path) {
		return c.fetchState(command.Context(), c.client.Home, tool, fmt.Sprint(args["path"]), args["force"] == "true")
	}
	return call(command.Context(), c, tool, args, func(made store.Summary) { fmt.Fprintln(&c.out, describeWritten(made)) })
}

// printState goes by way of a file, so that a slow reader holds nothing up.
func (c *cli) printState(ctx context.Context) error {
	err := c.connect()
	if err == nil {
		err = c.client.Home.CheckWritable()
	}
	if err != nil {
		return err
	}
	path := stagingPath(c.client.Home)
	if reply := c.send(ctx, "state_export", arguments{"path": path}); !reply.OK {
		return reply.Error.WithHint("%s; or name a file on another disk", reply.Error.Hint)
	}
	file, err := os.Open(path)
	if _ = os.Remove(path); err != nil {
		return err
	}
	defer file.Close()
	if c.client.Close() != nil {
		c.terminal.note("the state did not close cleanly")
	}
	c.client = nil
	_, err = untilDone(ctx, func() ([]byte, error) {
		_, _ = io.Copy(&c.out, file) // c.out has its own failures
		return nil, nil
	})
	return err
}

func describeChecked(summary store.Summary) string {
	text := fmt.Sprintf("%s is whole: %d records, %s.", summary.Path, summary.Records, roughSize(summary.Bytes))
	if !summary.Copied.IsZero() {
		text += " It is a copy of " + localTime(summary.Copied) + ", and its checksum matches."
	}
	return text
}

func (c *cli) checkState(command *cobra.Command, words []string) error {
	home, err := c.findHome()
	if err == nil && len(words) == 0 {
		err = home.CheckWritable()
	}
	if err != nil {
		return err
	}
	path := append(words, home.Database())[0]
	summary, err := store.CheckFile(path)
	if err == nil {
		return c.printResult(summary, describeChecked(summary))
	}
	failure := tools.AsError(err)
	ours, _ := os.Stat(home.Database())
	switch theirs, _ := os.Stat(path); {
	case failure.Code == tools.Busy && os.SameFile(ours, theirs):
		return call(command.Context(), c, "state_check", nil, func(summary store.Summary) { fmt.Fprintln(&c.out, describeChecked(summary)) })
	case failure.Code == tools.Failed && os.SameFile(ours, theirs):
		return failure.WithHint("nothing has been changed: `edgeclaw run` sets it aside and goes on from the last snapshot, or `edgeclaw state restore FILE` from a backup")
	case failure.Code == tools.NotFound && len(words) == 0:
		return failure.WithHint("the first command that needs it makes it, from the last snapshot if there is one")
	}
	return failure
}

func (c *cli) restoreState(command *cobra.Command, words []string) error {
	home, err := c.findHome()
	if err != nil {
		return err
	}
	restored, err := restore(command.Context(), home, words[0])
	if err != nil {
		if failure := tools.AsError(err); failure.Code == tools.Busy {
			return failure.WithHint("stop the daemon (with systemctl, or Ctrl-C where it runs), restore, and start it again; nothing has been changed")
		}
		return err
	}
	text := fmt.Sprintf("Restored %d records from %s. Work that was pending in it will not be run.", restored.From.Records, restored.From.Path)
	if restored.SetAside != "" {
		text += "\nThe state as it was is kept as " + restored.SetAside + "."
	}
	return c.printResult(restored, text)
}
