package main

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/tools"
)

func (c *cli) peripheralCommand() *cobra.Command {
	return group("peripheral", "List and flash boards", c.listCommand(), c.flashCommand())
}

type listedBoard struct {
	Name, Board string
	peripherals.Route
}

func (c *cli) listCommand() *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the configured boards", Args: takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			return call(command.Context(), c, "peripheral_list", nil, func(result struct{ Boards []listedBoard }) {
				if len(result.Boards) == 0 {
					c.terminal.note("no board is configured: add a [[peripherals.boards]] entry to config.toml")
					return
				}
				var rows table
				rows.add("NAME", "BOARD", "STATE", "PORT")
				for _, board := range result.Boards {
					rows.add(board.Name, board.Board, presence(board.Present), board.Port)
				}
				rows.print()
			})
		},
	}
}

type flashResult struct {
	Board, Image string
	Bytes        int
	UnitsWritten int `json:"units_written"`
	Answered     peripherals.Identity
}

func (c *cli) flashCommand() *cobra.Command {
	return &cobra.Command{
		Use: "flash [BOARD] FILE", Short: "Write a program to a board and verify it", Args: takes(1, 2),
		RunE: func(command *cobra.Command, words []string) (err error) {
			args := flagArguments(command).withBoard(words[:len(words)-1])
			if args["data"], err = readFirmware(words[len(words)-1]); err != nil {
				return err
			}
			return call(command.Context(), c, "hardware_flash", args, func(result flashResult) {
				fmt.Printf("Flashed %s: %d bytes in %d pages, verified. Image %.12s, on %s.\n",
					result.Board, result.Bytes, result.UnitsWritten, result.Image, describeIdentity(result.Answered))
			})
		},
	}
}

func readFirmware(path string) ([]byte, error) {
	file, err := os.Open(path)
	var data []byte
	if err == nil {
		defer file.Close()
		data, err = io.ReadAll(io.LimitReader(file, boards.MaxImageFile+1))
	}
	if err != nil {
		return nil, usagef("cannot read the firmware: %v", err).
			WithHint("give a compiled file; the Arduino IDE makes one with Sketch > Export Compiled Binary")
	}
	if len(data) > boards.MaxImageFile {
		return nil, tools.Errorf(peripherals.BadImage, "%s is larger than the limit of %d bytes", path, boards.MaxImageFile).
			WithHint("check that it is a firmware file")
	}
	return data, nil
}
