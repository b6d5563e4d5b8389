package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/edgeclaw/edgeclaw/internal/app"
	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/tools"
)

func (c *cli) cronCommand() *cobra.Command {
	return group("cron", "Run tools, prompts, workflows and commands on a schedule",
		c.cronAddCommand(), c.cronListCommand(), c.cronRemoveCommand(), c.cronUpdateCommand(),
		c.cronSwitchCommand("pause", "Keep a job from running", "Paused", false),
		c.cronSwitchCommand("resume", "Let a paused job run again", "Resumed", true),
		c.cronRunCommand(), c.cronRunsCommand(), c.cronWorkerCommand())
}

type job struct {
	ID, Schedule, Tool, Origin, State, Paused, Note string
	Replaced                                        bool
	NextRun                                         time.Time `json:"next_run"`
	LastRun                                         *jobRun   `json:"last_run"`
	Undelivered                                     int
}

type jobRun struct {
	Time       time.Time
	DurationMS int64 `json:"duration_ms"`
	Retries    int
	Manual     bool
	Output     string
	Result     json.RawMessage
	Error      *tools.Error
}

func (j job) next() string {
	switch {
	case j.State != "scheduled":
		return j.State
	case j.NextRun.IsZero():
		return "not known until the clock is set"
	}
	return localTime(j.NextRun)
}

func jobFlags(command *cobra.Command) *cobra.Command {
	flags := command.Flags()
	flags.String("tool", "", "the `TOOL` to call, with the arguments that follow")
	flags.String("prompt", "", "or `TEXT` to put to the model")
	flags.String("command", "", "or a shell `COMMAND`")
	flags.String("steps", "", "or a workflow's steps, as a `JSON` list")
	flags.Bool("continue-on-error", false, "go on after a step fails")
	flags.String("event", "", "or an event's `NAME`")
	flags.String("payload", "", "the event's details, as `JSON`")
	flags.String("message", "", "or `TEXT` to send to --deliver")
	flags.String("subject", "", "the message's subject `LINE`")
	flags.String("timezone", "", "a `ZONE` such as Europe/London (default: this host's)")
	flags.String("deliver", "", "send results to `CHANNEL[:RECIPIENT]`: mqtt, webhook, console or pushover")
	flags.String("when", "", "deliver `always|change|failure` (default always)")
	flags.String("missed", "", "make up for missed runs `once|skip` (default once)")
	flags.String("timeout", "", "stop a run after this `TIME`, such as 30s")
	flags.Int("retries", 0, "try a failed run again up to `N` times")
	flags.Int("max-failures", 0, "pause the job after `N` failures in a row")
	flags.Bool("one-shot", false, "run only once")
	flags.Bool("delete-after-run", false, "run only once, and remove the job if that succeeds")
	flags.Bool("enabled", true, "with =false, leave the job paused")
	return command
}

// changeJob calls a tool with the command's flags, and words as the job's tool's arguments.
func (c *cli) changeJob(command *cobra.Command, tool, verb string, args arguments, words []string) (err error) {
	for name, value := range flagArguments(command) {
		args[name] = value
	}
	if timeout, given := args["timeout"].(string); given {
		args["timeout"] = withUnit(timeout)
	}
	if len(words) > 0 {
		if args["args"], err = parseArguments(command.Context(), words); err != nil {
			return err
		}
	}
	return call(command.Context(), c, tool, args, func(changed job) {
		if changed.Replaced {
			verb = "Replaced"
		}
		if changed.State == "paused" && verb == "Paused" {
			fmt.Fprintf(&c.out, "Paused %s.\n", changed.ID)
			return
		}
		fmt.Fprintf(&c.out, "%s %s. Next run: %s.\n", verb, changed.ID, changed.next())
		if changed.Note != "" {
			c.terminal.note(changed.Note)
		}
	})
}

func (c *cli) cronAddCommand() *cobra.Command {
	return jobFlags(&cobra.Command{
		Use: "add NAME SCHEDULE [JSON | key=value...]", Short: "Add a job, or replace the one of that name", Args: takes(2, -1),
		Example: `  edgeclaw cron add check "@every 5m" --tool hardware_board_info board=uno --deliver mqtt:uno --when change
  edgeclaw cron add report "weekdays at 8am" --prompt "Which boards are plugged in?" --deliver console
  edgeclaw cron add tidy @daily --command "rm -f *.tmp" --timeout 30s --retries 2
  edgeclaw cron add tea "in 30m" --message "The kettle has boiled" --deliver pushover`,
		RunE: func(command *cobra.Command, words []string) error {
			return c.changeJob(command, "cron_add", "Added", arguments{"name": words[0], "schedule": words[1]}, words[2:])
		},
	})
}

