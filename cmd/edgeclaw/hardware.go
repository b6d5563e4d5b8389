package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/tools"
)

func (c *cli) hardwareCommand() *cobra.Command {
	return group("hardware", "Look at a board", c.discoverCommand(), c.infoCommand(), c.mapCommand(), c.readCommand())
}

type boardInfo struct {
	Board     string
	Catalogue struct {
		ID, Name, Chip, Core, Signature string
		FlashSize                       uint32 `json:"flash_size"`
		MaxProgram                      uint32 `json:"max_program"`
	}
	Route    *peripherals.Route
	Answered *peripherals.Identity
	Reset    bool
}

func (c *cli) infoCommand() *cobra.Command {
	var probe bool
	command := &cobra.Command{
		Use: "info [BOARD]", Short: "Describe a board", Args: takes(0, 1),
		RunE: func(command *cobra.Command, words []string) error {
			return call(command.Context(), c, "hardware_board_info", arguments{"probe": probe}.withBoard(words), c.printInfo)
		},
	}
	command.Flags().BoolVar(&probe, "probe", false, "also ask the chip, which restarts an Arduino")
	return command
}

func (c *cli) printInfo(info boardInfo) {
	var rows table
	facts := info.Catalogue
	rows.add("Board", fmt.Sprintf("%s: %s (%s)", info.Board, facts.Name, facts.ID))
	rows.add("Catalogue", fmt.Sprintf("%s (%s), %s of flash, of which %s for a program", facts.Chip, facts.Core, size(facts.FlashSize), size(facts.MaxProgram)))
	if route := info.Route; route != nil {
		rows.add("Reached by", fmt.Sprintf("%s on %s (%s)", route.Way, route.Port, presence(route.Present)))
	}
	if info.Answered == nil {
		rows.add("Answered", "not asked; --probe asks")
	} else {
		rows.add("Answered", describeIdentity(*info.Answered))
	}
	c.printTable(rows)
	c.noteReset(info.Board, info.Reset)
}

func presence(present bool) string {
	if present {
		return "present"
	}
	return "missing"
}

func describeIdentity(identity peripherals.Identity) string {
	if identity == (peripherals.Identity{}) {
		return "a chip that was not identified"
	}
	text := cmp.Or(identity.Chip, "an unknown chip")
	if identity.Signature != "" {
		text += " (" + identity.Signature + ")"
	}
	if identity.Bootloader != "" {
		text += ", " + identity.Bootloader
	}
	if identity.Baud != 0 {
		text += fmt.Sprintf(" at %d baud", identity.Baud)
	}
	return text
}

func (c *cli) noteReset(board string, reset bool) {
	if reset {
		c.terminal.note("this restarted " + board + "'s program")
	}
}

type memoryRegion struct {
	Name  string
	Start tools.Address
	Size  uint32
	Erase []boards.EraseRun `json:"erase_units"`
	Parts []memoryRegion
}

func (c *cli) mapCommand() *cobra.Command {
	return &cobra.Command{
		Use: "map [BOARD]", Short: "Show a board's memory regions, from the catalogue", Args: takes(0, 1),
		RunE: func(command *cobra.Command, words []string) error {
			return call(command.Context(), c, "hardware_memory_map", arguments{}.withBoard(words), func(result struct{ Regions []memoryRegion }) {
				var rows table
				rows.add("REGION", "FROM", "TO", "SIZE", "ERASE UNITS")
				addRegions(&rows, "", result.Regions)
				c.printTable(rows)
			})
		},
	}
}

func addRegions(rows *table, indent string, regions []memoryRegion) {
	for _, region := range regions {
		var units []string
		for _, run := range region.Erase {
			units = append(units, fmt.Sprintf("%d of %s", run.Count, size(run.Size)))
		}
		rows.add(indent+region.Name, region.Start, region.Start+tools.Address(region.Size-1), size(region.Size), strings.Join(units, ", "))
		addRegions(rows, indent+"  ", region.Parts)
	}
}
