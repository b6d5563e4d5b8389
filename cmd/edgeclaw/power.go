package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"
)

func (c *cli) powerCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "power [BOARD] on|off|cycle", Short: "Switch a board's power", Args: takes(1, 2),
		RunE: func(command *cobra.Command, words []string) error {
			last := len(words) - 1
			args := flagArguments(command).withBoard(words[:last])
			args["action"] = words[last]
			return call(command.Context(), c, "hardware_power", args, c.printPower)
		},
	}
	addSecondsFlag(command, "off-seconds", 2*time.Second, "how long a cycle keeps it off")
	addSecondsFlag(command, "wait-seconds", 20*time.Second, "how long to wait for it to come back")
	return command
}

type powerState struct {
	Board, Power, Note string
	Present            bool
}

func (c *cli) printPower(state powerState) {
	fmt.Fprintf(&c.out, "%s is %s, and its port is %s\n", state.Board, state.Power, presence(state.Present))
	if state.Note != "" {
		c.terminal.note(state.Note)
	}
}
