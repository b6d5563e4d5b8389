package main

import (
	"encoding/hex"
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/edgeclaw/edgeclaw/internal/svd"
	"github.com/edgeclaw/edgeclaw/internal/tty"
	"github.com/edgeclaw/edgeclaw/tools"
)

type memoryRead struct {
	Board, Symbol, Type, Note string
	Value                     json.RawMessage
	Register                  *svd.Reading
	Address                   tools.Address
	Hex                       string
	Reset                     bool
}

func (c *cli) readCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "read [BOARD]", Short: "Read a variable, a register or bytes from a board", Args: takes(0, 1),
		Example: `  edgeclaw hardware read pump --symbol 'beds[2].moisture'
  edgeclaw hardware read pump --register GPIOA.MODER
  edgeclaw hardware read uno --address 0x100 --length 64`,
		RunE: func(command *cobra.Command, words []string) error {
			return call(command.Context(), c, "hardware_memory_read", flagArguments(command).withBoard(words), c.printRead)
		},
	}
	command.Flags().StringP("symbol", "s", "", "a variable's `NAME`, or a part of one")
	command.Flags().StringP("register", "r", "", "a register's `NAME`")
	command.Flags().String("region", "", "a `NAME` from the map (default: the region that holds the address)")
	command.Flags().StringP("address", "a", "", "the first `ADDRESS` (default: the region's start)")
	command.Flags().StringP("length", "n", "", "how many `BYTES` (default 128)")
	command.Flags().Bool("force", false, "read a register even if that changes it")
	command.Flags().Bool("reset", false, "restart an Arduino to ask its bootloader")
	return command
}

func (c *cli) printRead(result memoryRead) {
	switch {
	case result.Register != nil:
		c.printReadFields(result.Address, *result.Register)
	case result.Value != nil:
		const oneLine = 60
		value := tty.Printable(string(result.Value))
		if len(value) > oneLine && value[0] == '{' {
			value = indented(result.Value)
		}
		fmt.Fprintln(&c.out, tty.Printable(result.Type+" "+result.Symbol), "=", value)
	default:
		data, _ := hex.DecodeString(result.Hex)
		c.printHexDump(uint32(result.Address), data)
	}
	if result.Note != "" {
		c.terminal.note(result.Note)
	}
	c.noteReset(result.Board, result.Reset)
}

func (c *cli) printReadFields(address tools.Address, register svd.Reading) {
	fmt.Fprintf(&c.out, "%s at %v = %s\n", tty.Printable(register.Register), address, tty.Printable(register.Value))
	var rows table
	for _, field := range register.Fields {
		explanation := field.Meaning
		if explanation == "" {
			explanation = field.Description
		}
		rows.add("  "+field.Name, "["+field.Bits+"]", field.Value, explanation)
	}
	c.printTable(rows)
}
