package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/edgeclaw/edgeclaw/tools"
)

func (c *cli) channelCommand() *cobra.Command {
	return group("channel", "Send what waits in the outbox",
		c.channelStatusCommand(), c.channelDrainCommand(), c.channelWorkerCommand(), c.channelDeadCommand(),
		c.deadLetterCommand("retry", "Queue a dead letter again", "Queued again"), c.deadLetterCommand("drop", "Delete a dead letter", "Dropped"))
}

// outboxStatus is the result of outbox_status, and of outbox_drain.
type outboxStatus struct {
	Running                              bool
	Waiting, Dropped, Delivered, Refused int
	DeadLetters                          int `json:"dead_letters"`
	Recipients                           []outboxRow
}

type outboxRow struct {
	Channel, Recipient string
	Waiting, Dropped   int
	Blocked            *tools.Error
	Last               *struct {
		Time  time.Time
		Error *tools.Error
	}
}

func (r outboxRow) news() string {
	switch {
	case r.Blocked != nil:
		return r.Blocked.Message
	case r.Last == nil:
		return "not tried yet"
	case r.Last.Error != nil:
		return localTime(r.Last.Time) + " failed: " + r.Last.Error.Message
	}
	return localTime(r.Last.Time) + " delivered"
}

func (c *cli) channelStatusCommand() *cobra.Command {
	return &cobra.Command{
		Use: "status", Short: "Show what waits, and why", Args: takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			return call(command.Context(), c, "outbox_status", nil, func(status outboxStatus) {
				if len(status.Recipients) > 0 {
					var rows table
					rows.add("CHANNEL", "RECIPIENT", "WAITING", "DROPPED", "LAST")
					for _, r := range status.Recipients {
						rows.add(r.Channel, r.Recipient, r.Waiting, r.Dropped, r.news())
					}
					c.printTable(rows)
				}
				fmt.Fprintf(&c.out, "Waiting: %d. Dropped for lack of room: %d. Dead letters: %d.\n", status.Waiting, status.Dropped, status.DeadLetters)
				if status.Waiting > 0 && !status.Running {
					c.terminal.note("no daemon is running: `edgeclaw channel drain` sends what waits")
				}
			})
		},
	}
}

func (c *cli) channelDrainCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "drain", Short: "Try once to send all that waits; exit 1 if anything is left", Args: takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			if err := c.connect(); err != nil {
				return err
			}
			c.client.Options.Console = os.Stdout
			err := call(command.Context(), c, "outbox_drain", flagArguments(command), func(result outboxStatus) {
				c.terminal.note(fmt.Sprintf("%d delivered, and nothing is left", result.Delivered))
			})
			if err == nil || c.json {
				return err
			}
			failure := tools.AsError(err)
			var left outboxStatus
			if json.Unmarshal(failure.Details, &left) == nil {
				failure.Details = nil
			}
			for _, r := range left.Recipients {
				why := r.news()
				if r.Blocked != nil && r.Blocked.Hint != "" {
					why += " (" + r.Blocked.Hint + ")"
				}
				c.terminal.note(fmt.Sprintf("%d for %s:%s: %s", r.Waiting, r.Channel, r.Recipient, why))
			}
			return failure
		},
	}
	addSecondsFlag(command, "seconds", time.Minute, "start no send after this long")
	return command
}

func (c *cli) channelDeadCommand() *cobra.Command {
	type listing struct {
		Count   int
		Letters []struct {
			ID, Channel, Recipient, Text string
			Payload                      json.RawMessage
			Time                         time.Time
			Error                        tools.Error
		} `json:"dead_letters"`
	}
	command := &cobra.Command{
		Use: "dead", Short: "List the messages that were refused for good, newest first", Args: takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			return call(command.Context(), c, "dead_letter_list", flagArguments(command), func(list listing) {
				if list.Count == 0 {
					c.terminal.note("there are no dead letters")
					return
				}
				var rows table
				rows.add("ID", "MADE", "TO", "MESSAGE", "WHY")
				for _, l := range list.Letters {
					rows.add(l.ID, localTime(l.Time), l.Channel+":"+l.Recipient, fmt.Sprintf("%.32q", cmp.Or(l.Text, string(l.Payload))), l.Error.Message)
				}
				c.printTable(rows)
				if more := list.Count - len(list.Letters); more > 0 {
					c.terminal.note(fmt.Sprintf("and %d more: see --limit", more))
				}
			})
		},
	}
	command.Flags().Int("limit", 20, "how many to list")
	return command
}

func (c *cli) deadLetterCommand(verb, short, done string) *cobra.Command {
	command := &cobra.Command{
		Use: verb + " (ID | --all)", Short: short, Args: takes(0, 1),
		RunE: func(command *cobra.Command, words []string) error {
			args := flagArguments(command)
			if len(words) > 0 {
				args["id"] = words[0]
			}
			return call(command.Context(), c, "dead_letter_"+verb, args, func(result struct{ Count int }) {
				fmt.Fprintf(&c.out, "%s: %d.\n", done, result.Count)
			})
		},
	}
	command.Flags().Bool("all", false, "every dead letter")
	return command
}
