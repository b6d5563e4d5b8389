package main

import (
	"github.com/spf13/cobra"

	"github.com/edgeclaw/edgeclaw/peripherals"
)

func (c *cli) peripheralCommand() *cobra.Command {
	return group("peripheral", "Add, list and flash boards", c.listCommand(), c.addCommand(), c.removeCommand(), c.flashCommand(), c.rollbackCommand(), c.historyCommand(), c.monitorCommand(), c.testCommand(), c.leaseCommand())
}

type listedBoard struct {
	Name, Board string
	peripherals.Route
	Unfinished bool `json:"unfinished_flash"`
}

func (b listedBoard) state() string {
	state := presence(b.Present)
	if b.Assumed {
		state = "not checked"
	}
	if b.Unfinished {
		state += ", flash unfinished"
	}
	return state
}

func (c *cli) listCommand() *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the configured boards", Args: takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			return call(command.Context(), c, "peripheral_list", nil, func(result struct{ Boards []listedBoard }) {
				if len(result.Boards) == 0 {
					c.terminal.note("no board is configured: plug one in and run `edgeclaw peripheral add`, or name another host with --device")
					return
				}
				var rows table
				rows.add("NAME", "BOARD", "STATE", "PORT")
				for _, board := range result.Boards {
					rows.add(board.Name, board.Board, board.state(), board.Port)
				}
				c.printTable(rows)
			})
		},
	}
}
