package app

import (
	"context"
	"errors"
	"os"
	"reflect"
	"time"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/channel/socket"
	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/tools"
)

// serve is [Daemon.Run] that takes on a changed config whenever reloads fires. load
// reads it. A bad one is refused, and the daemon goes on as it was. It also starts
// again on a state that it finds damaged, which recovers it.
func (d *Daemon) serve(ctx context.Context, s *supervisor, reloads <-chan os.Signal, load func() (*config.Config, error)) error {
	var refusal error
	for {
		applied, next, err := d.serveUntilRestart(ctx, s, refusal, reloads, load)
		if damaged := errors.Is(err, store.ErrDamaged); ctx.Err() != nil || err != nil && !damaged {
			return err
		}
		if next == nil {
			s.manager.Status("recovering the state")
			time.Sleep(time.Second) // for a card that spoils each copy
		}
		if refusal, err = d.restart(ctx, s, next, applied); err != nil {
			return err
		}
	}
}

// serveUntilRestart returns the config in force, and the one that needs a restart, if any.
func (d *Daemon) serveUntilRestart(ctx context.Context, s *supervisor, refusal error, reloads <-chan os.Signal, load func() (*config.Config, error)) (applied, next *config.Config, err error) {
	running, stop := context.WithCancel(ctx)
	defer stop()
	wait, err := d.start(running)
	if applied = d.config; err != nil {
		return applied, nil, err
	}
	ended := make(chan error, 1)
	go func() { ended <- wait() }()
	for {
		s.ready(refusal)
		select {
		case err := <-ended:
			return applied, nil, err
		case <-reloads:
		}
		s.reloading()
		read := time.Now()
		settings, restart, err := d.reload(load)
		switch refusal = err; {
		case refusal != nil:
			d.refuseConfig(refusal)
		case restart:
			if d.flashes.underWay() { // a stop would not let it end as it was asked to
				d.options.Logger.Info("the changed config waits for a flash to end")
				d.flashes.await(ctx)
			}
			stop()
			return applied, settings, <-ended
		default:
			applied = settings
			d.socket.ConfigRead(read)
			d.events.Add("config_reloaded", reloaded{})
		}
	}
}

// reloadCommand has this process, if it is the daemon, read its config again.
func (a *App) reloadCommand() string {
	return socket.Server{System: a.config.Home.IsSystem(), PID: os.Getpid()}.ReloadCommand()
}

type reloaded struct {
	Restarted bool `json:"restarted"`
}

// reload applies a config in place, unless that takes a restart.
func (d *Daemon) reload(load func() (*config.Config, error)) (_ *config.Config, restart bool, err error) {
	settings, err := load()
	if err != nil {
		return nil, false, err
	}
	trial, err := d.tryConfig(settings)
	if err != nil {
		return nil, false, err
	}
	if !reflect.DeepEqual(trial.fixedSettings(), d.fixedSettings()) {
		if settings.MQTT.Listen == "" { // its own broker's port may still be this daemon's
			err = trial.prepareNetwork()
		}
		if err == nil { // the restart may wait for a flash, and a revoked key must not
			d.registry.SetPolicy(trial.policy())
			err = d.trustKeys(settings)
		}
		return settings, true, err
	}
	d.registry.SetPolicy(trial.policy())
	for _, part := range d.parts {
		if part.reload != nil {
			err = errors.Join(err, part.reload(settings))
		}
	}
	return settings, false, err
}

// fixedSettings are those that cannot change under a running daemon.
func (a *App) fixedSettings() []any {
	var entries []boards.Board // the user's catalogue files are read again too
	for _, peripheral := range a.boards.Peripherals() {
		entries = append(entries, peripheral.Board())
	}
	c := a.config
	return []any{c.Device, c.Groups, c.MQTT, c.Peripherals, entries, c.Sandbox, c.Approvals, c.HomeAssistant, c.State, c.Metrics}
}

// restart replaces the stopped app with one of the next config or, if there is none
// or it cannot start, of the last. The trial of next cannot serve: it shares the old
// app's store, and a flash may have come between.
func (d *Daemon) restart(ctx context.Context, s *supervisor, next, last *config.Config) (refusal, err error) {
	if err := d.Close(); err != nil {
		d.options.Logger.Warn("not everything closed cleanly", "error", err)
	}
	if next != nil {
		if refusal = d.reopen(ctx, s, next); refusal == nil {
			d.events.Add("config_reloaded", reloaded{Restarted: true})
			return nil, nil
		}
	}
	if err := d.reopen(ctx, s, last); err != nil {
		return nil, errors.Join(refusal, err)
	}
	if refusal != nil {
		d.refuseConfig(refusal)
	}
	return refusal, nil
}

func (d *Daemon) reopen(ctx context.Context, s *supervisor, settings *config.Config) error {
	fresh, err := s.open(ctx, settings, d.options)
	if err == nil {
		d.App = fresh.App
	}
	return err
}

func (d *Daemon) refuseConfig(err error) {
	refusal := tools.AsError(err)
	d.options.Logger.Error("the changed config was refused, and the old one stays in force", "cause", refusal.Message, "fix", refusal.Hint)
	d.events.Add("config_refused", map[string]any{"error": refusal})
}
