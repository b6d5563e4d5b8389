package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/edgeclaw/edgeclaw/internal/tty"
)

type coreDiagnosis struct {
	Board, Summary string
	Frame          *struct {
		Stack, Address string
		FPU            bool
		Registers      map[string]string
	}
	Backtrace []struct {
		PC, Function, File string
		Line               int
		InterruptedBy      string `json:"interrupted_by"`
	}
	Notes []string
}

func (c *cli) diagnoseCommand() *cobra.Command {
	return &cobra.Command{
		Use: "diagnose [BOARD]", Short: "Say whether a Cortex-M runs or has crashed, why and where", Args: takes(0, 1),
		RunE: func(command *cobra.Command, words []string) error {
			return call(command.Context(), c, "hardware_diagnose", arguments{}.withBoard(words), c.printCoreDiagnosis)
		},
	}
}

func (c *cli) printCoreDiagnosis(found coreDiagnosis) {
	fmt.Fprintf(&c.out, "%s: %s\n", found.Board, tty.Printable(found.Summary))
	var rows table
	for _, place := range found.Backtrace {
		source, interrupted := "", ""
		if place.Line != 0 {
			source = fmt.Sprintf("%s:%d", place.File, place.Line)
		}
		if place.InterruptedBy != "" {
			interrupted = "interrupted by " + place.InterruptedBy
		}
		rows.add("  "+place.PC, cmp.Or(place.Function, "?"), source, interrupted)
	}
	c.printTable(rows)
	if frame := found.Frame; frame != nil {
		fmt.Fprintf(&c.out, "Saved on the %s stack at %s:", frame.Stack, frame.Address)
		for _, name := range []string{"r0", "r1", "r2", "r3", "r12", "lr", "pc", "xpsr"} {
			fmt.Fprintf(&c.out, " %s=%s", name, frame.Registers[name])
		}
		if frame.FPU {
			fmt.Fprint(&c.out, ", and the FPU's state")
		}
		fmt.Fprintln(&c.out)
	}
	for _, note := range found.Notes {
		c.terminal.note(note)
	}
}
