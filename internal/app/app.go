// Package app builds edgeclaw from its config. It is the only package that
// knows all the others.
package app

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/channel/socket"
	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/service/audit"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/tools"
)

// Options are what an [App] takes from its process.
type Options struct {
	Logger *slog.Logger
	// Console gets the deliveries of the console channel.
	Console io.Writer
}

func (o Options) withDefaults() Options {
	return Options{Logger: cmp.Or(o.Logger, slog.New(slog.DiscardHandler)), Console: cmp.Or(o.Console, io.Discard)}
}

// App is an edgeclaw that holds the state. While it is open, other commands
// make their calls through its socket.
type App struct {
	config  *config.Config
	options Options

	store    *store.Store
	audit    *audit.Log
	registry *tools.Registry
	boards   *boardSet
	network  network
	socket   *socket.Listener
	parts    []part
	services

	flashes flashes
	close   sync.Once
}

// open fails with the code [tools.Busy] while another process holds the state.
func open(settings *config.Config, options Options) (_ *App, err error) {
	a := &App{config: settings, options: options.withDefaults()}
	if err := a.openStore(); err != nil {
		return nil, err
	}
	if err := a.build(); err != nil {
		return nil, errors.Join(err, a.Close())
	}
	return a, nil
}

func (a *App) build() (err error) {
	a.audit = audit.New(a.store)
	a.flashes.log = a.audit
	a.registry = tools.NewRegistry(tools.Options{Policy: a.policy(), Auditor: &a.flashes, Approver: a.askPerson, Logger: a.options.Logger})
	if a.parts, err = a.buildParts(); err != nil {
		return err
	}
	all := a.audit.Tools()
	for _, part := range a.parts {
		all = append(all, part.tools...)
	}
	if err := a.registry.Add(all...); err != nil {
		return err
	}
	for _, part := range a.parts {
		if part.check != nil {
			err = cmp.Or(err, part.check())
		}
	}
	return cmp.Or(a.checkPolicyNames(), err, a.checkNetwork())
}

// secrets are the paths that no child process may read.
func (a *App) secrets() []string {
	mqtt := a.config.MQTT
	paths := []string{string(a.config.Home), a.config.Path, cmp.Or(mqtt.KeyFile, mqtt.CertFile)}
	paths = append(paths, a.config.OperatorKeyFiles()...)
	return slices.DeleteFunc(paths, func(path string) bool { return path == "" })
}

func (a *App) listen(ctx context.Context, daemon bool) (err error) {
	server := socket.Server{Daemon: daemon, System: a.config.Home.IsSystem(), PID: os.Getpid(), Config: a.config.Path, Started: time.Now()}
	a.socket, err = socket.Listen(ctx, string(a.config.Home), server, a.registry)
	return err
}

// Close waits for the calls that came by the socket, and lets go of the boards
// and the state.
func (a *App) Close() (err error) {
	a.close.Do(func() { err = a.release() })
	return err
}

func (a *App) release() (err error) {
	if a.socket != nil {
		a.socket.Close()
	}
	a.network.close()
	for _, part := range a.parts {
		if part.close != nil {
			part.close()
		}
	}
	if a.boards != nil {
		err = a.boards.Close()
	}
	return errors.Join(err, a.store.Close())
}
