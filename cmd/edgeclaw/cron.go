package main

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/edgeclaw/edgeclaw/tools"
)

func (c *cli) cronCommand() *cobra.Command {
	return group("cron", "Run tools and prompts on a schedule", c.cronAddCommand(), c.cronListCommand(), c.cronRemoveCommand())
}

type job struct {
	Name, Schedule, Tool, Origin, State, Note string
	Replaced                                  bool
	NextRun                                   time.Time `json:"next_run"`
	LastRun                                   *struct {
		Time  time.Time
		Error *tools.Error
	} `json:"last_run"`
}

func (j job) next() string {
	if j.NextRun.IsZero() {
		return j.State
	}
	return localTime(j.NextRun)
}

func localTime(t time.Time) string { return t.Local().Format(time.DateTime) }

func (c *cli) cronAddCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "add NAME SCHEDULE (--tool TOOL [JSON | key=value...] | --prompt TEXT)", Short: "Add a job, or replace the one of that name", Args: takes(2, -1),
		Example: `  edgeclaw cron add check "@every 5m" --tool hardware_board_info board=uno --deliver mqtt:uno
  edgeclaw cron add report "0 8 * * *" --prompt "Which boards are plugged in?" --deliver console`,
		RunE: func(command *cobra.Command, words []string) (err error) {
			args := flagArguments(command)
			args["name"], args["schedule"] = words[0], words[1]
			if args["args"], err = parseArguments(command.Context(), words[2:]); err != nil {
				return err
			}
			if address, given := args["deliver"].(string); given {
				channel, recipient, _ := strings.Cut(address, ":")
				args["deliver"] = arguments{"channel": channel, "recipient": recipient}
			}
			return call(command.Context(), c, "cron_add", args, func(added job) {
				verb := "Added"
				if added.Replaced {
					verb = "Replaced"
				}
				fmt.Fprintf(&c.out, "%s %s. Next run: %s.\n", verb, added.Name, added.next())
				if added.Note != "" {
					c.terminal.note(added.Note)
				}
			})
		},
	}
	command.Flags().String("tool", "", "the `TOOL` to call, with the arguments that follow")
	command.Flags().String("prompt", "", "or `TEXT` to put to the model")
	command.Flags().String("timezone", "", "a `ZONE` such as Europe/London (default: this host's)")
	command.Flags().String("deliver", "", "send each result to `CHANNEL[:RECIPIENT]`: mqtt or console")
	return command
}

type jobList struct {
	Jobs    []job
	Running bool
}

func (c *cli) cronListCommand() *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the jobs and how they last went", Args: takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			return call(command.Context(), c, "cron_list", nil, c.printJobs)
		},
	}
}

func (c *cli) printJobs(list jobList) {
	if len(list.Jobs) == 0 {
		c.terminal.note("there are no jobs: `edgeclaw cron add` adds one")
		return
	}
	var rows table
	rows.add("NAME", "SCHEDULE", "RUNS", "FROM", "NEXT", "LAST")
	for _, j := range list.Jobs {
		last := "never"
		if run := j.LastRun; run != nil && run.Error != nil {
			last = localTime(run.Time) + " failed: " + run.Error.Message
		} else if run != nil {
			last = localTime(run.Time) + " ok"
		}
		rows.add(j.Name, j.Schedule, cmp.Or(j.Tool, "a prompt"), j.Origin, j.next(), last)
	}
	c.printTable(rows)
	if !list.Running {
		c.terminal.note("jobs run only while the daemon does: start it with `edgeclaw run`")
	}
}

func (c *cli) cronRemoveCommand() *cobra.Command {
	return &cobra.Command{
		Use: "remove NAME", Short: "Remove a job", Args: takes(1, 1),
		RunE: func(command *cobra.Command, words []string) error {
			return call(command.Context(), c, "cron_remove", arguments{"name": words[0]}, func(removed job) { fmt.Fprintf(&c.out, "Removed %s.\n", removed.Name) })
		},
	}
}
