package app

import (
	"context"
	"errors"
	"os"
	"reflect"
	"slices"
	"time"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/tools"
)

// flashCheck is how often a restart looks whether the flashes have ended.
const flashCheck = 100 * time.Millisecond

// Serve is [Daemon.Run] that takes on a changed config whenever reloads fires. load
// reads it. A bad one is refused, and the daemon goes on as it was. It also starts
// again on a state that it finds damaged, which recovers it.
func (d *Daemon) Serve(ctx context.Context, reloads <-chan os.Signal, load func() (*config.Config, error)) error {
	for {
		applied, next, err := d.serveUntilRestart(ctx, reloads, load)
		if damaged := errors.Is(err, store.ErrDamaged); ctx.Err() != nil || err != nil && !damaged {
			return err
		}
		if next == nil {
			time.Sleep(time.Second) // for a card that spoils each copy
		}
		if err := d.restart(ctx, next, applied); err != nil {
			return err
		}
	}
}

// serveUntilRestart returns the config in force, and the one that needs a restart, if any.
func (d *Daemon) serveUntilRestart(ctx context.Context, reloads <-chan os.Signal, load func() (*config.Config, error)) (applied, next *config.Config, err error) {
	running, stop := context.WithCancel(ctx)
	defer stop()
	wait, err := d.start(running)
	if applied = d.config; err != nil {
		return applied, nil, err
	}
	ended := make(chan error, 1)
	go func() { ended <- wait() }()
	for {
		select {
		case err := <-ended:
			return applied, nil, err
		case <-reloads:
		}
		read := time.Now()
		switch settings, restart, err := d.reload(load); {
		case err != nil:
			d.refuseConfig(err)
		case restart:
			d.awaitFlashes(ctx)
			stop()
			return applied, settings, <-ended
		default:
			applied = settings
			d.socket.ConfigRead(read)
			d.events.Add("config_reloaded", reloaded{})
		}
	}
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
	trial := &App{config: settings, options: Options{}.withDefaults(), store: d.store}
	if err := trial.build(); err != nil {
		return nil, false, err
	}
	if !reflect.DeepEqual(trial.fixedSettings(), d.fixedSettings()) {
		if settings.MQTT.Listen == "" { // its own broker's port may still be this daemon's
			err = trial.prepareNetwork()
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
	return []any{c.Device, c.Groups, c.MQTT, c.Peripherals, entries, c.Sandbox, c.Approvals, c.HomeAssistant, c.State}
}

// restart replaces the stopped app with one of the next config or, if there is none
// or it cannot start, of the last.
func (d *Daemon) restart(ctx context.Context, next, last *config.Config) error {
	if err := d.Close(); err != nil {
		d.options.Logger.Warn("not everything closed cleanly", "error", err)
	}
	var refusal error
	if next != nil {
		if refusal = d.reopen(ctx, next); refusal == nil {
			d.events.Add("config_reloaded", reloaded{Restarted: true})
			return nil
		}
	}
	if err := d.reopen(ctx, last); err != nil {
		return errors.Join(refusal, err)
	}
	if refusal != nil {
		d.refuseConfig(refusal)
	}
	return nil
}

func (d *Daemon) reopen(ctx context.Context, settings *config.Config) error {
	fresh, err := OpenDaemon(ctx, settings, d.options)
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

// awaitFlashes lets a flash end as it was asked to, which a stop would not.
func (d *Daemon) awaitFlashes(ctx context.Context) {
	for said := false; d.flashes.Load() > 0 && ctx.Err() == nil; said = true {
		if !said {
			d.options.Logger.Info("the changed config waits for a flash to end")
		}
		time.Sleep(flashCheck)
	}
}

// flashCounter is an auditor that also counts the flashes under way.
type flashCounter struct {
	tools.Auditor
	app *App
}

func (f flashCounter) Begin(action tools.Action) (func(*tools.Error), error) {
	end, err := f.Auditor.Begin(action)
	if err != nil || !slices.Contains(action.Needs, tools.Flash) {
		return end, err
	}
	f.app.flashes.Add(1)
	return func(failure *tools.Error) {
		end(failure)
		f.app.flashes.Add(-1)
	}, nil
}
