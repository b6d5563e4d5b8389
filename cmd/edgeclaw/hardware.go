package main

import (
	"cmp"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/edgeclaw/edgeclaw/peripherals"
)

func (c *cli) hardwareCommand() *cobra.Command {
	return group("hardware", "Look at a board", c.discoverCommand(), c.infoCommand(), c.mapCommand(), c.readCommand(), c.diagnoseCommand(), c.resetCommand(), c.valuesCommand(), c.powerCommand())
}

type boardInfo struct {
	Board     string
	Catalogue struct {
		ID, Name, Chip, Core, Signature string
		FlashSize                       uint32 `json:"flash_size"`
		MaxProgram                      uint32 `json:"max_program"`
	}
	Route    *peripherals.Route
	Firmware *struct {
		Version, Bytes  int
		Time            time.Time
		Source, Outcome string
	}
	Answered *struct {
		peripherals.Identity
		IDCode   string `json:"id_code"`
		UniqueID string `json:"unique_id"`
	}
	Mismatches []string
	Reset      bool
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
	if facts.FlashSize > 0 {
		rows.add("Catalogue", fmt.Sprintf("%s (%s), %s of flash, of which %s for a program", facts.Chip, facts.Core, size(facts.FlashSize), size(facts.MaxProgram)))
	}
	if route := info.Route; route != nil {
		rows.add("Reached by", fmt.Sprintf("%s on %s (%s)", route.Way, route.Port, listedBoard{Route: *route}.state()))
		rows.add("Firmware", info.describeFirmware())
		info.addAnswer(&rows)
	}
	c.printTable(rows)
	c.noteReset(info.Board, info.Reset)
}

func (info boardInfo) describeFirmware() string {
	f := info.Firmware
	switch {
	case f == nil:
		return "unknown: the history has no current version"
	case f.Outcome == "found":
		return fmt.Sprintf("version %d: what the board held before edgeclaw flashed it", f.Version)
	}
	return fmt.Sprintf("version %d: %s, %d bytes, %s %s", f.Version, cmp.Or(f.Source, "an image"), f.Bytes, f.Outcome, f.Time.Local().Format("2006-01-02 15:04"))
}

func (info boardInfo) addAnswer(rows *table) {
	answer := info.Answered
	if answer == nil {
		rows.add("Answered", "not asked; --probe asks")
		return
	}
	rows.add("Answered", describeIdentity(answer.Identity))
	if answer.IDCode != "" {
		rows.add("  id code", answer.IDCode)
	}
	if answer.FlashSize != 0 {
		rows.add("  flash", size(answer.FlashSize))
	}
	if answer.UniqueID != "" {
		rows.add("  unique id", answer.UniqueID)
	}
	for _, mismatch := range info.Mismatches {
		rows.add("Mismatch", mismatch)
	}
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

func (c *cli) resetCommand() *cobra.Command {
	return &cobra.Command{
		Use: "reset [BOARD]", Short: "Restart a board's program", Args: takes(0, 1),
		RunE: func(command *cobra.Command, words []string) error {
			return call(command.Context(), c, "hardware_reset", arguments{}.withBoard(words), func(result struct{ Board string }) {
				fmt.Fprintln(&c.out, "restarted", result.Board)
			})
		},
	}
}
