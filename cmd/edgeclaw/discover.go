package main

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/edgeclaw/edgeclaw/internal/tty"
	"github.com/edgeclaw/edgeclaw/peripherals/discovery"
)

func (c *cli) discoverCommand() *cobra.Command {
	return &cobra.Command{
		Use: "discover", Short: "List what is plugged in, without resetting anything", Args: takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			return call(command.Context(), c, "hardware_discover", nil, c.printDiscovery)
		},
	}
}

func (c *cli) printDiscovery(found discovery.Result) {
	var rows table
	var advice []string
	rows.add("USB PORT", "ID", "PRODUCT", "SERIAL", "PORT", "BOARD", "NAME")
	for _, device := range found.Devices {
		board := cmp.Or(device.Board, "-")
		if len(device.OneOf) > 0 {
			board = fmt.Sprintf("one of %d", len(device.OneOf))
		}
		rows.add(device.USBPort, device.USBID, cmp.Or(device.Product, "-"), cmp.Or(device.Serial, "-"),
			cmp.Or(strings.Join(device.Ports, " "), "-"), board, cmp.Or(device.Configured, "-"))
		if device.Configured == "" && board != "-" {
			advice = append(advice, c.adviseAdding(device))
		}
	}
	if len(found.Devices) == 0 {
		c.terminal.note("nothing is plugged in: check the cable, since some only charge")
	} else {
		c.printTable(rows)
	}
	for _, lines := range advice {
		fmt.Fprintf(&c.out, "\n%s\n", tty.Printable(lines))
	}
	for _, note := range found.Notes {
		c.terminal.note(note)
	}
}

func (c *cli) adviseAdding(device discovery.Device) string {
	place := placeOf(device)
	line := fmt.Sprintf("edgeclaw peripheral add %s --%s %s",
		cmp.Or(device.Board, "BOARD"), strings.ReplaceAll(place.Key, "_", "-"), shellWord(fmt.Sprint(place.Value)))
	if c.device != "" {
		line += "  # on " + c.device
	} else if c.configPath != "" {
		line += " --config " + shellWord(c.configPath)
	}
	if device.Board != "" {
		return fmt.Sprintf("To add the board in USB port %s:\n  %s", device.USBPort, line)
	}
	return fmt.Sprintf("The %s in USB port %s does not say which board it is on. To add it:\n  %s\nwhere BOARD is one of %s",
		cmp.Or(device.Bridge, "device"), device.USBPort, line, strings.Join(device.OneOf, ", "))
}

// shellWord makes text safe to paste: a device chooses its own serial number.
func shellWord(text string) string {
	if regexp.MustCompile(`^[\w./:-]+$`).MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
