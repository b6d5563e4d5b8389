package main

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"
)

type boardValues struct {
	Board  string
	Values map[string]struct {
		Value *float64
		Unit  string
		Age   float64 `json:"age_seconds"`
		Stale bool
	}
	Reset bool
}

func (c *cli) valuesCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "values [BOARD]", Short: "Show the latest readings that a board printed", Args: takes(0, 1),
		RunE: func(command *cobra.Command, words []string) error {
			return call(command.Context(), c, "hardware_values", flagArguments(command).withBoard(words), c.printValues)
		},
	}
	addSecondsFlag(command, "wait-seconds", 0, "wait `SECONDS` for values that are missing or stale (default 10 with no daemon)")
	return command
}

func (c *cli) printValues(result boardValues) {
	var rows table
	rows.add("NAME", "VALUE", "AGE", "STATE")
	for _, name := range slices.Sorted(maps.Keys(result.Values)) {
		reading := result.Values[name]
		value, age, state := "-", "-", "none yet"
		if reading.Value != nil {
			value = strconv.FormatFloat(*reading.Value, 'f', -1, 64) + " " + reading.Unit
			age, state = (time.Duration(reading.Age) * time.Second).String(), "fresh"
		}
		if reading.Stale {
			state = "STALE"
		}
		rows.add(name, value, age, state)
	}
	c.printTable(rows)
	c.noteReset(result.Board, result.Reset)
}