func (c *cli) cronUpdateCommand() *cobra.Command {
	command := jobFlags(&cobra.Command{
		Use: "update NAME [JSON | key=value...]", Short: "Change what is given of a job, and keep the rest", Args: takes(1, -1),
		Example: `  edgeclaw cron update check --schedule "@every 1m" --when failure
  edgeclaw cron update check --deliver ""`,
		RunE: func(command *cobra.Command, words []string) error {
			return c.changeJob(command, "cron_update", "Updated", arguments{"name": words[0]}, words[1:])
		},
	})
	command.Flags().String("schedule", "", "a new `SCHEDULE`")
	return command
}

func (c *cli) cronSwitchCommand(name, short, verb string, enabled bool) *cobra.Command {
	return &cobra.Command{
		Use: name + " NAME", Short: short, Args: takes(1, 1),
		RunE: func(command *cobra.Command, words []string) error {
			return c.changeJob(command, "cron_update", verb, arguments{"name": words[0], "enabled": enabled}, nil)
		},
	}
}

type jobList struct {
	Jobs    []job
	Running bool
	Next    string
}

func (c *cli) cronListCommand() *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the jobs and how they last went", Args: takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			var all jobList // with --json, a page is printed as it came
			for page, first := (arguments{}), true; first || all.Next != ""; page, first = (arguments{"after": all.Next}), false {
				err := call(command.Context(), c, "cron_list", page, func(list jobList) {
					if all = (jobList{append(all.Jobs, list.Jobs...), list.Running, list.Next}); all.Next == "" {
						c.printJobs(all)
					}
				})
				if err != nil {
					return err
				}
			}
			return nil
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
		if j.Undelivered > 0 {
			last += fmt.Sprintf(" (%d undelivered)", j.Undelivered)
		}
		rows.add(j.ID, j.Schedule, cmp.Or(j.Tool, "a prompt"), j.Origin, j.next(), last)
	}
	c.printTable(rows)
	if !list.Running {
		c.terminal.note("jobs run only while the daemon does: start it with `" + c.client.Home.StartCommand() + "`")
	}
}

func (c *cli) cronRemoveCommand() *cobra.Command {
	return &cobra.Command{
		Use: "remove NAME", Short: "Remove a job", Args: takes(1, 1),
		RunE: func(command *cobra.Command, words []string) error {
			return call(command.Context(), c, "cron_remove", arguments{"name": words[0]}, func(removed struct{ Name string }) {
				fmt.Fprintf(&c.out, "Removed %s.\n", removed.Name)
			})
		},
	}
}

func (c *cli) cronRunCommand() *cobra.Command {
	return &cobra.Command{
		Use: "run NAME", Short: "Run a job now, and leave its schedule as it is", Args: takes(1, 1),
		RunE: func(command *cobra.Command, words []string) error {
			return call(command.Context(), c, "cron_run", arguments{"name": words[0]}, func(run jobRun) { fmt.Fprintln(&c.out, indented(run.Result)) })
		},
	}
}

func (c *cli) cronRunsCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "runs NAME", Short: "Show a job's latest runs, newest first", Args: takes(1, 1),
		RunE: func(command *cobra.Command, words []string) error {
			args := flagArguments(command)
			args["name"] = words[0]
			return call(command.Context(), c, "cron_runs", args, func(list struct{ Runs []jobRun }) { c.printRuns(list.Runs) })
		},
	}
	command.Flags().Int("limit", 10, "show `N` runs, of the 50 that are kept")
	return command
}

func (c *cli) printRuns(runs []jobRun) {
	if len(runs) == 0 {
		c.terminal.note("the job has not run yet")
		return
	}
	var rows table
	rows.add("STARTED", "TOOK", "STATUS", "OUTPUT")
	for _, run := range runs {
		status := "ok"
		if run.Error != nil {
			status = string(run.Error.Code)
		}
		if run.Manual {
			status += ", by hand"
		} else if run.Retries > 0 {
			status += fmt.Sprintf(", try %d", run.Retries+1)
		}
		rows.add(localTime(run.Time), time.Duration(run.DurationMS)*time.Millisecond, status, fmt.Sprintf("%.100s", run.Output))
	}
	c.printTable(rows)
}

func (c *cli) cronWorkerCommand() *cobra.Command {
	return &cobra.Command{
		Use: "worker", Short: "Run the jobs and deliver their results, with no MQTT commands or watches", Args: takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			home, err := c.findHome()
			if err != nil {
				return err
			}
			settings, err := config.Load(home, c.configPath)
			if err != nil {
				return err
			}
			return app.RunJobs(command.Context(), settings, app.Options{Logger: c.logger(slog.LevelInfo), Console: os.Stdout})
		},
	}
}
