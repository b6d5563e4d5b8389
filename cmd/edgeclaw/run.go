package main

import (
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/edgeclaw/edgeclaw/internal/app"
	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/demo"
	"github.com/edgeclaw/edgeclaw/internal/systemd"
	"github.com/edgeclaw/edgeclaw/internal/trim"
)

func (c *cli) runCommand() *cobra.Command {
	return &cobra.Command{
		Use: "run", Short: "Run the daemon: MQTT commands, jobs and watches. SIGHUP reloads the config", Args: takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			reloads := make(chan os.Signal, 1)
			signal.Reset(syscall.SIGHUP) // which stops any other command
			signal.Notify(reloads, syscall.SIGHUP)
			logger := c.logger(slog.LevelInfo)
			manager := systemd.Take(logger)
			home, err := c.findHome()
			if err != nil {
				return err
			}
			load := func() (*config.Config, error) { return config.Load(home, c.configPath) }
			if home.IsSystem() && manager == nil && os.Geteuid() == 0 {
				c.terminal.note("this lasts only as long as the terminal; `" + home.StartCommand() + "` runs it as a service")
			}
			app.ShedLibraryData()
			trim.FitCgroup()
			go trim.WhenQuiet(command.Context())
			return app.RunDaemon(command.Context(), load, reloads, manager, app.Options{Logger: logger, Console: os.Stdout})
		},
	}
}

func (c *cli) demoCommand() *cobra.Command {
	var keep bool
	command := &cobra.Command{
		Use: "demo", Short: "See the main job on a simulated board, with no hardware, broker or model", Args: takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			if app.Slim {
				return app.LeftOut("the built-in broker, and so the demo")
			}
			return demo.Run(command.Context(), demo.Options{Output: os.Stdout, JSON: c.json, Keep: keep})
		},
	}
	command.Flags().BoolVar(&keep, "keep", false, "stay up afterwards, and print commands to try")
	return command
}
