package main

import "github.com/spf13/cobra"

func (c *cli) approvalsCommand() *cobra.Command {
	return group("approvals", "List and answer the calls that wait for a person")
}
