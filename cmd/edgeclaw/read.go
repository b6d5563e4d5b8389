package main

import (
	"encoding/hex"

	"github.com/spf13/cobra"

	"github.com/edgeclaw/edgeclaw/tools"
)

type memoryRead struct {
	Board   string
	Address tools.Address
	Hex     string
	Reset   bool
}

func (c *cli) readCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "read [BOARD]", Short: "Dump a board's memory, which restarts an Arduino", Args: takes(0, 1),
		Example: "  edgeclaw hardware read uno --address 0x100 --length 64",
		RunE: func(command *cobra.Command, words []string) error {
			return call(command.Context(), c, "hardware_memory_read", flagArguments(command).withBoard(words), func(result memoryRead) {
				data, _ := hex.DecodeString(result.Hex)
				c.printHexDump(uint32(result.Address), data)
				c.noteReset(result.Board, result.Reset)
			})
		},
	}
	command.Flags().String("region", "", "a `NAME` from the map (default: the region that holds the address)")
	command.Flags().StringP("address", "a", "", "the first `ADDRESS` (default: the region's start)")
	command.Flags().StringP("length", "n", "", "how many `BYTES` (default 128)")
	return command
}
