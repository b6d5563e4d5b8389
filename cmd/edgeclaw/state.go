package main

import "github.com/spf13/cobra"

func (c *cli) stateCommand() *cobra.Command {
	return group("state", "Back up, restore and check the state")
}
