// Package demo shows the main job on one machine: the real daemon and its own
// broker, a simulated Uno, and an MQTT client that plays the person far away.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/app"
	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/peripherals/sim"
)

const configText = `device = "demo"

[mqtt]
listen = "127.0.0.1:0"

[policy.mqtt]
allow = ["read", "flash", "cron_add", "cron_remove"]

[[peripherals.boards]]
name = "uno"
board = "arduino-uno"
path = "uno"
pins = { soil = "A0" }
`

// Options configure [Run].
type Options struct {
	Output io.Writer
	// JSON prints each step as a line of JSON.
	JSON bool
	// Keep stays up until the context ends.
	Keep bool
}

// Run plays the demo in a temporary folder, which it removes. It fails if a step
// does not turn out as shown.
func Run(ctx context.Context, options Options) (err error) {
	folder, err := os.MkdirTemp("", "edgeclaw-demo-")
	if err != nil {
		return fmt.Errorf("the demo needs a temporary folder: %w", err)
	}
	defer os.RemoveAll(folder)
	uno, err := boards.Builtin().Board("arduino-uno")
	if err != nil {
		return err
	}
	board, err := sim.New(sim.Options{Board: uno})
	if err != nil {
		return err
	}
	defer board.Close()
	board.SetInput("A0", 2.01)
	if err := board.ServePTY(filepath.Join(folder, "uno")); err != nil {
		return err
	}
	daemon, err := openDaemon(ctx, config.Home(folder))
	if err != nil {
		return err
	}
	running, stop := context.WithCancel(ctx)
	ended := make(chan error)
	go func() { ended <- daemon.Run(running) }()
	defer func() {
		stop()
		err = errors.Join(err, <-ended, daemon.Close())
	}()

	person, err := connect(ctx, daemon.BrokerURL())
	if err != nil {
		return err
	}
	defer person.close()
	s := &story{options: options, person: person, uno: uno, folder: folder, broker: daemon.BrokerURL()}
	if err := s.play(ctx); err != nil || !options.Keep {
		return err
	}
	person.close()
	if err := s.invite(); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

func openDaemon(ctx context.Context, home config.Home) (*app.Daemon, error) {
	if err := os.WriteFile(home.Config(), []byte(configText), 0o600); err != nil {
		return nil, err
	}
	settings, err := config.Load(home, "")
	if err != nil {
		return nil, err
	}
	return app.OpenDaemon(ctx, settings, app.Options{})
}
