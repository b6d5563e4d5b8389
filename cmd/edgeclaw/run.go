package main

import (
	"errors"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/edgeclaw/edgeclaw/internal/app"
	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/demo"
)

func (c *cli) runCommand() *cobra.Command {
	return &cobra.Command{
		Use: "run", Short: "Run the daemon: MQTT commands and cron jobs", Args: takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			home, err := config.FindHome()
			if err != nil {
				return err
			}
			settings, err := config.Load(home, c.configPath)
			if err != nil {
				return err
			}
			daemon, err := app.OpenDaemon(command.Context(), settings, app.Options{Logger: c.logger(slog.LevelInfo), Console: os.Stdout})
			if err != nil {
				return err
			}
			return errors.Join(daemon.Run(command.Context()), daemon.Close())
		},
	}
}

func (c *cli) demoCommand() *cobra.Command {
	var keep bool
	command := &cobra.Command{
		Use: "demo", Short: "See the main job on a simulated board, with no hardware, broker or model", Args: takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			return demo.Run(command.Context(), demo.Options{Output: os.Stdout, JSON: c.json, Keep: keep})
		},
	}
	command.Flags().BoolVar(&keep, "keep", false, "stay up afterwards, and print commands to try")
	return command
}
