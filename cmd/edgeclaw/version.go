package main

import (
	"github.com/spf13/cobra"

	"github.com/edgeclaw/edgeclaw/internal/app"
)

func (c *cli) versionCommand() *cobra.Command {
	return &cobra.Command{Use: "version", Short: "Print the version", Args: takes(0, 0), RunE: c.printVersion}
}

func (c *cli) printVersion(command *cobra.Command, _ []string) error {
	version := app.Version()
	if c.device != "" {
		var theirs struct{ Version string }
		if err := c.query(command.Context(), "status", nil, &theirs); err != nil {
			return err
		}
		version = theirs.Version
	}
	text := "edgeclaw " + version
	if app.Slim && c.device == "" {
		text += " (slim)"
	}
	return c.printResult(map[string]string{"version": version}, text)
}
