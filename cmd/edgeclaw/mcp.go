package main

import (
	"github.com/spf13/cobra"
)

func (c *cli) mcpCommand() *cobra.Command {
	var folder string
	command := &cobra.Command{
		Use: "mcp", Short: "Serve the tools to an MCP client, on standard input and output", Args: takes(0, 0),
		Long: "Serve the tools to an MCP client, on standard input and output.\n\n" +
			"Give the client `edgeclaw mcp`, `edgeclaw mcp --device NAME` or `ssh HOST edgeclaw mcp` as its server's command.\n" +
			"It may only read, until config.toml allows more:\n\n  [policy.mcp]\n  allow = [\"read\", \"flash\"]",
		Example: "  claude mcp add shed -- edgeclaw mcp --device shed\n  claude mcp add shed -- ssh pi edgeclaw mcp",
		RunE: func(command *cobra.Command, _ []string) error {
			c.json = false // or a failure would go to standard output, which is the protocol's
			return c.serveMCP(command.Context(), folder)
		},
	}
	command.Flags().StringVar(&folder, "folder", "", "with --device, the `FOLDER` from which firmware may be sent (default: the working folder)")
	return command
}
