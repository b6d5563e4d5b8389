package main

import "github.com/spf13/cobra"

func (c *cli) channelCommand() *cobra.Command {
	return group("channel", "Send what waits in the outbox")
}
