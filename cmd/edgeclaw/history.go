package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/edgeclaw/edgeclaw/tools"
)

type flashHistory struct {
	Board    string
	Versions []struct {
		Version, Restores              int
		Time                           time.Time
		Outcome, Source, Image, Reason string
		By                             *tools.Principal
		Current, Kept, Recovered       bool
	}
}

func (c *cli) historyCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "history [BOARD]", Short: "Show what was flashed to a board, when and by whom", Args: takes(0, 1),
		RunE: func(command *cobra.Command, words []string) error {
			return call(command.Context(), c, "hardware_flash_history", flagArguments(command).withBoard(words), c.printHistory)
		},
	}
	command.Flags().Int("limit", 20, "show this `NUMBER` of versions")
	return command
}

func (c *cli) printHistory(history flashHistory) {
	if len(history.Versions) == 0 {
		c.terminal.note("edgeclaw has not flashed " + history.Board + " yet")
		return
	}
	var rows table
	rows.add("VERSION", "WHEN", "BY", "IMAGE", "OUTCOME", "NOTES")
	for _, v := range history.Versions {
		number, by := fmt.Sprint(v.Version), "-"
		if v.Current {
			number += " (current)"
		}
		if v.By != nil {
			if by = strings.TrimSpace(string(v.By.Origin) + " " + v.By.Key); v.By.Model {
				by += ", a model"
			}
		}
		var notes []string
		for _, note := range []struct {
			applies bool
			text    string
		}{
			{v.Source != "", v.Source}, {v.Restores != 0, fmt.Sprint("restores ", v.Restores)},
			{v.Recovered, "recovered after an interruption"}, {!v.Kept, "no longer kept"}, {v.Reason != "", v.Reason},
		} {
			if note.applies {
				notes = append(notes, note.text)
			}
		}
		rows.add(number, localTime(v.Time), by, fmt.Sprintf("%.12s", v.Image), strings.ReplaceAll(v.Outcome, "_", " "), strings.Join(notes, "; "))
	}
	c.printTable(rows)
}
