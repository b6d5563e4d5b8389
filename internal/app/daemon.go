package app

import (
	"context"
	"errors"

	"github.com/edgeclaw/edgeclaw/internal/channel/socket"
	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/shutdown"
	"github.com/edgeclaw/edgeclaw/tools"
)

// Daemon is an [App] that also takes MQTT commands and runs the jobs.
type Daemon struct{ *App }

// OpenDaemon does all that can fail at the start. It waits for a command that
// holds the state, and refuses to be a second daemon.
func OpenDaemon(ctx context.Context, settings *config.Config, options Options) (*Daemon, error) {
	return openDaemon(ctx, settings, options, func(bool) {})
}

// openDaemon tells queued whether it waits for another command.
func openDaemon(ctx context.Context, settings *config.Config, options Options, queued func(bool)) (*Daemon, error) {
	for waited := false; ; waited = true {
		a, err := open(settings, options)
		if queued(err != nil); err == nil {
			if err := a.prepare(); err != nil {
				return nil, errors.Join(err, a.Close())
			}
			return &Daemon{a}, nil
		}
		if tools.AsError(err).Code != tools.Busy || ctx.Err() != nil {
			return nil, err
		}
		pid := 0
		if holder, unreachable := socket.Dial(string(settings.Home)); unreachable == nil {
			holder.Close()
			pid = holder.Server.PID
			if holder.Server.Daemon && holder.Server.System {
				return nil, tools.Errorf(tools.Busy, "the system daemon is already running, as pid %d", pid).
					WithHint("`journalctl -fu edgeclaw` follows its log, and `sudo systemctl stop edgeclaw` stops it")
			}
			if holder.Server.Daemon {
				return nil, tools.Errorf(tools.Busy, "the daemon is already running for %s, as pid %d", settings.Home, holder.Server.PID).
					WithHint("stop that one first, or give this one another EDGECLAW_HOME")
			}
		}
		if !waited {
			options.withDefaults().Logger.Info("waiting for another edgeclaw command, such as a chat, to end", "pid", pid)
		}
	}
}

func (a *App) prepare() error {
	if err := a.prepareNetwork(); err != nil {
		return err
	}
	return a.prepareParts()
}

// Run serves until ctx ends, and then until the running calls have returned.
func (d *Daemon) Run(ctx context.Context) error {
	wait, err := d.start(ctx)
	if err != nil {
		return err
	}
	return wait()
}

func (d *Daemon) start(ctx context.Context) (wait func() error, err error) {
	ctx, stop := shutdown.Context(ctx)
	if err := d.listen(ctx, true); err != nil {
		stop()
		return nil, err
	}
	d.options.Logger.Info("edgeclaw is running", "version", Version(), "device", d.config.Device, "boards", len(d.boards.Peripherals()))
	if d.network.channel == nil {
		d.options.Logger.Info("MQTT is off: set broker or listen under [mqtt] in " + d.config.Path)
	}
	return d.runParts(ctx, stop), nil
}

// BrokerURL is where the daemon's own broker listens, or "" if it has none.
func (d *Daemon) BrokerURL() string {
	if d.network.broker == nil {
		return ""
	}
	return d.network.broker.URL()
}
