package main

import (
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/edgeclaw/edgeclaw/internal/app"
	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/demo"
)

func (c *cli) runCommand() *cobra.Command {
	return &cobra.Command{
		Use: "run", Short: "Run the daemon: MQTT commands, jobs and watches. SIGHUP reloads the config", Args: takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			reloads := make(chan os.Signal, 1)
			signal.Reset(syscall.SIGHUP) // which stops any other command
			signal.Notify(reloads, syscall.SIGHUP)
			home, err := config.FindHome()
			if err != nil {
				return err
			}
			load := func() (*config.Config, error) { return config.Load(home, c.configPath) }
			settings, err := load()
			if err != nil {
				return err
			}
			daemon, err := app.OpenDaemon(command.Context(), settings, app.Options{Logger: c.logger(slog.LevelInfo), Console: os.Stdout})
			if err != nil {
				return err
			}
			return errors.Join(daemon.Serve(command.Context(), reloads, load), daemon.Close())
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
