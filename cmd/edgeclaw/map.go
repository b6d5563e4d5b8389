package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/tty"
	"github.com/edgeclaw/edgeclaw/tools"
)

type memoryMap struct {
	Regions  []memoryRegion
	Version  int
	FlashUse *memoryUse `json:"flash_use"`
	RAMUse   *memoryUse `json:"ram_use"`
	Note     string
}

type memoryRegion struct {
	Name  string
	Start tools.Address
	Size  uint32
	Erase []boards.EraseRun `json:"erase_units"`
	Parts []memoryRegion
	Links []struct {
		Link, Reads, Why string
		Resets           bool
	}
}

type memoryUse struct{ Bytes, Of uint32 }

func (c *cli) mapCommand() *cobra.Command {
	return &cobra.Command{
		Use: "map [BOARD]", Short: "Show a board's memory, what can read it, and how full it is", Args: takes(0, 1),
		RunE: func(command *cobra.Command, words []string) error {
			return call(command.Context(), c, "hardware_memory_map", arguments{}.withBoard(words), c.printMap)
		},
	}
}

func (c *cli) printMap(result memoryMap) {
	if len(result.Regions) == 0 {
		c.terminal.note(result.Note)
		return
	}
	var rows, bars table
	rows.add("REGION", "FROM", "TO", "SIZE", "ERASE UNITS", "READ BY")
	doubts := addRegions(&rows, "", result.Regions)
	c.printTable(rows)
	for _, doubt := range doubts {
		fmt.Fprintln(&c.out, "?", tty.Printable(doubt))
	}
	result.FlashUse.draw(&bars, "flash", fmt.Sprint("version ", result.Version))
	result.RAMUse.draw(&bars, "RAM", "variables; stack and heap take more")
	if len(bars) > 0 {
		fmt.Fprintln(&c.out)
		c.printTable(bars)
	}
}

// addRegions marks a link that may not work with "?", and returns the reasons.
func addRegions(rows *table, indent string, regions []memoryRegion) (doubts []string) {
	for _, region := range regions {
		var units, links []string
		for _, run := range region.Erase {
			units = append(units, fmt.Sprintf("%d of %s", run.Count, size(run.Size)))
		}
		for _, link := range region.Links {
			name := link.Link
			if link.Resets {
				name += " (resets)"
			}
			if link.Reads == "maybe" {
				name += "?"
				if doubt := link.Link + ": " + link.Why; !slices.Contains(doubts, doubt) {
					doubts = append(doubts, doubt)
				}
			}
			if link.Reads != "no" {
				links = append(links, name)
			}
		}
		if links == nil && indent == "" {
			links = []string{"nothing"}
		}
		rows.add(indent+region.Name, region.Start, region.Start+tools.Address(region.Size-1), size(region.Size), strings.Join(units, ", "), strings.Join(links, ", "))
		addRegions(rows, indent+"  ", region.Parts)
	}
	return doubts
}

// draw rounds up, so that a little is never shown as nothing.
func (u *memoryUse) draw(rows *table, name, what string) {
	if u == nil || u.Of == 0 {
		return
	}
	const width = 30
	share := func(whole uint64) int { return int((uint64(u.Bytes)*whole + uint64(u.Of) - 1) / uint64(u.Of)) }
	full := min(share(width), width)
	rows.add(name, "["+strings.Repeat("#", full)+strings.Repeat(".", width-full)+"]", fmt.Sprint(share(100), "%"), fmt.Sprintf("%d of %d bytes (%s)", u.Bytes, u.Of, what))
}
